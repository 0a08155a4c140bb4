// Moving between the screens, and taking a key from a pairing link.

import { closeCamera } from "./camera.js";
import { $, guarded } from "./dom.js";
import * as teach from "./teach.js";
import * as tryOut from "./try.js";
import * as use from "./use.js";

const SCREENS = { try: tryOut, teach, use };
const RETRY_MILLISECONDS = 2000;
let current, retry;

async function route() {
  if (location.hash.startsWith("#key=")) {
    localStorage.setItem("key", decodeURIComponent(location.hash.slice("#key=".length)));
    history.replaceState(null, "", location.pathname);
  }
  clearTimeout(retry);
  const asked = location.hash.slice(1);
  const name = Object.hasOwn(SCREENS, asked) ? asked : localStorage.getItem("model") ? "use" : "try";
  SCREENS[current]?.leave();
  closeCamera();
  $("key-form").hidden = true;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
    $(link.hash.slice(1)).hidden = link.hash !== `#${name}`;
  }
  if (current) $(`${name}-title`).focus();
  current = name;
  try {
    await SCREENS[name].enter();
  } catch (error) {
    if (error.retryable) retry = setTimeout(guarded(route), RETRY_MILLISECONDS);
    throw error;
  }
}

$("key-form").onsubmit = guarded((event) => {
  event.preventDefault();
  localStorage.setItem("key", $("key").value.trim());
  return route();
});
addEventListener("hashchange", guarded(route));
guarded(route)();
