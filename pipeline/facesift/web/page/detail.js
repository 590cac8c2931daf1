// The panel for the chosen video. `blind` hides all that the model thinks of it.

import { timeline } from "charts.js";
import { $, VERDICTS, clock, copies, counted, fill, isStill, make, nameAndFolder, span, thousands, visible } from "text.js";

export function drawDetail({ video, detail, label, blind, heat, canUndo, realQuantiles, link, actions }) {
  $("no-video").hidden = Boolean(video);
  $("chosen").hidden = !video;
  const faces = detail?.faces ?? [];
  const hasHeat = !blind && faces.some((face) => face.heat);
  $("real").ariaPressed = String(label === "real");
  $("fake").ariaPressed = String(label === "fake");
  $("undo").disabled = !canUndo;
  $("overlay").disabled = !hasHeat;
  $("overlay").hidden = blind;
  $("overlay").ariaPressed = String(heat && hasHeat);
  fill("heading", video && heading(video, blind), link);
  fill("verdict", video && !blind && verdictOf(video));
  fill("facts", video && facts(video, blind, realQuantiles), detail?.problem && warning(detail.problem));
  fill(
    "faces",
    faces.length > 0 &&
      make("div", { className: `faces ${heat ? "hot" : ""}` }, ...faces.map((f) => faceFigure(f, blind, !isStill(video) && actions.seek))),
    hasHeat && make("p", { className: "legend quiet" }, "Heat map: real", make("i"), "forged"),
    hasHeat &&
      faces.some((face) => face.motionHeat) &&
      make("p", { className: "legend quiet" }, "Left: motion. Right: appearance."),
  );
  fill("timelines", detail?.tracks.length > 0 && (!blind || actions.seek) && timelines(video, detail, actions));
}

export function connectButtons(actions) {
  // Such a button keeps no focus, or Enter would press it again for the next video. And the second
  // click of a double-click is not meant for that video either.
  const once = (act) => (event) => {
    event.currentTarget.blur();
    if (event.detail <= 1) act();
  };
  $("real").onclick = once(() => actions.mark("real"));
  $("fake").onclick = once(() => actions.mark("fake"));
  $("unmark").onclick = once(actions.unmark);
  $("undo").onclick = once(actions.undo);
  $("overlay").onclick = actions.toggleHeat;
  $("previous").onclick = () => actions.move(-1);
  $("next").onclick = () => actions.move(1);
}

const warning = (text) => make("p", { className: "warning" }, visible(text));

function heading(video, blind) {
  return [
    make("h2", {}, ...nameAndFolder(video.uri)),
    video.copies > 1 && span("tag", copies(video)),
    !blind && video.flagged && span("tag flagged", "flagged"),
  ];
}

export function verdictOf(video) {
  const match = video.matchesFake && " It shares its footage with a video that is labelled fake.";
  const words = [make("b", {}, `${VERDICTS[video.verdict]}.`), " ", visible(video.explanation), match];
  return make("p", { className: `verdict ${video.verdict}` }, ...words);
}

function facts(video, blind, realQuantiles) {
  const isScored = video.score !== null;
  return [
    isScored && figures(video, blind, realQuantiles),
    !blind && video.provenance && make("p", { className: "provenance" }, visible(video.provenance)),
    isScored && video.detail && warning(`Note: ${video.detail}.`),
  ];
}

function figures(video, blind, realQuantiles) {
  const figure = (term, value, remark) =>
    make("div", {}, make("dt", {}, term), make("dd", {}, make("b", {}, value), span("quiet", remark)));
  const measured = video.face_px !== null;
  const covered = (gaps = "") =>
    measured && !isStill(video) && figure("Time covered", clock(video.covered_s), `of ${clock(video.duration_s)}${gaps}`);
  // More faces are scored where one stands out, so their number and their gaps would give that away.
  if (blind) {
    return make("dl", { className: "figures" }, measured && figure("Faces", `${video.face_px} px`, "typically"), covered());
  }
  const when = isStill(video) ? "a still" : `${clock(video.peak_start_s)} to ${clock(video.peak_end_s)}`;
  const frames = `in ${thousands(video.frames_scored)} of ${counted(video.frames_sampled, "frame")}`;
  const moves = video.motion_score !== null;
  const [share] = realQuantiles[moves ? "moving" : "still"].findLast(([, score]) => video.score > score) ?? [];
  const standing = share && `higher than ${+(100 * share).toFixed(1)}% of known real faces`;
  return make(
    "dl",
    { className: "figures" },
    video.peak_score !== null && figure("Peak", video.peak_score.toFixed(3), `track ${video.peak_track}, ${when}`),
    figure("Score", video.score.toFixed(3), standing ?? "over the video"),
    moves && figure("Motion", video.motion_score.toFixed(3), `appearance ${video.appearance_score.toFixed(3)}`),
    figure("Faces", thousands(video.faces_scored), measured ? `${frames}, about ${video.face_px} px` : frames),
    covered(`; gaps up to ${video.longest_gap_s}\u00a0s`),
  );
}

function faceFigure(face, blind, seek) {
  const where = `${clock(face.time)} · track\u00a0${face.track}`;
  return make(
    "figure",
    seek ? { onclick: () => seek(face.time), className: "seeks", title: "Play from here" } : {},
    make("img", { src: face.image, alt: `The face at ${where}` }),
    !blind && face.heat && make("img", { src: face.heat, alt: "Its heat map", className: "heat" }),
    !blind && face.motionHeat && make("img", { src: face.motionHeat, alt: "Its motion's heat map", className: "heat motion" }),
    make("figcaption", {}, span("quiet", where), !blind && make("b", {}, face.score.toFixed(2))),
  );
}

function timelines(video, detail, actions) {
  if (isStill(video) && !actions.choosePerson) return [];
  const ticks = [0, 0.5, 1].map((share) => span("", clock(share * video.duration_s)));
  return [
    ...detail.tracks.map((track) => timeline(track, video, detail, actions)),
    !isStill(video) && make("div", { className: "axis" }, ...ticks),
    detail.moreTracks > 0 &&
      make("p", { className: "quiet" }, `And ${counted(detail.moreTracks, "less suspicious track")}.`),
  ];
}
