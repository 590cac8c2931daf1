// Working through a list: what is chosen, and what keys and clicks do. The queue and the sample
// each give a `source`.

import { connectButtons, drawDetail } from "detail.js";
import { drawEdits } from "edits.js";
import { drawHistory } from "history.js";
import { connectKeys } from "keys.js";
import { VideoList } from "list.js";
import { MediaLoader } from "media.js";
import { player } from "player.js";
import { ask, askFor, keepDoing, newId, pause, say, sayError, tab } from "server.js";
import { $, data, fill, make, nameOf, visible } from "text.js";

// A key that comes sooner after a video's faces was meant for the video before.
const GLANCE_MS = 300;
const PHONE = matchMedia("(max-width: 820px)");
const WATCH_MS = 3000;
const IDLE_MS = 10 * 60 * 1000; // after which a page no longer holds its video

export function startReviewing(source) {
  const [list, media] = [new VideoList(source), new MediaLoader(source.blind)];
  const state = { video: null, detail: null, edits: null, history: [], heat: false, seen: false };
  const undoable = [];
  let missing = null; // why the video of a link is not shown
  let [turn, waiting, saving, activeAt] = [Promise.resolve(), 0, 0, Date.now()];

  // One at a time, in the order that they were asked for.
  function inTurn(work) {
    waiting++;
    drawButtons();
    turn = turn.then(work).catch(sayError).finally(() => {
      waiting--;
      drawButtons();
    });
  }

  const isSeen = () => state.seen && !state.detail?.unseen;
  const canMark = () => isSeen() && !waiting;
  const ownLabel = () => state.history.find((entry) => entry.stands && entry.reviewer === data.reviewer)?.label;

  function drawButtons() {
    // Not `disabled`, which would lose the click that takes the focus from a note.
    $("real").ariaDisabled = $("fake").ariaDisabled = String(!canMark());
    $("unmark").disabled = !ownLabel();
    $("detail").ariaBusy = String(waiting > 0 || (Boolean(state.video) && !state.seen));
  }

  function draw() {
    const { video, detail, heat } = state;
    const { blind } = source;
    list.draw(video, blind, pick);
    const href = video && `./?${new URLSearchParams({ run: data.run, video: video.id })}`;
    const link = video && !blind && [
      make("a", { href: `review/videos/${video.id}/document`, target: "_blank", title: "To print or hand on" }, "Document"),
      make("a", { href, title: "The address of this video's page" }, "Link"),
    ];
    const { realQuantiles } = data;
    drawDetail({ video, detail, label: ownLabel(), blind, heat, canUndo: undoable.length > 0, realQuantiles, link, actions });
    $("chosen").classList.toggle("loading", !detail);
    $("chosen").classList.toggle("unseen", Boolean(detail?.unseen));
    if (detail?.lacksWeights) $("faces").append(make("p", { className: "legend quiet" }, "For heat maps, serve this model's bundle."));
    const listed = Object.entries(detail?.listed ?? {});
    fill("listed", listed.map((pair) => make("div", {}, ...pair.map((text, at) => make(at ? "dd" : "dt", {}, visible(text))))));
    drawHistory(video, state.history, actions);
    drawEdits(state.edits);
    player.boxes = detail?.tracks.find((each) => each.track === (detail.person ?? video.peak_track))?.boxes ?? [];
    player.drawSuspect();
    drawButtons();
  }

  async function show(video, whyNone = source.whyNone()) {
    const hadVideo = Boolean(state.video);
    missing &&= video ? null : whyNone;
    Object.assign(state, { video: video ?? null, detail: null, edits: null, history: [], seen: false });
    $("why-none").textContent = whyNone;
    player.reset(state.video);
    source.onShow?.(video, list.starts);
    const onFaces = async (detail) => {
      if (state.video !== video) return;
      state.detail = detail;
      draw();
      await pause(GLANCE_MS);
      state.seen ||= state.detail === detail;
      drawButtons();
    };
    const onEdits = (edits) => {
      if (state.video !== video) return;
      state.edits = edits;
      if (edits.problem || edits.edits.length) draw();
    };
    const upcoming = () => list.after(video).find((each) => !each.others.length && !(source.handsOut() && each.label));
    if (video) media.load(video, onFaces, onEdits, upcoming);
    else media.forget();
    draw();
    if (hadVideo && !document.activeElement.matches("input, select")) $("heading").scrollIntoView({ block: PHONE.matches ? "start" : "nearest" });
    await watch();
  }

  let latestWatch;
  async function watch() {
    const { video } = state;
    const ids = list.videos.map((each) => each.id);
    const json = (latestWatch = { ids, open: video?.id ?? null, holding: Date.now() - activeAt < IDLE_MS, blind: source.blind, tab });
    const { marks, history, reviewer, disputes } = await askFor("watch", { json });
    if (json !== latestWatch || video !== state.video) return;
    const before = JSON.stringify([list.videos, state.history, data.reviewer]);
    list.videos = list.videos.filter((each) => marks[each.id] || !ids.includes(each.id));
    for (const each of list.videos) Object.assign(each, marks[each.id]);
    $("reviewer").textContent = data.reviewer = reviewer;
    state.history = history;
    Object.assign($("disputes"), { hidden: !disputes, textContent: `${disputes} disputed` });
    if (video && ids.includes(video.id) && !marks[video.id]) return show(null, "That video has just been forgotten, or screened again.");
    if (before !== JSON.stringify([list.videos, history, reviewer])) draw();
    source.onWatch?.();
  }

  // It returns once the entry is in the output. Sending it twice saves it once.
  async function save(video, entry) {
    const id = newId();
    saving++;
    try {
      await ask(`videos/${video.id}/entries`, { json: { ...entry, id, drawn: source.drawn }, isSaving: true });
    } catch (error) {
      throw new Error(`Not saved. ${error.message}`);
    } finally {
      saving--;
    }
    if (entry.action !== "undo") undoable.push({ video, id });
  }

  // `video` is null where one was asked for and not found. No other may pass for it.
  async function begin(video, starts, whyNone) {
    await list.first(starts);
    if (video === null) return show(null, (missing = whyNone));
    if (video) return show(list.include(video));
    return show(source.handsOut() ? await list.take(null, true) : list.videos[0]);
  }

  async function goOn(video) {
    await watch();
    if (video.label === "disputed") return say("Saved, but a colleague says otherwise. Settle it, or go on with J.", true);
    if (source.restartsEachTime) return begin();
    const next = await list.take(video, source.handsOut());
    return next || !source.handsOut() ? show(next ?? list.include(video)) : begin();
  }

  async function goBack() {
    const at = list.videos.indexOf(state.video);
    if (at > 0) return show(list.videos[at - 1]);
    if (!list.hasBack) return;
    await list.back();
    await show(list.videos.at(-1));
  }

  const pick = (video) => inTurn(() => show(list.include(video)));

  async function undo({ video, id }) {
    await save(video, { action: "undo", undoes: id });
    say(`Undone for ${nameOf(video.uri)}.`);
    await (video === state.video ? watch() : show(list.include(video)));
  }

  // For the video that is on screen now, whatever is by the time that it is saved.
  function record(entry, then = watch) {
    const { video } = state;
    inTurn(async () => {
      await save(video, entry).catch((error) => watch().then(() => Promise.reject(error)));
      if (entry.label) say(`Saved: ${nameOf(video.uri)} is ${entry.label}.`);
      await then(video);
    });
  }

  const actions = {
    move(step) {
      const forward = async (from) => {
        const next = await list.take(from, false);
        await (next || !list.videos.includes(from) ? show(next ?? list.include(from)) : watch());
      };
      if (waiting < 3) inTurn(() => state.video && (step > 0 ? forward(state.video) : goBack()));
    },
    mark: (label) => isSeen() && waiting === notesWaiting && record({ action: "label", label }, goOn),
    settle: (label) => canMark() && record({ action: "settle", label, having_seen: state.history.filter((entry) => entry.label).length }),
    unmark: () => !waiting && ownLabel() && record({ action: "unmark" }),
    undo: () => inTurn(() => undoable.length && undo(undoable.pop())),
    undoEntry(id) {
      const { video } = state;
      undoable.splice(0, Infinity, ...undoable.filter((each) => each.id !== id));
      inTurn(() => undo({ video, id }));
    },
    toggleHeat() {
      state.heat = !state.heat;
      draw();
    },
    seek: (at) => player.seek(at),
    async choosePerson(track) {
      const { video, detail } = state;
      const person = track === detail.person ? undefined : track;
      const shown = await media.faces(video, person);
      if (state.detail !== detail) return;
      Object.assign(state, { seen: true, detail: { ...shown, person, portraits: [...(detail.portraits ?? detail.faces), ...shown.faces] } });
      draw();
    },
  };

  function nextPerson() {
    const tracks = state.detail?.tracks.map((each) => each.track) ?? [];
    if (tracks.length) actions.choosePerson(tracks[tracks.indexOf(state.detail.person) + 1] ?? state.detail.person);
  }

  // A note is saved when its field is left, and is of the video that it was begun on.
  let [noted, notesWaiting] = [null, 0];
  $("note").onfocus = () => (noted = $("note").value ? noted : state.video);
  $("note").onblur = () => {
    const [video, note] = [noted, $("note").value.trim()];
    if (!note || !document.hasFocus()) return;
    $("note").value = "";
    notesWaiting++;
    inTurn(() => save(video, { action: "note", note }).then(watch).finally(() => notesWaiting--));
  };

  connectButtons(actions);
  connectKeys(actions, () => Boolean(state.video), {
    " ": player.toggle,
    ",": () => player.step(-1),
    ".": () => player.step(1),
    m: player.toggleSound,
    p: nextPerson,
    n: () => $("note").focus(),
    "?": () => $("keys").showModal(),
  });
  $("show-keys").onclick = () => $("keys").showModal();
  $("close-keys").onclick = () => $("keys").close();
  const turnPage = (load) => () => inTurn(() => load().then(() => show(list.videos[0])));
  $("back").onclick = turnPage(list.back);
  $("more").onclick = turnPage(list.more);
  for (const type of ["keydown", "pointerdown"]) addEventListener(type, () => (activeAt = Date.now()));
  addEventListener("beforeunload", (event) => (saving || $("note").value.trim()) && event.preventDefault());
  keepDoing(async () => {
    if (waiting) return;
    if (state.video || missing || !source.handsOut()) await watch();
    else inTurn(() => begin()); // a video may have come, or been let go
  }, WATCH_MS);
  addEventListener("checked", () =>
    inTurn(async () => {
      if (!state.video) return begin();
      await list.first(list.starts);
      list.videos = list.videos.map((each) => (each.id === state.video.id ? state.video : each));
      list.include(state.video);
      draw();
    }),
  );
  return (findVideo, starts) =>
    inTurn(async () => {
      const found = await Promise.resolve(findVideo?.()).catch((error) => error);
      await (found instanceof Error ? begin(null, starts, found.message) : begin(found, starts));
    });
}
