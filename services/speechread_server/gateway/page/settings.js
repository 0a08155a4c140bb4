// The carer's settings for this device. They can be changed while the server is away.

import { listModels } from "./api.js";
import { $, guarded, option, write } from "./dom.js";
import { choosePerson, personName } from "./person.js";
import { preferences } from "./preferences.js";
import { hush, languageOf, speak, voices } from "./voice.js";

const controls = [...$("settings").querySelectorAll("[data-preference]")];
const languageNames = new Intl.DisplayNames([document.documentElement.lang], { type: "language" });
let hasTabbed = false;

export const leave = hush;

export async function enter() {
  hasTabbed = false;
  show();
  showPeople([]);
  showPeople((await listModels()).map(({ id }) => id));
}

function showPeople(names) {
  const all = new Set([personName(), ...names].filter(Boolean));
  $("settings-person").replaceChildren(option("", "Nobody"), ...[...all].map((name) => option(name)));
  $("settings-person").value = personName() ?? "";
}

function show() {
  const language = languageOf(preferences.language);
  const codes = new Set([language, ...voices().map((voice) => languageOf(voice.lang))].filter((code) => /^[a-z]{2,3}$/.test(code)));
  const languages = [...codes].map((code) => option(code === language ? preferences.language : code, languageNames.of(code)));
  $("settings-language").replaceChildren(...languages.sort((a, b) => a.text.localeCompare(b.text)));
  const named = ({ name, localService }) => (localService ? name : `${name} (online: sends each phrase to its maker)`);
  const fitting = voices().filter((voice) => languageOf(voice.lang) === language);
  $("settings-voice").replaceChildren(option("", "The device's usual voice"), ...fitting.map((voice) => option(voice.voiceURI, named(voice))));
  for (const control of controls) control[control.type === "checkbox" ? "checked" : "value"] = preferences[control.dataset.preference];
  showPace();
}

const showPace = () => write("settings-pace-name", `${$("settings-pace").value} s`);

for (const control of controls) {
  control.onchange = () => {
    const { type, checked, value, dataset } = control;
    // An empty word goes back to its default.
    preferences[dataset.preference] = type === "checkbox" ? checked : type === "range" ? Number(value) : value.trim() || null;
    if (dataset.preference === "language") preferences.voice = "";
    show();
  };
}
$("settings-pace").oninput = showPace;
$("settings-person").onchange = ({ target }) => choosePerson(target.value);
$("settings-test").onclick = guarded(() => speak(`${preferences.yes}. ${preferences.no}.`));
window.speechSynthesis?.addEventListener?.("voiceschanged", show);

// If the carer walks away from this screen, the patient's key must change no setting. It brings their screen back.
addEventListener("pointerdown", () => (hasTabbed = false));
addEventListener("keydown", (event) => {
  hasTabbed ||= event.key === "Tab";
  if ($("settings").hidden || hasTabbed || ![" ", "Enter"].includes(event.key) || event.target.matches("input:not([type]), #key")) return;
  event.preventDefault();
  location.hash = "use";
});
