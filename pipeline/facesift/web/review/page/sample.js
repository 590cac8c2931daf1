// The random sample. Each label is followed by the first video that still needs one.

async function drawProgress() {
  const fpr = $("fpr").value;
  const { needed, reals, fakes, gap, learnedFrom, unseeable } = await askFor("sample/progress", { query: { fpr } });
  if (fpr !== $("fpr").value) return;
  const more = Math.max(0, needed - reals);
  $("needed").textContent = more ? `${counted(more, "more real video")} needed` : "Enough for a threshold";
  Object.assign($("so-far"), { max: needed, value: reals });
  $("set-threshold").disabled = more > 0;
  $("progress").textContent = [
    `Counted so far: ${thousands(reals)} real and ${thousands(fakes)} fake.`,
    gap?.verdict && "No label counts after a video that is disputed.",
    gap && !gap.verdict && `Number ${thousands(gap.number)} is next.`,
    !gap && more && "The sample is used up; allow more false alarms, or screen more videos and draw again.",
    learnedFrom && `Left out, because this model learned from them: ${thousands(learnedFrom)}.`,
    unseeable && `Passed over, because their files are not there to look at: ${thousands(unseeable)}.`,
  ]
    .filter(Boolean)
    .join(" ");
  $("to-dispute").hidden = !gap?.verdict;
  $("to-dispute").textContent = `Settle number ${gap?.number}`;
  $("to-dispute").onclick = () => restart(() => gap);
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
restart();
$("fpr").onchange = drawProgress;
$("set-threshold").onclick = ({ target }) => postAndReload(target, "threshold", { fpr: $("fpr").value });
