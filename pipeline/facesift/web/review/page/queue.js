// The ranked queue. Its filters and its video are in the address, so a link, a reload and Back keep them.

import { startReviewing } from "reviewing.js";
import { askFor } from "server.js";
import { $, counted, data } from "text.js";

const filters = () => Object.fromEntries(["search", "show", "by"].map((name) => [name, $(name).value]));
let address, highest;
let isArriving = true; // the next video takes the place of this address, and is no step of its own

function goToAddress() {
  [address, isArriving] = [new URLSearchParams(location.search), true];
  highest = address.get("highest");
  for (const name of Object.keys(filters())) $(name).value = address.get(name) ?? "";
  $("show").value ||= "todo";
  $("by").value ||= "peak";
  const findVideo = () => askFor(`videos/${encodeURIComponent(address.get("video"))}`);
  restart(address.has("video") ? findVideo : undefined, history.state?.starts);
}

const restart = startReviewing({
  blind: false,
  drawn: "rank",
  handsOut: () => $("show").value === "todo",
  async fetchPage(start) {
    const page = await askFor("queue", { query: { ...Object.fromEntries(address), ...filters(), highest, ...start } });
    $("range").hidden = highest === null;
    $("range").textContent = `${highest} and below ✕`;
    $("hidden-matches").hidden = !page.hidden;
    $("hidden-matches").textContent = `${counted(page.hidden, "more video")} in other lists. Show all.`;
    return { ...page, by: $("by").value };
  },
  whyNone() {
    if ($("search").value) return "No video of this list matches.";
    if ($("show").value !== "todo") return "There is no such video.";
    return "All done: every video is labelled, or open on someone else's screen.";
  },
  onShow(video, starts) {
    const kept = { run: data.run, ...filters(), highest, video: video?.id ?? (isArriving && address.get("video")) };
    const search = `?${new URLSearchParams(Object.entries(kept).filter(([, value]) => value))}`;
    const isTyping = document.activeElement === $("search") && new URLSearchParams(location.search).has("search");
    history[isArriving || isTyping || search === location.search ? "replaceState" : "pushState"]({ starts }, "", search);
    isArriving = false;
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
$("hidden-matches").onclick = () => {
  [$("show").value, highest] = ["all", null];
  restart();
};
addEventListener("popstate", goToAddress);
goToAddress();
