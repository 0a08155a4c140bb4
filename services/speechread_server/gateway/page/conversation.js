// What the person says on the Use screen: showing and speaking it, offering choices, and taking it back.

import { showAllPhrases, workBoard } from "./board.js";
import { offer } from "./choices.js";
import { correct } from "./corrections.js";
import { $, fitText, write } from "./dom.js";
import { ownSpeech } from "./own-voice.js";
import { preferences } from "./preferences.js";
import { hush, speak } from "./voice.js";

const ECHO_MILLISECONDS = 400;
const KEPT_PHRASES = 30;
const EMPTY = "Your words appear here";

// `on` has person(), say(status), mute(isMuted) and learnt().
let on;
// The latest first. Each has `text` and `shown`.
let said = [];
// What "Wrong" would do now, if anything.
let takeBack = null;
// The attempt that the next phrase tapped on the board is to correct.
let awaitingBoard = null;
let speeches = 0;

export function workConversation(handlers) {
  on = handlers;
  const distinct = () => said.filter((line, index) => said.findIndex(({ shown }) => shown === line.shown) === index);
  workBoard((line) => (awaitingBoard ? choose(awaitingBoard, line) : tell(line)), distinct);
  for (const word of ["yes", "no"]) $(`use-${word}`).onclick = () => tell({ text: preferences[word].toLowerCase(), shown: preferences[word] });
  $("use-again").onclick = () => pronounce(said[0]);
  $("use-wrong").onclick = () => {
    const undo = takeBack;
    hush();
    settle(null);
    undo();
  };
  new ResizeObserver(() => $("use").querySelectorAll("#use-text, #use-status, #choices *, #use-quick *").forEach(fitText)).observe($("use"));
}

// Another person's words must not stay on the screen.
export function forgetConversation() {
  said = [];
  settle(null);
  show(EMPTY, "faint");
}

// Choices that were left behind may be about a phrase that the lesson no longer has.
export function pauseConversation() {
  hush();
  offer();
  awaitingBoard = null;
}

// `attempt` has the `utterance` and its `recording()`. Only the server's verdict lets it be spoken.
export function answer(attempt) {
  const { accepted, text } = attempt.utterance;
  if (accepted) return tell(lineOf(text), () => offerChoices(attempt, text));
  // After a press, the last phrase would pass for the answer. With no press, a twitch must not wipe it.
  if (!preferences.always) {
    settle(null);
    show("Did you mean…", "faint");
  }
  offerChoices(attempt);
}

export const lineOf = (text) => on.person().lines.find((line) => line.text === text) ?? { text, shown: text };

function tell(line, afterwards = () => {}) {
  said = [line, ...said].slice(0, KEPT_PHRASES);
  show(line.shown);
  on.say("");
  settle(() => {
    said.shift();
    show(line.shown, "withdrawn");
    afterwards();
  });
  pronounce(line);
}

function offerChoices(attempt, wrongText) {
  const lines = attempt.utterance.alternatives.filter(({ text }) => text !== wrongText).map(({ text }) => lineOf(text));
  const choices = lines.map((line) => ({ shown: line.shown, pick: () => choose(attempt, line, wrongText) }));
  awaitingBoard = null;
  offer(choices, { shown: "None of these", pick: () => chooseNone(attempt, wrongText) });
  on.say(wrongText ? "Taken back. What did you say?" : "Not sure. Choose, or say it again.");
}

function choose(attempt, line, wrongText) {
  let unlearn;
  tell(line, () => {
    offerChoices(attempt, wrongText);
    unlearn?.();
  });
  // The model may still know a phrase that has been reworded or dropped, and a take of that would teach nothing.
  const { hasGrammar, lines } = on.person();
  if (hasGrammar || lines.some(({ text }) => text === line.text)) unlearn = learn(attempt, { text: line.text });
}

function chooseNone(attempt, wrongText) {
  const unlearn = learn(attempt, { none_of_these: true });
  settle(() => {
    offerChoices(attempt, wrongText);
    unlearn?.();
  });
  on.say("Say it again, or tap a phrase.");
  if (!unlearn) return;
  // A tap on the board may be something new, so it corrects this attempt only when the person says so.
  const toBoard = () => {
    settle(null);
    unlearn();
    showAllPhrases();
    awaitingBoard = attempt;
    offer([], { shown: "Cancel", pick: () => settle(null) });
    show("Tap the phrase that you said", "faint");
  };
  offer([{ shown: "It is on the board", pick: toBoard }]);
}

function learn(attempt, label) {
  const { name, takes } = on.person();
  return takes && preferences.learn ? correct(name, attempt, label, on) : null;
}

function settle(undo) {
  if (awaitingBoard && !undo) show(said[0]?.shown ?? EMPTY, said.length ? "" : "faint");
  [takeBack, awaitingBoard] = [undo, null];
  offer();
  $("use-wrong").disabled = !takeBack;
}

function show(text, style = "") {
  $("use-text").className = style;
  write("use-text", style === "withdrawn" ? `Not: ${text}` : text);
  fitText($("use-text"));
  const earlier = said.slice(style ? 0 : 1).map(({ shown }) => shown);
  write("use-earlier", earlier.length ? `Before: ${earlier.join(" · ")}` : "");
  // After a phrase is taken back, the one before it is not what "again" would be taken to mean.
  $("use-again").disabled = Boolean(style);
}

async function pronounce({ text, shown }) {
  if (!preferences.aloud) return;
  const own = ++speeches;
  on.mute(true);
  await speak(shown, preferences.ownVoice && ownSpeech(on.person(), text)).catch((error) => on.say(error.message));
  setTimeout(() => own === speeches && on.mute(false), ECHO_MILLISECONDS);
}
