// The Use screen: large text, choices when unsure, speaking aloud, and learning from corrections.

import { followTraining, form, offerModels, request } from "./api.js";
import { openCamera } from "./camera.js";
import { $, button, complain, element, guarded } from "./dom.js";
import { Listener } from "./listener.js";
import { workAsTalkButton } from "./talk-button.js";

const SURE = 0.75;
const NOISE = 0.01;
const CHOICES = 3;
const ECHO_SECONDS = 0.4;
const MARGIN_SECONDS = 0.6;
let chosenModel, lesson, listener, last, wakeLock, stream;
let unmuting;
let learning = Promise.resolve();

export async function enter() {
  chosenModel = await offerModels($("use-model"), localStorage.getItem("model"));
  show("Your words will appear here.", true);
  $("talk").focus();
  keepAwake();
  await prepare();
}

export function leave() {
  listener?.stop();
  wakeLock?.release();
  window.speechSynthesis?.cancel();
}

const say = (text) => ($("use-status").textContent = text);
const typed = (text) => lesson?.script.find((line) => line.text === text)?.shown ?? text;
const camera = async () => (stream = await openCamera($("use-video"), chosenModel().modalities));

async function keepAwake() {
  if (!$("use").hidden && !document.hidden) wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
}

async function prepare() {
  listener?.stop();
  forget();
  // A key that only recognises may not list lessons, and then makes no corrections.
  lesson = await request("GET", ["lessons"], null, { quiet: true }).then((all) => all.find(({ name }) => name === chosenModel().id), () => null);
  $("use-meant").replaceChildren(...(lesson?.script ?? []).map((line) => element("option", { value: line.text }, line.shown)));
  $("use-learning").hidden = !lesson;
  $("use-back").hidden = !lesson || !chosenModel().can_roll_back;
  $("use-video").parentElement.hidden = !chosenModel().modalities.includes("visual");
  if ($("use").hidden) return;
  await camera();
  if ($("use-always").checked && !listener) listen();
}

function show(text, tentative = false) {
  // A screen reader would stumble over every partial.
  $("use-text").ariaLive = tentative ? "off" : "polite";
  $("use-text").classList.toggle("tentative", tentative);
  $("use-text").textContent = text;
}

function forget() {
  last = null;
  $("use-choices").replaceChildren();
  $("use-correct").hidden = true;
}

function announce(text) {
  show(typed(text));
  if (!$("use-aloud").checked) return;
  // The microphone is muted meanwhile, or the page would hear its own voice and repeat itself for ever.
  const mute = (muted) => stream?.getAudioTracks().forEach((track) => (track.enabled = !muted));
  const unmuteIn = (seconds) => {
    clearTimeout(unmuting);
    unmuting = setTimeout(() => mute(false), 1000 * seconds);
  };
  const speech = new SpeechSynthesisUtterance(typed(text));
  // A voice that is not the device's own would send the phrase to its maker.
  const voices = speechSynthesis.getVoices().filter((voice) => voice.localService);
  speech.voice = voices.find((voice) => voice.default) ?? voices.find((voice) => voice.lang.startsWith(navigator.language.slice(0, 2))) ?? null;
  speech.onend = speech.onerror = () => unmuteIn(ECHO_SECONDS);
  mute(true);
  // Some browsers never report the end.
  unmuteIn(3 + text.length / 5);
  speechSynthesis.speak(speech);
}

function onFinal(utterance, recording) {
  // A cough or a bystander must neither end the listening nor wipe a phrase that is being read.
  const asked = listener.finishing || !$("use-always").checked;
  if (!utterance.accepted && !listener.finishing && (!utterance.text || (!asked && utterance.confidence < NOISE))) {
    return say("That was not one of your phrases.");
  }
  if (!$("use-always").checked && !isHeld()) listener.stop();
  forget();
  if (utterance.accepted && (utterance.confidence >= SURE || utterance.alternatives.length < 2)) {
    announce(utterance.text);
    say("");
  } else {
    const choices = utterance.alternatives.slice(0, CHOICES);
    show(choices.length ? "Did you mean…" : "Not understood", true);
    say(choices.length ? "Not sure. Choose what you said, or say it again." : "That was not one of your phrases. Try again.");
    $("use-choices").append(...choices.map(({ text }) => button(typed(text), () => correct(text), { dir: "auto" })));
  }
  last = { utterance, recording };
  $("use-correct").hidden = !lesson || Boolean(lesson.grammar);
  $("use-meant").value = utterance.text;
}

async function correct(text) {
  const [{ utterance, recording }, taught] = [last, lesson];
  forget();
  announce(text);
  say("");
  $("talk").focus();
  if (!taught || !$("use-learn").checked) return;
  const excerpt = { text, start: Math.max(utterance.start - MARGIN_SECONDS, 0), end: utterance.end + MARGIN_SECONDS };
  const { problems } = await request("POST", ["lessons", taught.name, "takes"], form(recording, excerpt));
  if (problems.length) return say(`${problems.join(" ")} Nothing was learnt from that recording. You can keep or delete it under Teach.`);
  say("Saved as a new example. Learning from it…");
  // One after another, so that the latest model is the one with every correction.
  learning = learning.catch(() => {}).then(async () => followTraining((await request("POST", ["lessons", taught.name, "trainings"])).id));
  await learning;
  $("use-back").hidden = false;
  say("Learnt from your correction.");
}

function listen() {
  const setButton = (on) => Object.assign($("talk"), { ariaPressed: String(on), textContent: on ? "Listening… press to stop" : "Press to talk" });
  let answered = false;
  setButton(true);
  listener = new Listener(camera, { model: chosenModel().id }, {
    partial(text) {
      // In a restless room, a guess must not wipe the last phrase while someone is reading it.
      if ($("use-always").checked) say(text && `${text}…`);
      else show(text, true);
    },
    final(utterance, recording) {
      answered = true;
      onFinal(utterance, recording);
    },
    connected: (is, why) => say(is ? "" : `${why} Reconnecting…`),
    stopped(error) {
      if (listener.finishing && !answered) say("Nothing was understood. Try again.");
      listener = null;
      setButton(false);
      if (error) complain(error);
    },
  });
}

const isHeld = workAsTalkButton($("talk"), { toggle: guarded(() => (listener ? listener.finish() : listen())), release: () => listener?.finish() });
document.addEventListener("visibilitychange", keepAwake);
for (const id of ["use-aloud", "use-always", "use-learn"]) {
  $(id).checked = JSON.parse(localStorage.getItem(id)) ?? $(id).checked;
  $(id).addEventListener("change", () => localStorage.setItem(id, $(id).checked));
}
$("use-always").onchange = guarded(prepare);
$("use-model").onchange = guarded(() => {
  localStorage.setItem("model", $("use-model").value);
  return prepare();
});
$("use-fix").onclick = guarded(() => $("use-meant").value && correct($("use-meant").value));
$("use-back").onclick = guarded(async () => {
  await request("POST", ["models", chosenModel().id, "rollback"]);
  await prepare();
  $("use-back").hidden = false;
  say("The previous version is in use.");
});
