// Who has said what of the chosen video, and who else has it open.

import { data, fill, make, span, visible } from "text.js";

export function drawHistory(video, history, actions) {
  const standing = history.filter((entry) => entry.stands);
  const sides = standing.map((entry) => `${entry.reviewer} says ${entry.label}`).join("; ");
  const colleagues = standing.filter((entry) => entry.reviewer !== data.reviewer);
  const settle = (label) =>
    make("button", { className: `settle ${label}`, onclick: () => actions.settle(label) }, `Settle as ${label}`);
  fill(
    "notices",
    video?.label === "disputed" &&
      make(
        "p",
        { className: "warning dispute" },
        span("", `Disputed: ${visible(sides)}. It counts for neither side.`),
        settle("real"),
        settle("fake"),
      ),
    colleagues.length > 0 && video?.label !== "disputed" && make("p", { className: "notice" }, `${visible(sides)}.`),
    video?.others.length > 0 && make("p", { className: "notice" }, `Also open: ${visible(video.others.join(", "))}.`),
  );
  fill("history", history.toReversed().map((entry) => historyRow(entry, actions)));
}

function historyRow(entry, actions) {
  const deed = { label: "marked it", settle: "settled it as", unmark: "took their label off", note: "noted:" };
  const when = new Date(entry.committed_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const canUndo = entry.reviewer === data.reviewer && !entry.undone;
  return make(
    "li",
    { className: entry.undone ? "undone" : "" },
    span(
      "deed",
      make("b", {}, visible(entry.reviewer)),
      ` ${deed[entry.action]} `,
      entry.label && span(`tag ${entry.stands ? entry.label : ""}`, entry.label),
      entry.note && make("bdi", {}, visible(entry.note)),
    ),
    make("time", { dateTime: entry.committed_at, className: "quiet" }, entry.undone ? `undone · ${when}` : when),
    canUndo && make("button", { className: "link", onclick: () => actions.undoEntry(entry.id) }, "Undo"),
  );
}
