// What every page does last.

import { ask, postAndReload, signIn } from "server.js";
import { $, data } from "text.js";
import { connectUploads } from "uploads.js";

// Such a button asks the server for one thing, and the page then shows what became of it.
for (const button of document.querySelectorAll("[data-post]")) {
  button.onclick = () => postAndReload(button, button.dataset.post, { run: button.dataset.run ?? data.run });
}
if (data.reviewer) {
  $("sign-out").onclick = async () => {
    await ask("session", { method: "DELETE" });
    sessionStorage.clear();
    location.reload();
  };
  $("run")?.addEventListener("change", ({ target }) => (location.search = `run=${target.value}`));
  connectUploads();
} else {
  signIn().then(() => location.reload());
}
document.body.classList.add("ready");
