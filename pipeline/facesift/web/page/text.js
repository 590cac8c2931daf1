// Building elements and wording numbers. Text only ever enters the page as text nodes.

export const $ = (id) => document.getElementById(id);
export const data = JSON.parse($("data").textContent);

export function make(tag, properties = {}, ...children) {
  const { style, ...rest } = properties;
  const element = Object.assign(document.createElement(tag), rest);
  Object.assign(element.style, style);
  element.append(...children.filter(Boolean));
  return element;
}

export const fill = (id, ...children) => $(id).replaceChildren(...children.flat().filter(Boolean));
export const span = (className, ...children) => make("span", { className }, ...children);
export const thousands = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${thousands(number)} ${noun}${number === 1 ? "" : "s"}`;
export const isStill = (video) => video.duration_s === null;
export const copies = (video) => `${thousands(video.copies)} copies`;
export const VERDICTS = { suspicious: "Suspicious", no_sign: "No sign", cannot_tell: "Cannot tell" };
export const verdictTag = (verdict) => span(`tag ${verdict}`, VERDICTS[verdict].toLowerCase());
export const percent = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;

export function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const minutes = Math.floor(tenths / 600);
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  if (minutes < 60) return `${minutes}:${rest}`;
  return `${Math.floor(minutes / 60)}:${String(minutes % 60).padStart(2, "0")}:${rest}`;
}

// A name must not be able to hide or reverse a part of itself.
export function visible(text) {
  const escape = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, escape);
}

export const nameOf = (uri) => uri.slice(uri.lastIndexOf("/") + 1);

export function nameAndFolder(uri) {
  const folder = uri.startsWith("upload://") ? "uploaded" : uri.slice(0, uri.lastIndexOf("/") + 1);
  // Where a name must be cut short, its end stays: that is where long names differ.
  const letters = [...new Intl.Segmenter().segment(visible(nameOf(uri)))].map((each) => each.segment);
  const name = span("name", span("", letters.slice(0, -12).join("")), span("", letters.slice(-12).join("")));
  return [name, span("folder", visible(folder))];
}
