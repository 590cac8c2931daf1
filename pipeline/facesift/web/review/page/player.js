// The clip of the chosen video, or the picture if it is a still.

import { ask } from "server.js";
import { $, clock, percent, visible } from "text.js";

export const player = {
  video: null,
  start: 0,
  request: null, // the latest, whose answer alone is shown

  reset(video) {
    Object.assign(this, { video, request: null });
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
    const times = `${clock(this.start)} to ${clock(Math.min(end, whole))} · no sound`;
    $("clip-times").textContent = this.length && whole ? times : "";
    $("earlier").disabled = !this.length || !this.start;
    $("later").disabled = !this.length || end > whole - 0.2;
    this.drawPlayhead();
  },

  drawPlayhead() {
    const share = (this.start + $("clip").currentTime) / this.video?.duration_s;
    $("timelines").classList.toggle("playing", this.length > 0);
    if (this.length) $("timelines").style.setProperty("--playhead", percent(share));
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
$("clip").ondurationchange = () => player.drawTimes();
$("clip").ontimeupdate = () => player.drawPlayhead();
$("earlier").onclick = () => player.step(-1);
$("later").onclick = () => player.step(1);
