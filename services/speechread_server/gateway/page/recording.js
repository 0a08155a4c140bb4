// Teach, step 2: guided recording.

import { persistently, request } from "./api.js";
import { openCamera } from "./camera.js";
import { $, counted, guarded, option, pause, write } from "./dom.js";
import { isLeftOut, labelOf, lesson, MODEL_NOTES, NONE_OF_THESE, rereadLesson } from "./lesson.js";
import { canBeKept, deleteTake, keepTake, showTakes, stopWatching } from "./takes.js";
import { record } from "../speechread.js";

// A moment of rest at each end teaches the model what a pause looks like.
const REST_SECONDS = 0.4;
const LONGEST_PHRASE_SECONDS = 20;
const LONGEST_TALK_SECONDS = 110;
const OTHER_SPEECH = { text: "", shown: "Anything that is not one of the phrases" };
// `chosenText` overrides the order. `toppingUp` holds the texts that still want a new take.
let stopRecording, lastTake, chosenText, toppingUp;
let justTalk = false;
let busy = false;
let visits = 0;

export async function showRecording(firstText = null) {
  [lastTake, chosenText, toppingUp, justTalk] = [null, firstText, [], false];
  say("");
  render();
  await camera();
}

export function abandonRecording() {
  visits++;
  stopRecording?.();
  stopWatching();
}

const camera = () => openCamera($("record-video"), lesson.voice ? ["audio", "visual"] : ["visual"]);
const say = (text) => write("record-status", text);

// Round by round, so that a phrase's takes differ as they will in use.
function nextLine() {
  const fewest = lesson.script.toSorted((a, b) => a.recorded - a.wanted - (b.recorded - b.wanted))[0];
  return [...lesson.script, OTHER_SPEECH].find((line) => line.text === (chosenText ?? toppingUp[0])) ?? fewest;
}

function hint(isComplete) {
  if (justTalk) return "Press Record and say your phrases in English, in any order, each several times, with a pause after each.";
  if (nextLine() === OTHER_SPEECH) return "Press Record, say something else, then press Stop. That shows it what to refuse.";
  if (toppingUp.length) return `Topping up: ${counted(toppingUp.length, "phrase")} to go.`;
  if (!isComplete) return `Press Record, ${lesson.voice ? "say" : "mouth"} the phrase, then press Stop.`;
  return lesson.model_state === "current" ? "The model has learnt every take. More make it better still." : "That is enough: press Train. More takes make it better still.";
}

function render() {
  const wanted = lesson.script.reduce((sum, line) => sum + line.wanted, 0);
  const done = lesson.script.reduce((sum, line) => sum + Math.min(line.recorded, line.wanted), 0);
  const talks = lesson.takes.filter((take) => !take.text && !take.none_of_these && !isLeftOut(take)).length;
  const isComplete = (done === wanted && !toppingUp.length) || (justTalk && talks > 0);
  write("record-name", lesson.name);
  write("record-model", lesson.model_state === "untrained" ? "" : MODEL_NOTES[lesson.model_state]);
  write("record-hint", hint(isComplete));
  write("record-prompt", justTalk ? lesson.script.slice(0, 30).map((line) => line.shown).join(" · ") : nextLine().shown);
  write("record-count", `${done} of ${counted(wanted, "take")}${talks ? `, and ${counted(talks, "recording")} of free talk` : ""}`);
  Object.assign($("record-progress"), { max: wanted, value: done });
  $("record-line").replaceChildren(...lesson.script.map((line) => option(line.text, `${line.shown} (${counted(line.recorded, "take")})`)), option("", NONE_OF_THESE));
  $("record-line").value = nextLine().text;
  $("record-order").hidden = justTalk;
  $("record-train").disabled = !talks && lesson.script.some((line) => !line.recorded);
  $("record-train").classList.toggle("primary", isComplete);
  $("record").classList.toggle("primary", !isComplete);
  $("record-retake").hidden = !lastTake;
  $("record-keep").hidden = !lastTake || !canBeKept(lastTake);
  $("record-top-up").hidden = done < wanted;
  $("record-talk").hidden = !lesson.voice;
  write("record-talk", justTalk ? "Follow the script instead" : "Just talk instead");
  showTakes(afterChange);
}

async function afterChange(take) {
  if (take.id === lastTake?.id) lastTake = null;
  if (await rereadLesson()) render();
}

function moveOnFrom(take) {
  chosenText = null;
  toppingUp = toppingUp.filter((text) => text !== take.text);
}

// Null if the screen was left meanwhile.
async function capture() {
  const visit = visits;
  const recorder = record(await camera());
  await pause(REST_SECONDS);
  if (visit === visits) {
    write("record", "Stop");
    $("record").classList.add("recording");
    say("Recording. Go ahead.");
    await Promise.race([new Promise((stop) => (stopRecording = stop)), pause(justTalk ? LONGEST_TALK_SECONDS : LONGEST_PHRASE_SECONDS)]);
    stopRecording = null;
    await pause(REST_SECONDS);
  }
  const recording = await recorder.stop();
  return visit === visits ? recording : null;
}

function setBusy(isBusy) {
  busy = isBusy;
  // The take is stored under the phrase that was shown when it began.
  for (const id of ["record-line", "record-top-up", "record-talk", "record-retake", "record-keep"]) $(id).disabled = isBusy;
  write("record", "Record");
  $("record").classList.remove("recording");
}

async function recordTake() {
  if (busy) return stopRecording?.();
  const [{ name }, line, visit] = [lesson, nextLine(), visits];
  const fields = justTalk ? {} : { text: line.text, none_of_these: line === OTHER_SPEECH };
  setBusy(true);
  try {
    say("Get ready…");
    const file = await capture();
    if (!file) return;
    say("Checking…");
    const onWait = (error) => visit === visits && say(`${error.message} Keep this page open: the take will be sent again.`);
    const take = await persistently(() => request("POST", ["lessons", name, "takes"], { file, fields }), onWait);
    if (visit !== visits) return;
    // Recording a phrase again after a faulty take is the retake.
    if (lastTake?.problems.length && lastTake.text && lastTake.text === take.text) await deleteTake(lastTake);
    lastTake = take;
    if (take.problems.length) chosenText = line.text;
    else moveOnFrom(take);
    if (!(await rereadLesson())) return;
    render();
    say(take.problems.length ? `${take.problems.join(" ")} It does not count. Press Record to try again.` : `Good take. “${labelOf(take)}” is saved.`);
  } catch (error) {
    say("That take may not have been saved.");
    throw error;
  } finally {
    setBusy(false);
  }
}

$("record").onclick = guarded(recordTake);
$("record-line").onchange = ({ target }) => {
  chosenText = target.value;
  render();
};
$("record-top-up").onclick = () => {
  [toppingUp, chosenText, justTalk] = [lesson.script.map((line) => line.text), null, false];
  render();
  $("record").focus();
};
$("record-retake").onclick = guarded(async () => {
  const take = lastTake;
  chosenText = take.text || take.none_of_these ? take.text : null;
  // The next take is stored under this line, so the prompt must show it even if the deletion fails.
  render();
  await deleteTake(take);
  await afterChange(take);
  say("Deleted. Press Record when you are ready.");
  $("record").focus();
});
$("record-keep").onclick = guarded(async () => {
  const take = await keepTake(lastTake);
  moveOnFrom(take);
  await afterChange(take);
  say("Kept.");
  $("record").focus();
});
$("record-talk").onclick = () => {
  justTalk = !justTalk;
  render();
};
