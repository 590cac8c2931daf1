// Other edits of the chosen video's footage. No label passes from one to another.

import { $, clock, counted, data, fill, make, nameOf, span, verdictTag, visible } from "text.js";

const FACES = { same: "The face is the same.", differs: "The surroundings match, but the face differs: one may be a forgery of the other." };

export function drawEdits(found) {
  const edits = found?.edits ?? [];
  fill(
    "edits",
    found?.problem && make("p", { className: "quiet" }, visible(found.problem)),
    edits.length > 0 && [make("h2", {}, `The same footage: ${counted(edits.length, "other video")}`), make("ul", { className: "rows" }, ...edits.map(editRow))],
  );
  if (edits.some((edit) => edit.face === "differs")) {
    const onclick = () => $("edits").scrollIntoView();
    const link = make("button", { className: "link", onclick }, "See them side by side");
    $("verdict").append(make("p", { className: "notice" }, "Another video has this footage with another face. ", link));
  }
}

function editRow(edit) {
  const href = `./?${new URLSearchParams({ run: data.run, video: edit.result_id })}`;
  const [own, theirs] = [[edit.query_start_s, edit.query_end_s], [edit.start_s, edit.end_s]].map((times) => times.map(clock).join(" to "));
  const captions = edit.times && [`This video, ${clock(edit.times[0])}`, `That one, ${clock(edit.times[1])}`, "The difference"];
  const figure = (src, at) => make("figure", {}, make("img", { src, alt: "" }), make("figcaption", {}, captions[at]));
  return make(
    "li",
    {},
    make("a", { href, title: visible(edit.uri) }, make("bdi", {}, visible(nameOf(edit.uri)))),
    verdictTag(edit.verdict),
    edit.label && span(`tag ${edit.label}`, `labelled ${edit.label}`),
    span("shared quiet", `Its ${theirs} is this one's ${own}${edit.mirrored ? ", mirrored" : ""}. `, FACES[edit.face] ?? "The faces were not compared."),
    edit.face === "differs" && make("div", { className: "pair" }, ...edit.images.map(figure)),
  );
}
