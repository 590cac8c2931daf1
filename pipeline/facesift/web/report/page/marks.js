// The reviewer's labels. The browser keeps them for this results folder, across reports; Firefox
// keeps them for this file's path alone, so `adopt` takes them from a download.

class Marks {
  #key;
  #sampleKey;
  #byUri = new Map();
  #ownSample;
  #lastSample = [];
  kept = true;

  // `sample` has the uri and version of each video of this page's sample, in order.
  constructor(dest, sample, onChange) {
    this.#key = `facesift labels 1 ${dest}`;
    this.#sampleKey = `facesift sample 1 ${dest}`;
    this.#ownSample = sample;
    this.#load();
    addEventListener("storage", () => {
      this.#load();
      onChange();
    });
  }

  get all() {
    return [...this.#byUri.values()];
  }

  // Only the unbroken start of one sample is a fair draw, however its videos came to be marked.
  // A page that has no sample goes by the last that was worked on.
  get random() {
    const sample = this.#ownSample.length ? this.#ownSample : this.#lastSample;
    const marks = sample.map(({ uri, version }) => this.of(uri, version));
    return marks.slice(0, [...marks, undefined].indexOf(undefined));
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

  download() {
    const random = new Set(this.random);
    const drawn = (mark) => (random.has(mark) ? "random" : mark.drawn === "rank" ? "rank" : "other");
    const cell = (text) => `"${guard(text).replaceAll('"', '""')}"`;
    const rows = [
      ["uri", "label", "drawn", "version"],
      ...this.all.map((mark) => [mark.uri, mark.label, drawn(mark), mark.version].map(cell)),
    ];
    const text = `\ufeff${rows.map((row) => `${row.join(",")}\r\n`).join("")}`;
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    make("a", { href, download: "labels.csv" }).click();
  }

  // It replaces no mark, and takes all of the file or none. Returns what to tell the reviewer.
  adopt(text) {
    const marks = readTable(text).map(({ uri, version, label, drawn }) => ({
      uri,
      version,
      label: label?.trim().toLowerCase(),
      drawn: drawn === "rank" ? "rank" : "random",
    }));
    const remedy = "Choose a file that Download labels saved, as CSV in UTF-8.";
    const isWhole = ({ uri, version, label }) =>
      uri && !uri.includes("\ufffd") && version && ["real", "fake"].includes(label);
    const wrong = marks.findIndex((mark) => !isWhole(mark));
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
      const stored = (key) => JSON.parse(localStorage.getItem(key) ?? "[]");
      this.#byUri = new Map(stored(this.#key).map((mark) => [mark.uri, mark]));
      this.#lastSample = stored(this.#sampleKey);
    } catch {
      this.kept = false;
    }
  }

  #save() {
    try {
      localStorage.setItem(this.#key, JSON.stringify(this.all));
      const start = this.#ownSample.slice(0, this.random.length);
      if (start.length) localStorage.setItem(this.#sampleKey, JSON.stringify(start));
    } catch {
      this.kept = false;
    }
  }
}
