// The ranked queue. Its filters and its video are in the address, so a link or a reload keeps them.

import { startReviewing } from "reviewing.js";
import { askFor, sayError } from "server.js";
import { $, data } from "text.js";

const address = new URLSearchParams(location.search);
const filters = () => Object.fromEntries(["search", "show", "by"].map((name) => [name, $(name).value]));
let highest = address.get("highest");
for (const name of Object.keys(filters())) $(name).value = address.get(name) ?? $(name).value;
$("show").value ||= "todo";
$("by").value ||= "peak";

const restart = startReviewing({
  blind: false,
  drawn: "rank",
  handsOut: () => $("show").value === "todo",
  async fetchPage(start) {
    const page = await askFor("queue", { query: { ...Object.fromEntries(address), ...filters(), highest, ...start } });
    $("range").hidden = highest === null;
    $("range").textContent = `${highest} and below ✕`;
    return { ...page, by: $("by").value };
  },
  whyNone() {
    if ($("search").value) return "No video matches.";
    if ($("show").value !== "todo") return "There is no such video.";
    return "All done: every video is labelled, or open on someone else's screen.";
  },
  onShow(video) {
    const kept = { run: data.run, ...filters(), highest, video: video?.id };
    history.replaceState(null, "", `?${new URLSearchParams(Object.entries(kept).filter(([, value]) => value))}`);
  },
});

let [typing, showBeforeSearch] = [null, null];
$("search").oninput = () => {
  // Whoever looks for a video by name wants it even if it is labelled.
  if ($("search").value && $("show").value === "todo") [showBeforeSearch, $("show").value] = ["todo", "all"];
  if (!$("search").value && showBeforeSearch) [showBeforeSearch, $("show").value] = [null, showBeforeSearch];
  clearTimeout(typing);
  typing = setTimeout($("search").onchange, 200);
};
$("search").onchange = () => {
  clearTimeout(typing);
  if (typing) restart();
  typing = null;
};
$("show").onchange = $("by").onchange = ({ target }) => {
  if (target === $("show")) showBeforeSearch = null;
  restart();
};
$("range").onclick = () => {
  highest = null;
  restart();
};
restart(() => address.has("video") && askFor(`videos/${encodeURIComponent(address.get("video"))}`).catch(sayError));
