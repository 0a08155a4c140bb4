// The Use screen, which is the patient's. Its board works from what the device remembers, whatever the server does.

import { listModels, needsKey, TROUBLES } from "./api.js";
import { showBoard } from "./board.js";
import { answer, forgetConversation, lineOf, pauseConversation, workConversation } from "./conversation.js";
import { $, ask, fitText, write } from "./dom.js";
import { Hearing } from "./hearing.js";
import { loadOwnVoice } from "./own-voice.js";
import { choosePerson, personName, readPerson, rememberedPerson } from "./person.js";
import { preferences } from "./preferences.js";
import { Scanner } from "./scanning.js";
import { workSwitch } from "./switch.js";
import { isVoiceLocked, unlockVoice } from "./voice.js";

// A carer may change the lesson or train it on another device.
const REFRESH_MILLISECONDS = 3000;
const BOARD_WORKS = "The board still works.";
const screen = $("use");
const scanner = new Scanner(screen, () => hearing?.isListening && !preferences.always && $("talk"));
let person, hearing, timer, wakeLock, keptForOffline;
let refreshes = 0;
// Since the last press.
let [wasHeard, wasAnswered] = [false, false];
// The first of these that is not empty is the status.
const notes = { server: "", session: "", passing: "" };

export function enter() {
  if (person?.name !== personName()) forgetConversation();
  Object.assign(notes, { server: "", session: "", passing: "" });
  for (const word of ["yes", "no"]) {
    write(`use-${word}`, preferences[word]);
    fitText($(`use-${word}`));
  }
  takeUp(rememberedPerson());
  if (preferences.scanning) scanner.start(preferences.scanSeconds);
  $("talk").focus();
  keepAwake();
  refresh();
}

export function leave() {
  refreshes++;
  clearTimeout(timer);
  scanner.stop();
  hearing?.close();
  hearing = null;
  wakeLock?.release();
  wakeLock = null;
  pauseConversation();
}

function note(kind, text) {
  notes[kind] = text;
  const isMute = preferences.aloud && preferences.always && isVoiceLocked();
  write("use-status", notes.server || notes.session || notes.passing || (isMute ? "Tap the screen once, so that it may speak aloud." : ""));
  fitText($("use-status"));
}

const say = (text) => note("passing", text);

async function keepAwake() {
  if (screen.hidden || document.hidden || wakeLock?.released === false) return;
  wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
  if (screen.hidden) wakeLock?.release();
}

async function refresh() {
  if (screen.hidden) return;
  const own = ++refreshes;
  clearTimeout(timer);
  try {
    if (!personName()) await adoptDefault();
    const read = personName() ? await readPerson() : person;
    if (own !== refreshes) return;
    takeUp(read);
    note("server", read.model ? "" : read.name ? `“${read.name}” has no trained model. ${BOARD_WORKS}` : "Nobody is chosen yet.");
  } catch (error) {
    if (own !== refreshes) return;
    note("server", `${needsKey(error) ? "This device needs a key: open Settings." : error.message} ${BOARD_WORKS}`);
  }
  timer = setTimeout(refresh, REFRESH_MILLISECONDS);
}

// A default that someone has chosen for the server will do for a new device, which then keeps it.
async function adoptDefault() {
  const chosen = (await listModels()).find((model) => model.default && model.owned_by === "user");
  if (chosen && !personName()) choosePerson(chosen.id);
}

function takeUp(read) {
  person = read;
  write("use-person", person.name ?? "");
  showBoard(person.lines);
  if (preferences.ownVoice) loadOwnVoice(person).catch(() => {});
  if (hearing && String(hearing.model.modalities) !== String(person.model?.modalities)) {
    hearing.close();
    hearing = null;
  }
  if (hearing) return hearing.takeUp(person.model);
  if (person.model) startHearing();
  showTalkButton();
}

function startHearing() {
  hearing = new Hearing(person.name, person.model, {
    partial(text) {
      wasHeard ||= Boolean(text);
      // A guess is not for onlookers to act on, so it stays small.
      if (text) say(`${lineOf(text).shown}…`);
    },
    final: onFinal,
    state: (state) => note("session", TROUBLES[state] ? `${TROUBLES[state]} ${BOARD_WORKS}` : ""),
    change: showTalkButton,
    stopped(error, wasFinishing) {
      if (error) note("session", `${error.message} ${BOARD_WORKS}`);
      else if (wasFinishing && !wasAnswered) say("Nothing was understood. Try again.");
    },
  });
  if (preferences.always) hearing.listen();
  else hearing.watch();
  keptForOffline ??= keepForOffline();
}

function showTalkButton() {
  const { isListening = false, isFinishing } = hearing ?? {};
  $("talk").ariaPressed = String(isListening);
  $("talk").ariaDisabled = String(Boolean(person.name) && !hearing);
  write("talk", !person.name ? "Choose who is speaking" : isFinishing ? "Reading…" : isListening ? "Listening… press to stop" : "Press to talk");
}

function onFinal(utterance, recording) {
  // A cough or a twitch must neither end the listening nor wipe the choices that are being read.
  if (!utterance.text) return say("That was not one of your phrases.");
  wasHeard = wasAnswered = true;
  if (!preferences.always && !isHeld()) hearing.watch();
  answer({ utterance, recording });
}

function talk() {
  if (!person.name) return askWho();
  if (hearing?.isListening) return hearing.finish();
  wasHeard = wasAnswered = false;
  notes.session = "";
  say("");
  hearing?.listen();
}

async function askWho() {
  const models = await listModels().catch(() => null);
  const names = models?.filter((model) => model.owned_by === "user").map(({ id }) => id);
  if (!names?.length) return void (location.hash = models ? "teach" : "settings");
  choosePerson(await ask("Who uses this device?", names));
  await refresh();
}

// Lets the page open again while the server is away. Browsers allow that only with a certificate that they trust.
async function keepForOffline() {
  try {
    await navigator.serviceWorker.register("page/offline.js", { scope: "./" });
    const files = performance.getEntriesByType("resource").map(({ name }) => name).filter((url) => /\.(js|css)$/.test(url) && !url.includes("/v1/"));
    await (await caches.open("speechread")).addAll(["./", ...new Set(files)]);
  } catch {
    // The page that is open goes on working without it.
  }
}

workConversation({ person: () => person, say, mute: (isMuted) => hearing?.mute(isMuted), learnt: refresh });
const isHeld = workSwitch(screen, $("talk"), {
  press: (byKey) => (byKey && scanner.isRunning ? scanner.press() : talk()),
  // Someone who is only slow to let go has not spoken yet, and must not be cut off.
  release: () => wasHeard && !scanner.isRunning && !hearing?.isFinishing && !preferences.always && hearing?.finish(),
  takesEveryTap: () => scanner.isRunning && preferences.tapAnywhere,
});
$("choices").addEventListener("offered", () => scanner.isRunning && !preferences.always && scanner.enter($("choices")));
document.addEventListener("visibilitychange", keepAwake);
// Safari grants speech and the wake lock only inside a tap or a key press. WebKit sends no click from a button whose
// text changes while it is pressed, as the talk button's does.
for (const type of ["pointerup", "touchend", "click", "keydown"]) {
  const unlock = ({ isTrusted }) => {
    if (!isTrusted || screen.hidden) return;
    unlockVoice();
    keepAwake();
    say(notes.passing);
  };
  addEventListener(type, unlock, { capture: true });
}
