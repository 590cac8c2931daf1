// Lists that put one page of their rows in the document at a time.

import { $, make, nameAndFolder, span, thousands, visible } from "text.js";

export const PAGE = 50;

export function pager(element, first, total, goTo) {
  const last = Math.min(first + PAGE, total);
  const step = (text, to) =>
    make("button", { disabled: to < 0 || to >= total, onclick: () => goTo(to) }, text);
  const place = total ? `${thousands(first + 1)} to ${thousands(last)} of ${thousands(total)}` : "No videos";
  const steps = total > PAGE ? [step("Back", first - PAGE), step("More", first + PAGE)] : [];
  element.replaceChildren(span("quiet", place), ...steps);
}

export function matching(uris, places, wanted) {
  const plain = (text) => text.normalize().toLowerCase();
  const part = plain(wanted.trim());
  return part ? places.filter((place) => plain(uris[place]).includes(part)) : places;
}

export function listUnscored({ uri, status, detail, provenance }) {
  if (!uri.length) return;
  const show = (first) => {
    const cause = $("unscored-status").value;
    const ofCause = [...uri.keys()].filter((place) => !cause || status[place] === cause);
    const places = matching(uri, ofCause, $("unscored-search").value);
    const row = (place) =>
      make(
        "li",
        {},
        span("tag damaged", status[place].replace("_", " ")),
        span("file", ...nameAndFolder(uri[place])),
        span("cause", visible([detail[place], provenance[place]].filter(Boolean).join(". "))),
      );
    $("unscored-videos").replaceChildren(...places.slice(first, first + PAGE).map(row));
    pager($("unscored-pager"), first, places.length, show);
  };
  $("unscored-search").oninput = $("unscored-status").oninput = () => show(0);
  show(0);
}
