// Teach, step 2: guided recording, and reviewing the takes.

import { form, request } from "./api.js";
import { newRecorder, openCamera } from "./camera.js";
import { $, button, counted, download, element, guarded, pause, play } from "./dom.js";

// A moment of rest at each end teaches the model what a pause looks like.
const REST_SECONDS = 0.4;
const LONGEST_PHRASE_SECONDS = 20;
const LONGEST_TALK_SECONDS = 110;
let lesson, stopRecording, lastTake, chosenLine;
let justTalk = false;
let busy = false;

export async function showRecording(shown) {
  lesson = shown;
  lastTake = chosenLine = null;
  justTalk = false;
  say("");
  render();
  await camera();
}

export function abandonRecording() {
  stopRecording?.(false);
  $("review-video").pause();
}

const camera = () => openCamera($("record-video"), lesson.voice ? ["audio", "visual"] : ["visual"]);
const say = (text) => ($("record-status").textContent = text);
const isLeftOut = (take) => take.problems.length > 0 && !take.kept;
const shownAs = (text) => lesson.script.find((line) => line.text === text)?.shown ?? (text || "Free talk");

// Round by round, so that a phrase's takes differ as they will in use.
function nextLine() {
  const fewest = [...lesson.script].sort((a, b) => a.recorded - a.wanted - (b.recorded - b.wanted))[0];
  return chosenLine ?? fewest;
}

function render() {
  const wanted = lesson.script.reduce((sum, line) => sum + line.wanted, 0);
  const done = lesson.script.reduce((sum, line) => sum + Math.min(line.recorded, line.wanted), 0);
  const talks = lesson.takes.filter((take) => !take.text && !isLeftOut(take)).length;
  const complete = done === wanted || (justTalk && talks > 0);
  $("record-hint").textContent = justTalk
    ? "Press Record and say your phrases in English, in any order, each several times, with a pause after each."
    : complete
      ? "That is enough: press Train. More takes make it better still."
      : `Press Record, ${lesson.voice ? "say" : "mouth"} the phrase, then press Stop.`;
  $("record-prompt").textContent = justTalk ? lesson.script.slice(0, 30).map((line) => line.shown).join(" · ") : nextLine().shown;
  $("record-count").textContent = `${done} of ${counted(wanted, "take")}${talks ? `, and ${counted(talks, "recording")} of free talk` : ""}`;
  Object.assign($("record-progress"), { max: wanted, value: done });
  $("record-train").hidden = !talks && lesson.script.some((line) => !line.recorded);
  $("record-train").classList.toggle("primary", complete);
  $("record").classList.toggle("primary", !complete);
  $("record-retake").hidden = !lastTake;
  $("record-keep").hidden = !lastTake || !isLeftOut(lastTake);
  $("record-talk").hidden = !lesson.voice;
  $("record-talk").textContent = justTalk ? "Follow the script instead" : "Just talk instead";
  $("takes").replaceChildren(...lesson.takes.toReversed().map(takeRow));
}

function takeRow(take) {
  const name = `${shownAs(take.text)}, ${new Date(1000 * take.created).toLocaleString()}`;
  const watch = async () => {
    $("review-video").hidden = false;
    play($("review-video"), await request("GET", ["lessons", lesson.name, "takes", take.id]));
    $("review-video").scrollIntoView({ block: "nearest" });
  };
  const remove = async () => {
    await deleteTake(take);
    $("review-video").hidden = true;
    $("review").firstElementChild.focus();
  };
  const keep = async () => {
    await keepTake(take);
    $("review").firstElementChild.focus();
  };
  return element(
    "li",
    { className: "row" },
    element("span", { className: "grow" }, name, element("span", { className: "danger" }, ` ${take.problems.join(" ")}`), isLeftOut(take) ? " It is left out of training." : ""),
    isLeftOut(take) ? button("Keep", keep, { ariaLabel: `Keep ${name}` }) : "",
    button("Watch", watch, { ariaLabel: `Watch ${name}` }),
    button("Delete", remove, { ariaLabel: `Delete ${name}` }),
  );
}

async function refresh() {
  lesson = await request("GET", ["lessons", lesson.name]);
  render();
}

async function deleteTake(take) {
  await request("DELETE", ["lessons", lesson.name, "takes", take.id]).catch((error) => {
    if (error.code !== "not_found") throw error;
  });
  if (take.id === lastTake?.id) lastTake = null;
  await refresh();
}

async function keepTake(take) {
  await request("POST", ["lessons", lesson.name, "takes", take.id, "keep"]);
  if (take.id === lastTake?.id) lastTake = chosenLine = null;
  await refresh();
}

async function capture() {
  const recorder = newRecorder(await camera());
  await pause(REST_SECONDS);
  $("record").textContent = "Stop";
  $("record").classList.add("recording");
  say("Recording. Go ahead.");
  const limit = pause(justTalk ? LONGEST_TALK_SECONDS : LONGEST_PHRASE_SECONDS).then(() => true);
  const keep = await Promise.race([new Promise((stop) => (stopRecording = stop)), limit]);
  stopRecording = null;
  await pause(REST_SECONDS);
  const recording = await recorder.stop();
  return keep && recording;
}

// A take is someone's effort, so it waits for a server that is busy or out of reach.
async function store(name, body) {
  for (;;) {
    try {
      return await request("POST", ["lessons", name, "takes"], body);
    } catch (error) {
      if (!error.retryable) throw error;
      say(`${error.message} Keep this page open: the take will be sent again.`);
      await pause(2);
    }
  }
}

async function record() {
  if (busy) return stopRecording?.(true);
  busy = true;
  const [{ name }, line] = [lesson, nextLine()];
  try {
    say("Get ready…");
    const recording = await capture();
    if (!recording) return;
    say("Checking…");
    const earlier = lastTake;
    lastTake = await store(name, form(recording, { text: justTalk ? "" : line.text }));
    // Recording a phrase again after a faulty take is the retake.
    if (earlier?.problems.length && earlier.text && earlier.text === lastTake.text) await deleteTake(earlier);
    chosenLine = lastTake.problems.length ? line : null;
    say(lastTake.problems.length ? `${lastTake.problems.join(" ")} Press Record to try again.` : `Good take. “${shownAs(lastTake.text)}” is saved.`);
    await refresh();
  } catch (error) {
    say("That take was not saved.");
    throw error;
  } finally {
    busy = false;
    $("record").textContent = "Record";
    $("record").classList.remove("recording");
  }
}

$("record").onclick = guarded(record);
$("record-retake").onclick = guarded(async () => {
  chosenLine = lesson.script.find((line) => line.text === lastTake.text);
  // The next take is stored under this line, so the prompt must show it even if the deletion fails.
  render();
  await deleteTake(lastTake);
  say("Deleted. Press Record when you are ready.");
  $("record").focus();
});
$("record-keep").onclick = guarded(async () => {
  await keepTake(lastTake);
  say("Kept.");
  $("record").focus();
});
$("record-talk").onclick = () => {
  if (busy) return;
  justTalk = !justTalk;
  render();
};
$("lesson-export").onclick = guarded(async () => download(await request("GET", ["lessons", lesson.name, "archive"]), `${lesson.name}.zip`));
