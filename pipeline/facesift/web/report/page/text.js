// Building elements and wording numbers. Text only ever enters the page as text nodes.

const $ = (id) => document.getElementById(id);

function make(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children.filter(Boolean));
  return element;
}

const span = (className, ...children) => make("span", { className }, ...children);
const thousands = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

// A name must not be able to hide or reverse a part of itself.
function visible(text) {
  const escape = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escape);
}

const CONTROL = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

// A cell that no spreadsheet runs and no terminal obeys, as `guard` in spreadsheets.py makes it.
function guard(text) {
  const escape = (letter) => `\\u{${letter.charCodeAt(0).toString(16)}}`;
  return text.replace(CONTROL, escape).replace(/(^|[;\t\n])(?=[ "']*[=+\-@])/g, "$1'");
}

function unguard(cell) {
  const restore = (escape, hex) => String.fromCharCode(parseInt(hex, 16)).match(CONTROL)?.[0] ?? escape;
  return cell.replace(/(^|[;\t\n])'(?=[ "']*[=+\-@])/g, "$1").replace(/\\u\{([0-9a-f]{1,4})\}/g, restore);
}

// The rows of a CSV file, by its headings. A spreadsheet may have saved it with semicolons or tabs.
function readTable(text) {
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

function nameAndFolder(uri) {
  const cut = uri.lastIndexOf("/") + 1;
  return [span("name", visible(uri.slice(cut))), span("folder", visible(uri.slice(0, cut)))];
}
