// The Teach screen: choosing a lesson, its phrases, and training. recording.js has the step between.

import { followTraining, form, request } from "./api.js";
import { closeCamera } from "./camera.js";
import { $, button, counted, download, element, guarded } from "./dom.js";
import { abandonRecording, showRecording } from "./recording.js";

const STEPS = ["start", "plan", "record", "train"];
const HOW = { av: "sound and lips together", audio: "sound alone", visual: "lips alone" };
let lesson, trainingId;

const wordingOf = ({ grammar, phrases }) => grammar ?? phrases.join("\n");

export async function enter() {
  const [lessons, models] = await Promise.all([request("GET", ["lessons"]), request("GET", ["models"])]);
  const rows = lessons.map((each) => {
    const model = models.data.find(({ id }) => id === each.name);
    const about = `${each.voice ? "voice and lips" : "lips only"}, ${counted(each.takes.length, "take")}${model ? "" : ", not trained yet"}`;
    const open = (step) => () => {
      lesson = each;
      return step();
    };
    return element(
      "li",
      { className: "card row" },
      element("span", { className: "grow" }, element("b", {}, each.name), `: ${about}`),
      button("Record or review", open(toRecording), { ariaLabel: `Record or review ${each.name}` }),
      model ? button("Results", open(() => showResult(model)), { ariaLabel: `Results of ${each.name}` }) : "",
    );
  });
  $("lessons").replaceChildren(...rows);
  showStep("start");
}

export const leave = abandonRecording;

function showStep(step) {
  abandonRecording();
  if (step !== "record") closeCamera();
  for (const each of STEPS) $(`teach-${each}`).hidden = each !== step;
  $(`teach-${step}`).querySelector("h3")?.focus();
}

function toPlan() {
  Object.assign($("plan-name"), { value: lesson?.name ?? "", readOnly: Boolean(lesson) });
  $("plan-voice").checked = lesson?.voice === true;
  $("plan-silent").checked = lesson?.voice === false;
  $("plan-grammar").checked = Boolean(lesson?.grammar);
  $("plan-text").value = lesson ? wordingOf(lesson) : "";
  $("plan-conflict").hidden = true;
  showStep("plan");
}

async function savePlan(event) {
  event.preventDefault();
  const [name, text] = [$("plan-name").value.trim().normalize(), $("plan-text").value];
  if (!lesson) {
    const [lessons, models] = await Promise.all([request("GET", ["lessons"]), request("GET", ["models"])]);
    const taken = [...lessons.map((each) => each.name), ...models.data.map(({ id }) => id)];
    if (taken.some((each) => each.toLowerCase() === name.toLowerCase())) throw new Error(`There is already a model named "${name}". Choose another name.`);
  }
  const isGrammar = $("plan-grammar").checked || text.trimStart().startsWith("#JSGF");
  const wording = isGrammar ? { grammar: text } : { phrases: text.split("\n") };
  try {
    lesson = await request("PUT", ["lessons", name], { voice: $("plan-voice").checked, ...wording, revision: lesson?.revision ?? "" });
  } catch (error) {
    if (error.code === "lesson_changed" && lesson) await showConflict(error);
    throw error;
  }
  await toRecording();
}

// What was typed stays. Saving again replaces the other person's version, which has now been seen.
async function showConflict(error) {
  lesson = (await request("GET", ["lessons"])).find(({ name }) => name === lesson.name);
  if (!lesson) return;
  $("plan-theirs").value = wordingOf(lesson);
  $("plan-conflict").hidden = false;
  error.message += " Add what you want of their version to yours, then press Next again.";
}

async function toRecording() {
  lesson = await request("GET", ["lessons", lesson.name]);
  showStep("record");
  await showRecording(lesson);
}

function showButtons(model, training) {
  $("train-use").hidden = $("model-export").hidden = !model;
  $("train-back").hidden = !model?.can_roll_back;
  $("train-cancel").hidden = $("train-progress").hidden = !training;
}

async function train() {
  const { id } = await request("POST", ["lessons", lesson.name, "trainings"]);
  trainingId = id;
  showStep("train");
  showButtons(null, true);
  $("train-result").replaceChildren();
  $("train-status").textContent = "Training. This takes a few seconds for a few phrases, and minutes for hundreds of takes.";
  $("train-progress").value = 0;
  try {
    const { model, remarks } = await followTraining(id, ({ progress }) => ($("train-progress").value = progress));
    if (!localStorage.getItem("model")) localStorage.setItem("model", model.id);
    if (!$("teach").hidden && !$("teach-train").hidden && model.id === lesson.name) showResult(model, remarks);
  } catch (error) {
    showButtons(null, false);
    $("train-status").textContent = "Training did not finish. Your recordings are safe.";
    if (error.code !== "not_found") throw error;
  }
}

function showResult(model, remarks = [], status = `"${model.id}" is ready.`) {
  const list = (items) => element("ul", {}, ...items.map((item) => element("li", {}, item)));
  const shown = (text) => lesson.script.find((line) => line.text === text)?.shown ?? text;
  const checked = model.cross_validation;
  const parts = [element("p", {}, checked ? `Tested on ${counted(checked.clips, "take")} that it had not seen, it was right:` : "With two or more takes of each phrase, it can also measure how well it does.")];
  if (checked) {
    parts.push(list(Object.entries(checked.accuracy).map(([name, share]) => `${Math.round(share)}% of the time from ${HOW[name]}`)));
    const pairs = checked.look_alikes.map(([one, other]) => `“${shown(one)}” and “${shown(other)}”`);
    parts.push(element("p", {}, pairs.length ? "These look alike on the lips. Reword one of each pair, or record more takes:" : "No two phrases look alike."), list(pairs));
  }
  $("train-result").replaceChildren(...parts, list(remarks));
  showStep("train");
  showButtons(model, false);
  $("train-status").textContent = status;
}

async function importFile({ target }) {
  const [file] = target.files;
  if (!file) return;
  const name = file.name.replace(/( \(\d+\))?\.\w+$/, "");
  try {
    if (file.name.toLowerCase().endsWith(".zip")) {
      lesson = await request("POST", ["lessons", name, "archive"], form(file));
      await toRecording();
    } else {
      use((await request("PUT", ["models", name], form(file))).id);
    }
  } finally {
    target.value = "";
  }
}

// The choice is this browser's alone. The server's default is for all of its clients.
function use(name) {
  localStorage.setItem("model", name);
  location.hash = "use";
}

async function deleteEverything() {
  if (!confirm(`Delete "${lesson.name}" and all its recordings? This cannot be undone.`)) return;
  await request("DELETE", ["lessons", lesson.name]);
  await request("DELETE", ["models", lesson.name]).catch((error) => {
    if (error.code !== "model_not_found") throw error;
  });
  if (localStorage.getItem("model") === lesson.name) localStorage.removeItem("model");
  await enter();
}

$("lesson-new").onclick = () => {
  lesson = null;
  toPlan();
};
$("lesson-import").onclick = () => $("import-file").click();
$("import-file").onchange = guarded(importFile);
$("teach-plan").onsubmit = guarded(savePlan);
$("record-train").onclick = guarded(train);
$("lesson-delete").onclick = guarded(deleteEverything);
$("train-cancel").onclick = guarded(() => request("DELETE", ["trainings", trainingId]));
$("train-use").onclick = guarded(() => use(lesson.name));
$("train-back").onclick = guarded(async () => showResult(await request("POST", ["models", lesson.name, "rollback"]), [], "The previous version is in use."));
$("model-export").onclick = guarded(async () => download(await request("GET", ["models", lesson.name, "file"]), `${lesson.name}.speechread`));
for (const [name, action] of [["start", enter], ["plan", toPlan], ["record", toRecording]]) {
  for (const each of document.querySelectorAll(`.to-${name}`)) each.onclick = guarded(action);
}
