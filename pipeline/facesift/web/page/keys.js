// The keys that work a list of videos. `more` has a page's own.

import { $ } from "text.js";

export function connectKeys(actions, hasVideo, more) {
  const keys = {
    j: () => actions.move(1),
    k: () => actions.move(-1),
    arrowright: () => actions.move(1),
    arrowleft: () => actions.move(-1),
    r: () => actions.mark("real"),
    f: () => actions.mark("fake"),
    u: actions.unmark,
    z: actions.undo,
    h: actions.toggleHeat,
    "/": () => $("search")?.select(),
    ...more,
  };
  // Or Space would press the button again, and not play the clip.
  addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
  // After a choice with the mouse, keys work the video again.
  let isTyping = false;
  for (const type of ["keyup", "pointerdown"]) addEventListener(type, () => (isTyping = false));
  addEventListener("change", ({ target }) => target.matches("select") && !isTyping && target.blur());
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isUndo = key === "z" && !event.shiftKey;
    if (event.altKey || ((event.ctrlKey || event.metaKey) && !isUndo)) return;
    if (document.querySelector("dialog[open]")) return;
    isTyping = true;
    // A menu would take a letter for the start of one of its choices.
    if (event.target.matches("select") && /^[a-z]$/.test(key)) event.preventDefault();
    if (event.target.matches("input, select, option")) {
      if (key !== "enter" && key !== "escape") return;
      // Firefox would empty the search too.
      if (key === "escape") event.preventDefault();
      document.activeElement.blur();
      return;
    }
    if (key === " " && event.target.matches("button, video, summary")) return;
    if (!Object.hasOwn(keys, key) || (!hasVideo() && !"/z?".includes(key))) return;
    event.preventDefault();
    // A key held down must not change the labels of videos that nobody saw.
    if (event.repeat && "rfz".includes(key)) return;
    keys[key]();
    if (!"/n?".includes(key)) $("heading").scrollIntoView({ block: "nearest" });
  });
}
