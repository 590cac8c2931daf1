// The clip of the chosen video, or the picture if it is a still.

import { ask } from "server.js";
import { $, clock, percent, visible } from "text.js";

const [LONGEST_GAP_S, LINGERS_S] = [10, 1];

export const player = {
  video: null,
  start: 0,
  hasSound: false,
  boxes: [], // of the face to mark: a time, and then left, top, right and bottom
  request: null, // the latest, whose answer alone is shown

  reset(video) {
    Object.assign(this, { video, request: null, boxes: [] });
    $("player").hidden = !video || !["scored", "no_face"].includes(video.status);
    this.show(null);
  },

  // With no time, the most suspicious moment.
  async load(at) {
    if ($("player").hidden) return;
    const request = (this.request = {});
    $("clip-state").textContent = "Making a clip…";
    const clip = await fetchClip(this.video, at);
    if (request === this.request) this.show(clip);
  },

  show(clip) {
    const [video, still] = [$("clip"), $("still")];
    for (const element of [video, still]) {
      URL.revokeObjectURL(element.src);
      element.removeAttribute("src");
      element.hidden = true;
    }
    video.load();
    this.start = clip?.start ?? 0;
    this.hasSound = Boolean(clip?.blob?.type.includes("opus"));
    $("clip-state").textContent = clip ? visible(clip.problem ?? "") : "Making a clip…";
    const element = clip?.blob?.type.startsWith("video") ? video : still;
    if (clip?.blob) Object.assign(element, { src: URL.createObjectURL(clip.blob), hidden: false });
    this.drawTimes();
  },

  get length() {
    return $("clip").hidden ? 0 : $("clip").duration || 0;
  },

  drawTimes() {
    const [end, whole] = [this.start + this.length, this.video?.duration_s];
    const times = `${clock(this.start)} to ${clock(Math.min(end, whole))}${this.hasSound ? "" : " · no sound"}`;
    $("clip-times").textContent = this.length && whole ? times : "";
    $("sound").hidden = !this.hasSound;
    $("sound").textContent = $("clip").muted ? "Turn sound on" : "Turn sound off";
    $("earlier").disabled = !this.length || !this.start;
    $("later").disabled = !this.length || end > whole - 0.2;
    this.drawPlayhead();
  },

  drawPlayhead() {
    const share = (this.start + $("clip").currentTime) / this.video?.duration_s;
    $("timelines").classList.toggle("playing", this.length > 0);
    if (this.length) $("timelines").style.setProperty("--playhead", percent(share));
    this.drawSuspect();
  },

  drawSuspect() {
    const [clip, still] = [$("clip"), $("still")];
    const now = this.start + clip.currentTime;
    const box = this.length ? boxAt(this.boxes, now) : !still.hidden && this.boxes[0]?.[0] === 0 && this.boxes[0].slice(1);
    $("suspect").hidden = !box;
    if (!box) return;
    const { clientWidth, clientHeight } = $("suspect").parentElement;
    const { width, height } = this.video;
    const scale = Math.min(clientWidth / width, clientHeight / height);
    const margin = 0.15 * (box[2] - box[0]); // so that it hides no seam
    Object.assign($("suspect").style, {
      left: `${(clientWidth - scale * width) / 2 + scale * (box[0] - margin)}px`,
      top: `${(clientHeight - scale * height) / 2 + scale * (box[1] - margin)}px`,
      width: `${scale * (box[2] - box[0] + 2 * margin)}px`,
      height: `${scale * (box[3] - box[1] + 2 * margin)}px`,
    });
  },

  toggleSound() {
    $("clip").muted = !$("clip").muted;
  },

  seek(at) {
    if (at >= this.start && at < this.start + this.length) $("clip").currentTime = at - this.start;
    else this.load(at);
  },

  // A clip starts a second before the time that is asked for, so these overlap by that much.
  step(direction) {
    if ($(direction > 0 ? "later" : "earlier").disabled) return;
    this.load(direction > 0 ? this.start + this.length : Math.max(0, this.start - this.length + 2));
  },

  toggle() {
    if ($("clip").paused) $("clip").play().catch(() => {});
    else $("clip").pause();
  },
};

// Between two sightings, the face moves evenly.
function boxAt(boxes, now) {
  const [before, after] = [boxes.findLast(([time]) => time <= now), boxes.find(([time]) => time > now)];
  if (before && after && after[0] - before[0] <= LONGEST_GAP_S) {
    const share = (now - before[0]) / (after[0] - before[0]);
    return before.map((value, at) => value + share * (after[at] - value)).slice(1);
  }
  return [before, after].find((box) => box && Math.abs(box[0] - now) <= LINGERS_S)?.slice(1);
}

export async function fetchClip(video, at) {
  try {
    const { headers, blob } = await ask(`videos/${video.id}/clip`, { query: { at: at?.toFixed(1) } });
    if (blob.type === "application/json") return JSON.parse(await blob.text());
    return { blob, start: Number(headers.get("X-Start")) };
  } catch (error) {
    return { problem: error.message };
  }
}

$("clip").autoplay = !matchMedia("(prefers-reduced-motion)").matches;
$("sound").onclick = player.toggleSound;
$("clip").onvolumechange = $("clip").ondurationchange = () => player.drawTimes();
$("clip").ontimeupdate = () => player.drawPlayhead();
$("earlier").onclick = () => player.step(-1);
$("later").onclick = () => player.step(1);
