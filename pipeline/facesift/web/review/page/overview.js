// A click on the histogram opens the queue at that score.

import { histogram } from "charts.js";
import { $, data, fill } from "text.js";

const openAt = (low) => {
  const highest = +(low + 1 / data.histogram.length).toFixed(3);
  location.href = `./?${new URLSearchParams({ run: data.run, show: "all", highest })}`;
};
$("measure").textContent = "peak score";
fill("histogram", histogram(data.histogram, data.threshold?.by === "peak" ? data.threshold.at : null, null, openAt));
