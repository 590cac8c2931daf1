// The page's state, and what keys and clicks do to it. A place is an index into the columns.

import { histogram } from "charts.js";
import { connectButtons, drawDetail } from "detail.js";
import { connectKeys } from "keys.js";
import { drawRows, videoRow } from "lists.js";
import { Marks } from "marks.js";
import { PAGE, listUnscored, matching, pager } from "paging.js";
import { $, data, isStill, make, thousands } from "text.js";

const GLANCE_MS = 300;

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

const { scored, ranks, unscored } = await unpack($("packed").textContent);
const fileAt = (place) => ({ uri: scored.uri[place], version: scored.version[place] });
const isUnseen = (place) => !data.details[place]?.faces.length;
const sample = data.sample.map((place, at) => ({
  ...fileAt(place),
  sample: `${at + 1} of ${data.sampleName}`,
  isUnseen: isUnseen(place),
}));
const marks = new Marks(data.dest, sample, draw);
const changes = [];
const state = { sampling: false, queue: [], at: 0, lowest: null, heat: false, unsaved: false };

const videoAt = (place) =>
  Object.fromEntries(Object.entries(scored).map(([name, column]) => [name, column[place]]));
const markAt = (place) => marks.of(scored.uri[place], scored.version[place]);
const isBlind = (place) => markAt(place)?.drawn === "random";
const isDue = (place) => !isBlind(place) && !isUnseen(place);
// A mark that was given with the score showing would give the score away in the sample.
const labelAt = (place) => (state.sampling && markAt(place)?.drawn === "rank" ? undefined : markAt(place)?.label);
const peaks = scored.peak_score.map((peak, place) => peak ?? scored.score[place]);
const values = () => ($("by").value === "peak" ? peaks : scored.score);

const FILTERS = {
  all: () => true,
  suspicious: (place) => scored.verdict[place] === "suspicious",
  cannot_tell: (place) => scored.verdict[place] === "cannot_tell",
  flagged: (place) => scored.flagged[place],
  unmarked: (place) => !markAt(place),
  fake: (place) => markAt(place)?.label === "fake",
  real: (place) => markAt(place)?.label === "real",
  partial: (place) => scored.partial[place],
};

function rankedQueue() {
  const [rank, value] = [ranks[$("by").value], values()];
  return matching(scored.uri, [...rank.keys()], $("search").value)
    .filter((place) => rank[place] > 0) // a copy is here only for the sample
    .filter(FILTERS[$("only").value])
    .filter((place) => state.lowest === null || value[place] >= state.lowest)
    .sort((one, other) => rank[one] - rank[other]);
}

function refill() {
  state.queue = state.sampling ? data.sample : rankedQueue();
  // The sample goes on where the reviewer left it.
  state.at = state.sampling ? Math.max(0, data.sample.findIndex(isDue)) : 0;
  $("filters").hidden = state.sampling;
  $("sample-advice").hidden = !state.sampling;
  $("show-ranked").ariaPressed = String(!state.sampling);
  $("show-sample").ariaPressed = String(state.sampling);
  $("range").hidden = state.lowest === null;
  $("range").textContent = `${state.lowest} and up ✕`;

  const by = $("by").value;
  const threshold = data.threshold?.by === by ? data.threshold.at : null;
  $("measure").textContent = by === "peak" ? "peak score" : "score";
  $("histogram").replaceChildren(...histogram(data.histograms[by], threshold, state.lowest, setLowest));
  draw();
}

function setLowest(lowest) {
  Object.assign(state, { lowest, sampling: false });
  refill();
}

function draw() {
  const { queue, at, sampling } = state;
  const first = at - (at % PAGE);
  const rows = queue.slice(first, first + PAGE).map((place, offset) =>
    videoRow({
      video: videoAt(place),
      number: sampling ? first + offset + 1 : ranks[$("by").value][place],
      value: sampling ? null : values()[place],
      label: labelAt(place),
      chosen: first + offset === at,
      onclick: () => {
        choose(first + offset);
        $("detail").scrollIntoView({ block: "nearest" });
      },
    }),
  );
  drawRows(rows, rows[at - first]);
  pager($("videos-pager"), first, queue.length, choose);
  drawChosen(queue[at]);
  drawProgress();
}

function drawChosen(place) {
  const video = place === undefined ? undefined : videoAt(place);
  const detail = data.details[place];
  $("unpictured").hidden = Boolean(detail);
  $("real").ariaDisabled = $("fake").ariaDisabled = String(Boolean(detail?.changed) || (state.sampling && isUnseen(place)));
  drawDetail({
    video,
    detail,
    label: video && labelAt(place),
    blind: state.sampling,
    heat: state.heat,
    canUndo: changes.length > 0,
    realQuantiles: data.realQuantiles,
    // It would play another video than the one that was scored, and that a mark is for.
    link: video && !detail?.changed && videoLink(video),
    actions,
  });
}

// A browser cannot open an object in S3.
function videoLink(video) {
  if (!video.uri.startsWith("/") || video.uri.startsWith("//")) return null;
  const path = video.uri.split("/").map(encodeURIComponent).join("/");
  const href = `file://${path}#t=${state.sampling ? 0 : (video.peak_start_s ?? 0)}`;
  return make("a", { href, target: "_blank", rel: "noreferrer" }, isStill(video) ? "Open picture" : "Play video");
}

function drawProgress() {
  const { all } = marks;
  const reals = data.sample.filter((place) => isBlind(place) && markAt(place).label === "real").length;
  const due = data.sample.findIndex(isDue);
  const skipped = due >= 0 && due < data.sample.findLastIndex(isBlind) ? `; number ${thousands(due + 1)} was skipped` : "";
  const random = data.sample.length ? `, ${thousands(reals)} real in the sample${skipped}` : "";
  const warning = marks.kept ? "" : " (this browser will not keep them)";
  $("progress").textContent = `${thousands(all.length)} marked${random}${warning}`;
  $("download").disabled = !all.length;
}

function choose(at) {
  state.at = Math.max(0, Math.min(at, state.queue.length - 1));
  draw();
}

function change(place, mark) {
  changes.push({ place, sampling: state.sampling, before: marks.replace(scored.uri[place], mark) });
  state.unsaved = true;
}

const actions = {
  move: (step) => choose(state.at + step),
  mark(label) {
    if ($("detail").ariaBusy === "true") return;
    // A second press so soon was meant for this video, and not for the next.
    $("detail").ariaBusy = "true";
    setTimeout(() => ($("detail").ariaBusy = "false"), GLANCE_MS);
    const place = state.queue[state.at];
    const mark = { ...fileAt(place), label, drawn: "rank", sample: markAt(place)?.sample };
    if (data.details[place]?.changed) return actions.move(1);
    if (!state.sampling) change(place, markAt(place)?.label === label ? markAt(place) : mark);
    else if (!isUnseen(place)) change(place, { ...mark, drawn: "random", sample: sample[state.at].sample });
    actions.move(1);
  },
  unmark() {
    const place = state.queue[state.at];
    if (labelAt(place)) change(place, undefined);
    draw();
  },
  undo() {
    if (!changes.length) return;
    const { place, sampling, before } = changes.pop();
    marks.replace(scored.uri[place], before);
    state.unsaved = true;
    if (sampling !== state.sampling) {
      state.sampling = sampling;
      refill();
    }
    // The video is shown even if the filters have changed since.
    if (!state.queue.includes(place)) state.queue = [place, ...state.queue];
    choose(state.queue.indexOf(place));
  },
  toggleHeat() {
    state.heat = !state.heat;
    draw();
  },
};

connectButtons(actions);
connectKeys(actions, () => state.queue.length > 0);
addEventListener("beforeunload", (event) => {
  if (state.unsaved && !marks.kept) event.preventDefault();
});

$("download").onclick = () => {
  marks.download();
  state.unsaved = false;
};
$("load").onclick = () => $("labels-file").click();
$("labels-file").onchange = async ({ target }) => {
  $("loaded").textContent = marks.adopt(await target.files[0].text());
  target.value = "";
  refill();
};
for (const [id, sampling] of [["show-ranked", false], ["show-sample", true]]) {
  $(id).onclick = () => {
    state.sampling = sampling;
    refill();
  };
}
$("range").onclick = () => setLowest(null);
$("search").oninput = $("only").oninput = $("by").oninput = refill;
$("by").value = data.by;
refill();
listUnscored(unscored);
document.body.classList.add("ready");
