// Files that are dropped on any page, and the answer for each.

import { verdictOf } from "detail.js";
import { askFor } from "server.js";
import { $, data, make, span, thousands, visible } from "text.js";

const REFUSALS = {
  400: "It is empty, or its upload was cut short.",
  408: "The upload stalled; try again.",
  429: "The server is busy; try again in a minute.",
};
const answers = [];
let uploading = Promise.resolve();
let unanswered = 0; // files that leaving the page would lose

export function connectUploads() {
  for (const button of document.querySelectorAll(".choose-files")) button.onclick = () => $("files").click();
  $("files").onchange = ({ target }) => {
    checkFiles([...target.files]);
    target.value = "";
  };
  $("close-answers").onclick = () => ($("answers").hidden = true);
  // They outlast the reload that brings the page beneath them up to date.
  for (const answer of JSON.parse(sessionStorage.answers ?? "[]")) newRow(answer.name)(answer);
  delete sessionStorage.answers;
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
    const folders = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter((each) => each?.isDirectory);
    checkFiles([...event.dataTransfer.files], folders.map((each) => each.name));
  });
}

// The newest is on top. It gives the function that shows what has become of the file.
function newRow(name) {
  const row = make("li");
  $("answers").hidden = false;
  $("answer-list").prepend(row);
  return ({ state, problem, video }) => {
    const words = video ? answerTo(video) : [span(`answer ${problem ? "bad" : "quiet"}`, state ?? `Not checked. ${visible(problem)}`)];
    row.replaceChildren(span("name", visible(name)), ...words.filter(Boolean));
  };
}

function checkFiles(files, folders = []) {
  const rows = files.toReversed().map((file) => newRow(file.name)).toReversed();
  $("answer-list").scrollTop = 0;
  $("answers").scrollIntoView({ block: "nearest" });
  files.forEach((file, at) => {
    rows[at]({ state: "Waiting… Keep this page open." });
    unanswered += 1;
    uploading = uploading.then(async () => {
      rows[at]({ state: "Checking…" });
      const answer = await upload(file, folders.includes(file.name));
      answers.unshift({ name: file.name, ...answer });
      rows[at](answer);
      unanswered -= 1;
      if (!unanswered && answers.some((each) => each.video)) bringUpToDate();
    });
  });
}

function bringUpToDate() {
  if ($("review")) return dispatchEvent(new Event("checked"));
  sessionStorage.answers = JSON.stringify(answers);
  location.reload();
}

async function upload(file, isFolder) {
  if (isFolder) return { problem: "It is a folder; drop the files in it." };
  if (file.size > data.mostBytes) {
    return { problem: `It is larger than ${thousands(data.mostBytes / 1e6)} MB; choose a smaller copy.` };
  }
  return askFor("check", { body: file, query: { name: file.name }, once: true }).then(
    (video) => ({ video }),
    (error) => ({ problem: REFUSALS[error.status] ?? error.message }),
  );
}

function answerTo(video) {
  const href = `./?${new URLSearchParams({ run: video.run, video: video.id })}`;
  const onclick = ({ target: link }) => void (link.target = unanswered ? "_blank" : "");
  const note = video.score !== null && video.detail && `Note: ${visible(video.detail)}. `;
  return [
    make("div", { className: "answer" }, verdictOf(video), note, video.provenance && visible(video.provenance)),
    video.flagged && span("tag flagged", "flagged"),
    make("a", { href, onclick, className: "button" }, "Open"),
  ];
}
