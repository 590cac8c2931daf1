// The page of videos that is on screen. `fetchPage(start)` gives its videos and the next start.

import { drawRows, videoRow } from "lists.js";
import { askFor, tab } from "server.js";
import { $, counted, thousands } from "text.js";

export class VideoList {
  videos = [];
  by = "peak";
  #fetchPage;
  #blind;
  starts = []; // of each page up to this one
  #earlier = null; // a page before the first of them
  #next = null;

  constructor({ fetchPage, blind }) {
    [this.#fetchPage, this.#blind] = [fetchPage, blind];
  }

  get hasBack() {
    return this.starts.length > 1 || Boolean(this.#earlier);
  }

  get hasMore() {
    return this.#next !== null;
  }

  first = (starts = [undefined]) => this.#load(starts);
  more = () => this.#load([...this.starts, this.#next]);
  back = () => this.#load(this.starts.length > 1 ? this.starts.slice(0, -1) : [this.#earlier]);

  // The list's own, which is put on top if the list has none.
  include(video) {
    const own = this.videos.find((each) => each.id === video.id);
    if (!own) this.videos = [video, ...this.videos.slice(0, 99)];
    return own ?? video;
  }

  after(video) {
    return this.videos.slice(this.videos.indexOf(video) + 1);
  }

  // The first video after that one which nobody else has open, and which the server now holds for us.
  async take(video, unlabelled) {
    for (let rest = this.after(video); ; rest = this.videos) {
      const { id } = await askFor("take", { json: { ids: rest.map((each) => each.id), unlabelled, blind: this.#blind, tab } });
      if (id || !this.hasMore) return rest.find((each) => each.id === id);
      await this.more();
    }
  }

  draw(chosen, blind, onChoose) {
    const valueOf = (video) => (this.by === "peak" ? (video.peak_score ?? video.score) : video.score);
    const rows = this.videos.map((video) =>
      videoRow({
        video,
        number: video.number,
        value: blind ? null : valueOf(video),
        label: video.label,
        chosen: video === chosen,
        onclick: () => onChoose(video),
      }),
    );
    drawRows(rows, rows[this.videos.indexOf(chosen)]);
    const isAll = !this.hasBack && !this.hasMore;
    $("place").textContent = isAll ? counted(rows.length, "video") : this.#earlier ? "" : `Page ${thousands(this.starts.length)}`;
    $("back").disabled = !this.hasBack;
    $("more").disabled = !this.hasMore;
    $("back").hidden = $("more").hidden = isAll;
  }

  async #load(starts) {
    const { videos, next, by, earlier } = await this.#fetchPage(starts.at(-1));
    Object.assign(this, { videos, by });
    [this.starts, this.#next, this.#earlier] = [starts, next, earlier];
    $("videos").scrollTop = 0;
  }
}
