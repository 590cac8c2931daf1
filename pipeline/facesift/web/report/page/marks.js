// The reviewer's labels. The browser keeps them for this results folder, across reports; Firefox
// keeps them for this file's path alone, so `adopt` takes them from a download.

import { guard, readTable } from "csv.js";
import { counted, make, thousands } from "text.js";

export class Marks {
  #key;
  #byUri = new Map();
  #sample;
  kept = true;

  // `sample` has this page's sample in order: each video's uri, version and place, and if it is unseen.
  constructor(dest, sample, onChange) {
    this.#key = `facesift labels 1 ${dest}`;
    this.#sample = sample;
    this.#load();
    addEventListener("storage", () => {
      this.#load();
      onChange();
    });
  }

  get all() {
    return [...this.#byUri.values()];
  }

  // A label on an earlier version of the file says nothing of this one.
  of(uri, version) {
    const mark = this.#byUri.get(uri);
    return mark?.version === version ? mark : undefined;
  }

  // With no `mark`, it unmarks. Returns the mark that was there.
  replace(uri, mark) {
    const before = this.#byUri.get(uri);
    if (mark) this.#byUri.set(uri, mark);
    else this.#byUri.delete(uri);
    this.#save();
    return before;
  }

  // It says only where each mark was given. `calibrate` decides which of them count.
  download() {
    const blindMark = ({ uri, version }) => [this.of(uri, version)].find((mark) => mark?.drawn === "random");
    const places = new Map(this.#sample.map((video) => [blindMark(video), video.sample]));
    const marks = this.all.map((mark) => {
      const sample = mark.drawn === "random" ? (places.get(mark) ?? mark.sample) : "";
      return { ...mark, sample, drawn: mark.drawn === "random" && !sample ? "other" : mark.drawn };
    });
    const unjudged = this.#sample
      .slice(0, this.#sample.findLastIndex(blindMark) + 1)
      .filter((video) => !blindMark(video) && (video.isUnseen || this.of(video.uri, video.version)?.sample))
      .map((video) => ({ ...video, drawn: "unjudged" }));
    const columns = ["uri", "label", "drawn", "version", "sample"];
    const cell = (text) => `"${guard(text ?? "").replaceAll('"', '""')}"`;
    const rows = [columns, ...[...marks, ...unjudged].map((mark) => columns.map((name) => cell(mark[name])))];
    const text = `\ufeff${rows.map((row) => `${row.join(",")}\r\n`).join("")}`;
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    make("a", { href, download: "labels.csv" }).click();
  }

  // It replaces no mark, and takes all of the file or none. Returns what to tell the reviewer.
  adopt(text) {
    const rows = readTable(text).map(({ uri, version, label, drawn, sample }) => ({
      uri,
      version,
      sample,
      label: label?.trim().toLowerCase(),
      drawn: ["random", "unjudged", "other"].includes(drawn) ? drawn : "rank",
    }));
    const marks = rows.filter((row) => row.drawn !== "unjudged");
    const remedy = "Choose a file that Download labels saved, as CSV in UTF-8.";
    const isWhole = ({ uri, version, label }) =>
      uri && !uri.includes("\ufffd") && version && ["real", "fake"].includes(label);
    const wrong = rows.findIndex((row) => row.drawn !== "unjudged" && !isWhole(row));
    if (!marks.length) return `Nothing loaded: the file has no labels. ${remedy}`;
    if (wrong >= 0) return `Nothing loaded: row ${wrong + 2} needs a uri, a version, and real or fake. ${remedy}`;
    const added = marks.filter((mark) => !this.#byUri.has(mark.uri));
    for (const mark of added) this.#byUri.set(mark.uri, mark);
    this.#save();
    const left = marks.length - added.length;
    return `Loaded ${counted(added.length, "label")}.${left ? ` Marked here already, and left so: ${thousands(left)}.` : ""}`;
  }

  #load() {
    try {
      const stored = JSON.parse(localStorage.getItem(this.#key) ?? "[]");
      this.#byUri = new Map(stored.map((mark) => [mark.uri, mark]));
    } catch {
      this.kept = false;
    }
  }

  #save() {
    try {
      localStorage.setItem(this.#key, JSON.stringify(this.all));
    } catch {
      this.kept = false;
    }
  }
}
