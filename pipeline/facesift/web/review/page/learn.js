// While the server learns, this says how far it has come.

import { askFor, keepDoing } from "server.js";
import { $ } from "text.js";

if ($("step")) {
  keepDoing(async () => {
    const { step } = await askFor("learn");
    if (step) $("step").textContent = step;
    else location.reload();
  }, 1000);
}
