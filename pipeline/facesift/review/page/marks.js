// The reviewer's labels. The browser keeps them for this results folder, across reports.

class Marks {
  #key;
  #byUri = new Map();
  kept = true;

  constructor(dest, onChange) {
    this.#key = `facesift labels 1 ${dest}`;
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

  set(marks) {
    for (const mark of marks) this.#byUri.set(mark.uri, mark);
    this.#save();
  }

  clear(uri) {
    this.#byUri.delete(uri);
    this.#save();
  }

  download() {
    const columns = ["uri", "label", "drawn", "version"];
    const cell = (text) => `"${guard(text).replaceAll('"', '""')}"`;
    const rows = [columns, ...this.all.map((mark) => columns.map((name) => cell(mark[name])))];
    const text = `\ufeff${rows.map((row) => `${row.join(",")}\r\n`).join("")}`;
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    make("a", { href, download: "labels.csv" }).click();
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
