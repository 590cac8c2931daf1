// Files that are dropped on any page, and the answer for each.

import { notChecked } from "detail.js";
import { askFor } from "server.js";
import { $, clock, data, make, span, thousands, visible } from "text.js";

let uploading = Promise.resolve();
let unanswered = 0; // files that leaving the page would lose

export function connectUploads() {
  for (const button of document.querySelectorAll(".choose-files")) button.onclick = () => $("files").click();
  $("files").onchange = ({ target }) => {
    checkFiles([...target.files]);
    target.value = "";
  };
  $("close-answers").onclick = () => ($("answers").hidden = true);
  addEventListener("beforeunload", (event) => unanswered && event.preventDefault());
  // Chromium offers a face that is dragged within the page as a file.
  addEventListener("dragstart", (event) => event.target.matches?.("img") && event.preventDefault());
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    $("drop").hidden = false;
  });
  $("drop").ondragleave = $("drop").onclick = () => ($("drop").hidden = true);
  addEventListener("drop", (event) => {
    $("drop").hidden = true;
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    checkFiles([...event.dataTransfer.files]);
  });
}

function checkFiles(files) {
  $("answers").hidden = false;
  $("answers").scrollIntoView({ block: "nearest" });
  for (const file of files) {
    const row = make("li");
    const show = (...parts) => row.replaceChildren(span("name", visible(file.name)), ...parts.filter(Boolean));
    show(span("answer quiet", "Waiting… Keep this page open."));
    unanswered += 1;
    $("answer-list").append(row);
    uploading = uploading.then(async () => {
      show(span("answer quiet", "Checking…"));
      try {
        show(...answerTo(await upload(file)));
      } catch (error) {
        show(span("answer bad", `Not checked. ${visible(error.message)}`));
      }
      unanswered -= 1;
    });
  }
}

function upload(file) {
  if (file.size > data.mostBytes) {
    throw new Error(`It is larger than ${thousands(data.mostBytes / 1e6)} MB; choose a smaller copy.`);
  }
  return askFor("check", { body: file, query: { name: file.name }, once: true });
}

function answerTo(video) {
  const when = video.duration_s && `Most suspicious from ${clock(video.peak_start_s)} to ${clock(video.peak_end_s)}.`;
  const note = video.detail && ` Note: ${visible(video.detail)}.`;
  const words =
    video.score === null
      ? [visible(notChecked(video))]
      : [make("b", {}, `Scores ${video.score.toFixed(2)}`), video.standing ? `, ${video.standing}. ` : ". ", when, note];
  const href = `./?${new URLSearchParams({ run: video.run, video: video.id })}`;
  const onclick = ({ target: link }) => void (link.target = unanswered ? "_blank" : "");
  return [
    span("answer", ...words, video.provenance && ` ${visible(video.provenance)}`),
    video.flagged && span("tag flagged", "flagged"),
    make("a", { href, onclick, className: "button" }, "Open"),
  ];
}
