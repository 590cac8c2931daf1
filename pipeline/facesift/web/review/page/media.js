// Fetching a video's faces and clip. The server makes them on demand, so skimming must not pile
// up requests for videos that nobody is looking at any more.

import { fetchClip, player } from "player.js";
import { askFor, sayError } from "server.js";

const MOST_LOADING = 2;

export class MediaLoader {
  #loading = 0;
  #waiting = null;

  constructor(blind) {
    this.blind = blind;
  }

  faces(video, track) {
    const failed = (error) => ({ faces: [], tracks: [], problem: error.message });
    return askFor(`videos/${video.id}/faces`, { query: { blind: this.blind, track } }).catch(failed);
  }

  // The faces and clip of `upcoming` are made meanwhile, so that they are there when it is.
  load(video, onFaces, onEdits, upcoming) {
    this.#waiting = async () => {
      await Promise.all([this.faces(video).then(onFaces), player.load()]);
      const isWanted = !this.blind && !this.#waiting && player.video === video && video.status === "scored";
      if (isWanted) await askFor(`videos/${video.id}/similar`).then(onEdits, () => {});
      const next = !this.#waiting && player.video === video && upcoming();
      if (next?.status === "scored") await this.faces(next).then(() => this.#waiting || fetchClip(next));
    };
    this.#start();
  }

  forget() {
    this.#waiting = null;
  }

  async #start() {
    if (!this.#waiting || this.#loading >= MOST_LOADING) return;
    const work = this.#waiting;
    this.#waiting = null;
    this.#loading++;
    await work().catch(sayError);
    this.#loading--;
    this.#start();
  }
}
