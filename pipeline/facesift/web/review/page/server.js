// Asking the server. A request outwaits a restart, and a new token.

import { $, data, fill, span, visible } from "text.js";

export const pause = (ms) => new Promise((resume) => setTimeout(resume, ms));
export const newId = () => [...crypto.getRandomValues(new Uint8Array(16))].map((byte) => (256 + byte).toString(16).slice(1)).join("");
export const tab = (sessionStorage.tab ??= newId());
const AWAY = "The server does not answer.";
const troubles = new Map(); // by request
let signingIn = null;

function send(path, { method, query, json, body }) {
  const given = Object.entries({ run: data.run, ...query }).filter(([, value]) => value != null);
  return fetch(`review/${path}?${new URLSearchParams(given)}`, {
    method: method ?? (json || body ? "POST" : "GET"),
    headers: { "X-Facesift": "1", ...(json && { "Content-Type": "application/json" }) },
    body: json ? JSON.stringify(json) : body,
  });
}

// A proxy's answer is not JSON.
const reasonOf = async (answer) => (await answer?.json().catch(() => null))?.detail ?? AWAY;

// Gives the answer's headers and body. `once` is for a request that is not safe to repeat.
export async function ask(path, options = {}) {
  try {
    for (;;) {
      const answer = await send(path, options).catch(() => null);
      const blob = answer?.ok && (await answer.blob().catch(() => null));
      if (blob) return { headers: answer.headers, blob };
      if (answer?.status === 401) {
        await signIn();
        continue;
      }
      const reason = await reasonOf(answer);
      const mayPass = !answer || answer.ok || answer.status > 500;
      if (options.once || !mayPass) throw Object.assign(new Error(reason), { status: answer?.status });
      troubles.set(options, `${options.isSaving ? "Not saved yet. " : ""}${reason} Trying again…`);
      drawTrouble();
      await pause(1000);
    }
  } finally {
    troubles.delete(options);
    drawTrouble();
  }
}

export const askFor = async (path, options) => JSON.parse(await (await ask(path, options)).blob.text());

function drawTrouble() {
  const [longest = ""] = [...troubles.values()].sort((one, other) => other.length - one.length);
  if ($("trouble").textContent !== longest) $("trouble").textContent = longest;
}

export function say(text, isBad = false) {
  const words = span(isBad ? "bad" : "", visible(text));
  fill("said", words);
  setTimeout(() => words.remove(), isBad ? 12000 : 4000);
}

export const sayError = (error) => say(error.message, true);

export async function keepDoing(work, everyMs) {
  for (;;) {
    await pause(everyMs);
    await work().catch(sayError);
  }
}

export async function postAndReload(button, path, query) {
  button.disabled = true;
  try {
    await ask(path, { method: "POST", query });
    location.reload();
  } catch (error) {
    sayError(error);
    button.disabled = false;
  }
}

export function signIn() {
  signingIn ??= new Promise((resolve) => {
    const dialog = $("sign-in");
    dialog.showModal();
    const back = location.pathname.split("/").at(-1) + location.search;
    if ($("sso")) $("sso").search = new URLSearchParams({ back });
    dialog.onclose = () => signingIn && dialog.showModal();
    dialog.onsubmit = async (event) => {
      event.preventDefault();
      const json = { name: $("name").value, token: $("token").value };
      const answer = await send("session", { json }).catch(() => null);
      $("refusal").hidden = Boolean(answer?.ok);
      if (!answer?.ok) return fill("refusal", await reasonOf(answer));
      signingIn = null;
      $("token").value = "";
      dialog.close();
      resolve();
    };
  });
  return signingIn;
}
