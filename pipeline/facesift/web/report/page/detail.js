// The panel for the chosen video. `blind` hides all that the model thinks of it.

function detailPanel({ video, detail, mark, blind, heat, canUndo, realQuantiles, actions }) {
  const faces = detail?.faces ?? [];
  const hasHeat = !blind && faces.some((face) => face.heat);
  const missing = "Faces are read again only for the top videos. For more, raise --top.";
  return [
    make(
      "div",
      { className: "heading" },
      make("h2", {}, ...nameAndFolder(video.uri)),
      !blind && video.flagged && span("tag flagged", "flagged"),
      // It would play another video than the one that was scored, and that a mark is for.
      !detail?.changed && videoLink(video, blind),
    ),
    make(
      "div",
      { className: "actions" },
      action("Real", "R", once(() => actions.mark("real")), mark?.label === "real"),
      action("Fake", "F", once(() => actions.mark("fake")), mark?.label === "fake"),
      action("Unmark", "U", actions.unmark),
      Object.assign(action("Undo", "Z", once(actions.undo)), { disabled: !canUndo }),
      hasHeat && action("Overlay", "H", actions.toggleHeat, heat),
      span("gap"),
      action("Previous", "K", () => actions.move(-1)),
      action("Next", "J", () => actions.move(1)),
    ),
    figures(video, blind, realQuantiles),
    !blind && video.provenance && make("p", { className: "provenance" }, visible(video.provenance)),
    video.detail && make("p", { className: "warning" }, `Note: ${visible(video.detail)}.`),
    detail?.problem && make("p", { className: "warning" }, visible(detail.problem)),
    !detail && make("p", { className: "quiet" }, missing),
    faces.length > 0 &&
      make("div", { className: `faces ${heat ? "hot" : ""}` }, ...faces.map((f) => faceFigure(f, blind))),
    hasHeat && make("p", { className: "legend quiet" }, "Heat map: real", make("i"), "forged"),
    detail && !blind && !isStill(video) && timelines(video, detail),
  ].filter(Boolean);
}

const isStill = (video) => video.duration_s === null;

// The second click of a double-click lands on the next video's button.
const once = (act) => (event) => (event.detail > 1 ? event.currentTarget.blur() : act());

function action(text, key, onclick, pressed) {
  const properties = { onclick, className: text.toLowerCase(), ariaKeyShortcuts: key };
  if (pressed !== undefined) properties.ariaPressed = String(pressed);
  return make("button", properties, text, make("kbd", { ariaHidden: "true" }, key));
}

// A browser cannot open an object in S3.
function videoLink(video, blind) {
  if (!video.uri.startsWith("/") || video.uri.startsWith("//")) return null;
  const path = video.uri.split("/").map(encodeURIComponent).join("/");
  const href = `file://${path}#t=${blind ? 0 : (video.peak_start_s ?? 0)}`;
  return make("a", { href, target: "_blank", rel: "noreferrer" }, isStill(video) ? "Open picture" : "Play video");
}

function figures(video, blind, realQuantiles) {
  const figure = (term, value, remark) =>
    make("div", {}, make("dt", {}, term), make("dd", {}, make("b", {}, value), span("quiet", remark)));
  const measured = video.peak_score !== null;
  const when = isStill(video) ? "a still" : `${clock(video.peak_start_s)} to ${clock(video.peak_end_s)}`;
  const frames = `in ${thousands(video.frames_scored)} of ${counted(video.frames_sampled, "frame")}`;
  const [share] = realQuantiles.findLast(([, score]) => video.score > score) ?? [];
  const standing = share && `higher than ${+(100 * share).toFixed(1)}% of known real faces`;
  return make(
    "dl",
    { className: "figures" },
    !blind && measured && figure("Peak", video.peak_score.toFixed(3), `track ${video.peak_track}, ${when}`),
    !blind && figure("Mean", video.score.toFixed(3), standing ?? "over the video"),
    figure(
      "Faces",
      thousands(video.faces_scored),
      measured ? `${frames}, about ${video.face_px} px` : frames,
    ),
    measured &&
      !isStill(video) &&
      figure(
        "Time covered",
        clock(video.covered_s),
        `of ${clock(video.duration_s)}; gaps up to ${video.longest_gap_s} s`,
      ),
  );
}

function faceFigure(face, blind) {
  const where = `${clock(face.time)} · track ${face.track}`;
  return make(
    "figure",
    {},
    make("img", { src: face.image, alt: `The face at ${where}` }),
    !blind && face.heat && make("img", { src: face.heat, alt: "Its heat map", className: "heat" }),
    make("figcaption", {}, span("quiet", where), !blind && make("b", {}, face.score.toFixed(2))),
  );
}

function timelines(video, detail) {
  const ticks = [0, 0.5, 1].map((share) => span("", clock(share * video.duration_s)));
  return make(
    "div",
    { className: "timelines" },
    ...detail.tracks.map((track) => timeline(track, video, detail.faces)),
    make("div", { className: "axis" }, ...ticks),
    detail.moreTracks > 0 &&
      make("p", { className: "quiet" }, `And ${counted(detail.moreTracks, "less suspicious track")}.`),
  );
}
