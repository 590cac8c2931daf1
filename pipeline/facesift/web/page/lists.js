// The list of videos beside the chosen one. `value` is null where the score is hidden or missing.

import { $, copies, counted, make, nameAndFolder, percent, span, thousands, verdictTag, visible } from "text.js";

export function videoRow({ video, number, value, label, chosen, onclick }) {
  const meter = value !== null && make("i", { style: { width: percent(value) } });
  const isBlind = value === null && video.score !== null;
  const tags = span(
    "tags",
    video.others?.length > 0 && span("tag held", `${visible(video.others.join(", "))} is here`),
    meter && video.verdict !== "no_sign" && verdictTag(video.verdict),
    !isBlind && video.flagged && span("tag flagged", "flagged"),
    video.matchesFake && span("tag suspicious", "matches a fake"),
    video.edits > 0 && span("tag", `and ${counted(video.edits, "edit")}`),
    !isBlind && video.provenance && span("tag provenance", "provenance"),
    video.copies > 1 && span("tag", copies(video)),
    video.partial && span("tag damaged", "damaged"),
    label && span(`tag ${label}`, label),
  );
  return make(
    "li",
    { onclick, ariaCurrent: String(chosen) },
    number && span("rank", thousands(number)),
    span("file", ...nameAndFolder(video.uri), tags),
    meter && span("value", value.toFixed(3), span("meter", meter)),
    video.score === null && span("tag damaged", video.status.replace("_", " ")),
  );
}

// Not scrollIntoView, which would move the whole page too.
export function drawRows(rows, chosen) {
  const list = $("videos");
  list.replaceChildren(...rows);
  if (!chosen) return;
  const lowest = chosen.offsetTop + 2 * chosen.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(Math.max(list.scrollTop, lowest), chosen.offsetTop);
}
