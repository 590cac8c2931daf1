// Labels files, as spreadsheets.py writes and reads their cells.

const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

// A cell that no spreadsheet runs and no terminal obeys, as `guard` in spreadsheets.py makes it.
export function guard(text) {
  const escape = (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`;
  return text.replace(CONTROL, escape).replace(/(^|[;\t\n])(?=[ "']*[=+\-@])/g, "$1'");
}

function unguard(cell) {
  const restore = (escape, hex) => String.fromCharCode(parseInt(hex, 16)).match(CONTROL)?.[0] ?? escape;
  return cell.replace(/(^|[;\t\n])'(?=[ "']*[=+\-@])/g, "$1").replace(/\\u\{([0-9a-f]{1,4})\}/g, restore);
}

// The rows of a CSV file, by its headings. A spreadsheet may have saved it with semicolons or tabs.
export function readTable(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cells = new RegExp(`(?:"([^"]*(?:""[^"]*)*)"|([^${separator}\r\n]*))(${separator}|\r\n?|\n|$)`, "gy");
  const rows = [[]];
  for (const [, quoted, bare, end] of text.matchAll(cells)) {
    rows.at(-1).push(unguard(quoted?.replaceAll('""', '"') ?? bare));
    if (end !== separator) rows.push([]);
  }
  const [headings = [], ...records] = rows.filter((row) => row.some(Boolean));
  return records.map((row) => Object.fromEntries(headings.map((name, at) => [name.trim().toLowerCase(), row[at]])));
}
