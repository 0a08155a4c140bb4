// Moving between the screens, and taking a key from a pairing link or from its form.

import { client, needsKey, useKey } from "./api.js";
import { closeCamera } from "./camera.js";
import { $, guarded, write } from "./dom.js";
import { personName } from "./person.js";
import * as settings from "./settings.js";
import * as teach from "./teach.js";
import * as tryOut from "./try.js";
import * as use from "./use.js";

const SCREENS = { use, teach, try: tryOut, settings };
const RETRY_MILLISECONDS = 2000;
let current, retry;

async function route() {
  if (location.hash.startsWith("#key=")) {
    useKey(decodeURIComponent(location.hash.slice("#key=".length)));
    history.replaceState(null, "", "#use");
  }
  const asked = location.hash.slice(1);
  const name = Object.hasOwn(SCREENS, asked) ? asked : personName() ? "use" : "try";
  SCREENS[current]?.leave();
  closeCamera();
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    $(link.hash.slice(1)).hidden = link.hash !== `#${name}`;
  }
  if (current) $(`${name}-title`).focus();
  document.body.dataset.screen = current = name;
  await enter();
}

async function enter() {
  const name = current;
  clearTimeout(retry);
  $("key-form").hidden = true;
  // Until the server has answered, a screen that needs it has nothing to act on.
  const controls = $(name).querySelector(".needs-server") ?? {};
  controls.hidden = true;
  try {
    await SCREENS[name].enter();
    controls.hidden = false;
  } catch (error) {
    if (name !== current) return;
    if (error.retryable) retry = setTimeout(guarded(enter), RETRY_MILLISECONDS);
    throw error;
  }
}

addEventListener("complaint", ({ detail: error }) => {
  if (!needsKey(error)) return;
  $("key-form").hidden = false;
  if (error.code === "unauthorized") write("alert", client.key ? "That key is not right for this server." : "");
});
$("key-form").onsubmit = guarded((event) => {
  event.preventDefault();
  useKey($("key").value.trim());
  return enter();
});
// A dropped file would otherwise take the page's place.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
addEventListener("hashchange", guarded(route));
guarded(route)();
