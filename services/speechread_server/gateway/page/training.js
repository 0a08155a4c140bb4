// Teach, step 3: training, and what it measured.

import { client, request } from "./api.js";
import { $, button, counted, download, element, guarded, write } from "./dom.js";
import { lesson, MODEL_NOTES, rereadLesson, shownAs } from "./lesson.js";

const HOW = { av: "sound and lips together", audio: "sound alone", visual: "lips alone" };
let trainingId, shownModel, toRecording;
let visits = 0;

// `recordPhrase(text)` opens step 2 at that phrase.
export function workTraining(recordPhrase) {
  toRecording = recordPhrase;
}

// A training goes on, but no longer reports here.
export function leaveTraining() {
  visits++;
}

export async function train() {
  const visit = visits;
  showButtons(null);
  $("train-result").replaceChildren();
  write("train-status", "Training. This takes a few seconds for a few phrases, and minutes for hundreds of takes.");
  $("train-progress").value = 0;
  try {
    ({ id: trainingId } = await request("POST", ["lessons", lesson.name, "trainings"], { query: { afresh: true } }));
    if (visit === visits) showButtons(null, true);
    const onProgress = (share) => visit === visits && ($("train-progress").value = share);
    const { model, remarks } = await client.follow(["trainings", trainingId], { onProgress });
    if (visit === visits) await showResult(model, remarks);
  } catch (error) {
    if (visit !== visits) return;
    showButtons(null);
    write("train-status", "Training did not finish. Your recordings are safe.");
    // A training that was stopped is not found.
    if (error.code !== "not_found") throw error;
  }
}

export async function showResult(model, remarks = [], status = `“${model.id}” is ready.`) {
  showButtons(null);
  $("train-result").replaceChildren();
  if (!(await rereadLesson())) return;
  showButtons((shownModel = model));
  write("train-status", status);
  const state = element("p", { className: "notice" }, MODEL_NOTES[lesson.model_state]);
  $("train-result").replaceChildren(state, ...measurements(model.cross_validation), ...listed("Also:", remarks));
}

function listed(heading, items) {
  return items.length ? [element("p", {}, heading), element("ul", {}, ...items.map((item) => element("li", {}, item)))] : [];
}

function measurements(measured) {
  if (!measured) return [element("p", {}, "With two or more takes of each phrase, it can also measure how well it does.")];
  const { clips, accuracy, look_alikes, needs_takes, measured_on } = measured;
  const shares = Object.entries(accuracy).map(([name, share]) => `${Math.round(share)}% of the time from ${HOW[name]}`);
  const pairs = look_alikes.map(([one, other]) => `“${shownAs(one)}” and “${shownAs(other)}”`);
  const needy = needs_takes.map((text) => button(`Record “${shownAs(text)}”`, () => toRecording(text)));
  return [
    ...listed(`Tested on ${counted(clips, "take")} that it had not seen, it was right:`, shares),
    measured_on ? element("p", { className: "hint" }, measured_on) : "",
    ...listed("These look alike on the lips. Reword one of each pair, or record more takes:", pairs),
    ...(needy.length ? [element("p", {}, "Another take would help these most:"), element("div", { className: "row" }, ...needy)] : []),
  ];
}

function showButtons(model, isTraining = false) {
  $("train-use").hidden = $("model-export").hidden = !model;
  $("train-back").hidden = !model?.can_roll_back;
  $("train-cancel").hidden = $("train-progress").hidden = !isTraining;
}

// A correction on another device may have made a version that the carer has not seen, and does not mean to undo.
async function goBack() {
  try {
    await showResult(await request("POST", ["models", lesson.name, "rollback"], { query: { version: shownModel.version } }), [], "The previous version is in use.");
  } catch (error) {
    if (error.code === "model_changed") await showResult(await request("GET", ["models", lesson.name]));
    throw error;
  }
}

$("train-cancel").onclick = guarded(() => request("DELETE", ["trainings", trainingId]));
$("train-back").onclick = guarded(goBack);
$("model-export").onclick = guarded(async () => download(await request("GET", ["models", lesson.name, "file"]), `${lesson.name}.speechread`));
