// The random sample. Each label is followed by the first video that still needs one.

import { startReviewing } from "reviewing.js";
import { askFor, postAndReload, sayError } from "server.js";
import { $, counted, data, thousands } from "text.js";

async function drawProgress() {
  const fpr = $("fpr").value;
  const { threshold, needed, reals, fakes, gap, disputed, learnedFrom, unjudged } = await askFor("sample/progress", { query: { fpr } });
  if (fpr !== $("fpr").value) return;
  // A colleague has set the threshold, or drawn again.
  if (threshold !== data.thresholdStamp && !$("note").value) return location.reload();
  const more = Math.max(0, needed - reals);
  $("needed").textContent = more ? `${counted(more, "more real video")} needed` : "Enough for a threshold";
  Object.assign($("so-far"), { max: needed, value: reals });
  $("set-threshold").disabled = more > 0 || !data.isAdmin;
  $("for-admins").hidden = more > 0 || data.isAdmin;
  $("progress").textContent = [
    `Counted so far: ${thousands(reals)} real and ${thousands(fakes)} fake.`,
    gap && `Number ${thousands(gap.number)} is next.`,
    !gap && more && !unjudged && "The sample is used up; allow more false alarms, or screen more videos and draw again.",
    learnedFrom && `Left out, because this model learned from them: ${thousands(learnedFrom)}.`,
    unjudged &&
      `Not there to look at, or overruled in the queue: ${thousands(unjudged)}. Until they are labelled here, each may raise the threshold.`,
    disputed && "A disputed video may raise the threshold until it is settled.",
  ]
    .filter(Boolean)
    .join(" ");
  $("to-dispute").hidden = !disputed;
  $("to-dispute").textContent = `Settle number ${disputed?.number}`;
  $("to-dispute").onclick = () => restart(() => disputed);
}

const restart = startReviewing({
  blind: true,
  drawn: "random",
  restartsEachTime: true,
  handsOut: () => true,
  fetchPage: (start) => askFor("sample", { query: { start } }),
  whyNone: () => "No video of the sample is left to label.",
  onWatch: () => drawProgress().catch(sayError),
});
const remembered = `fpr ${data.run}`;
$("fpr").value = localStorage[remembered] ?? $("fpr").value;
restart();
$("fpr").onchange = () => {
  localStorage[remembered] = $("fpr").value;
  drawProgress().catch(sayError);
};
$("set-threshold").onclick = ({ target }) => postAndReload(target, "threshold", { fpr: $("fpr").value });
