// The histogram, where a click opens the queue at that score, and the plots by day.

import { histogram } from "charts.js";
import { $, counted, data, fill, make, percent, span, thousands } from "text.js";

const openAt = (low) => {
  const highest = +(low + 1 / data.histogram.length).toFixed(3);
  location.href = `./?${new URLSearchParams({ run: data.run, show: "all", highest })}`;
};
$("measure").textContent = "peak score";
fill("histogram", histogram(data.histogram, data.threshold?.by === "peak" ? data.threshold.at : null, null, openAt));

const [FEWEST_DAYS, MOST_DAYS] = [14, 60];
const known = JSON.parse($("by-day").dataset.days);
const last = known.at(-1).day;
const length = Math.min(MOST_DAYS, Math.max(FEWEST_DAYS, last - known[0].day + 1));
const days = Array.from({ length }, (_, at) => last - length + 1 + at).map(
  (day) => known.find((each) => each.day === day) ?? { day, videos: 0, suspicious: 0 },
);
const dateOf = ({ day }) => new Date(day * 86400e3).toISOString().slice(0, 10);

function plot(id, valueOf, worded) {
  const highest = Math.max(...days.map(valueOf));
  const bars = days.map((day) => {
    const title = `${dateOf(day)}: ${thousands(day.suspicious)} suspicious of ${counted(day.videos, "video")}`;
    return make("i", { title, role: "img", ariaLabel: title, style: { height: percent(valueOf(day) / (highest || 1)) } });
  });
  fill(id, span("scale", `highest ${worded(highest)}`), bars);
  $(id).after(make("div", { className: "axis" }, span("", dateOf(days[0])), span("", dateOf(days.at(-1)))));
}

plot("volume", (day) => day.videos, thousands);
plot("share", (day) => day.suspicious / (day.videos || 1), (share) => `${(100 * share).toFixed(1)}%`);
