// The histogram and the timelines.

import { clock, counted, isStill, make, percent, span, thousands } from "text.js";

// Heights are logarithmic: the few high scores matter, and a million low ones would flatten them.
export function histogram(counts, threshold, chosen, onChoose) {
  const tallest = Math.log1p(Math.max(1, ...counts));
  const bars = counts.map((count, bin) => {
    const [low, high] = [bin / counts.length, (bin + 1) / counts.length];
    const title = `${low} to ${high}: ${counted(count, "video")}`;
    const above = threshold !== null && (low + high) / 2 > threshold;
    const faded = chosen !== null && low < chosen;
    return make(
      "button",
      { title, ariaLabel: title, tabIndex: -1, onclick: () => onChoose(low) },
      make("i", {
        className: `${above ? "above" : ""} ${faded ? "faded" : ""}`,
        style: { height: percent(Math.log1p(count) / tallest) },
      }),
    );
  });
  const line =
    threshold !== null &&
    make(
      "div",
      { className: `threshold ${threshold > 0.5 ? "high" : ""}`, style: { left: percent(threshold) } },
      span("", "threshold"),
    );
  const scale = span("scale", `tallest ${thousands(Math.max(...counts))}, log scale`);
  return [...bars, line, scale].filter(Boolean);
}

// Where `actions` can seek or choose a person, a click does.
export function timeline(track, video, detail, { seek, choosePerson }) {
  const along = (seconds) => percent(seconds / (video.duration_s || 1));
  const isPeak = track.track === video.peak_track;
  const bars = (track.bars ?? []).map(([time, score]) => {
    const inPeak = isPeak && time >= video.peak_start_s && time <= video.peak_end_s;
    return make("i", {
      className: inPeak ? "in-peak" : "",
      title: `${clock(time)}: ${score.toFixed(3)}`,
      style: { left: along(time), height: percent(score) },
    });
  });
  const width = along(video.peak_end_s - video.peak_start_s);
  const band = isPeak && make("div", { className: "band", style: { left: along(video.peak_start_s), width } });
  const lane = !isStill(video) && make("div", { className: `lane ${video.verdict === "suspicious" ? "alarming" : ""}` }, band, ...bars);
  if (lane && seek) {
    lane.onclick = ({ clientX }) =>
      seek(((clientX - lane.getBoundingClientRect().left) / lane.clientWidth) * video.duration_s);
  }
  const face = (detail.portraits ?? detail.faces).find((each) => each.track === track.track);
  const remark = video.peak_score === null ? counted(track.faces, "face") : `peak ${track.peak?.toFixed(2)}`;
  const choice = { onclick: () => choosePerson(track.track), ariaPressed: String(detail.person === track.track) };
  const person = make(
    choosePerson ? "button" : "div",
    { className: "person", ...(choosePerson && { ...choice, title: "Show this person's faces (P)" }) },
    face ? make("img", { src: face.image, alt: "" }) : span("faceless"),
    span("who", make("b", {}, `Track ${track.track}`), track.bars && span("quiet", remark)),
  );
  return make("div", { className: "track" }, person, lane);
}
