// The Teach screen, which is the carer's: the list of people, and moving between the steps of a lesson.

import { ifAbsent, listModels, request } from "./api.js";
import { closeCamera } from "./camera.js";
import { $, ask, button, counted, download, element, guarded } from "./dom.js";
import { importFile } from "./importing.js";
import { lesson, MODEL_NOTES, openLesson, rereadLesson } from "./lesson.js";
import { choosePerson, personName } from "./person.js";
import { savePlan, showPlan } from "./plan.js";
import { abandonRecording, showRecording } from "./recording.js";
import { leaveTraining, showResult, train, workTraining } from "./training.js";

const STEPS = ["start", "plan", "record", "train"];

export async function enter() {
  const [lessons, models] = await Promise.all([request("GET", ["lessons"]), listModels()]);
  const own = models.filter((model) => model.owned_by === "user");
  const names = new Set([...lessons.map(({ name }) => name), ...own.map(({ id }) => id)]);
  $("lessons").replaceChildren(...[...names].map((name) => personRow(name, lessons.find((each) => each.name === name), own.find(({ id }) => id === name))));
  showStep("start");
}

export function leave() {
  abandonRecording();
  leaveTraining();
}

function personRow(name, taught, model) {
  const about = taught ? `${taught.voice ? "Voice and lips" : "Lips only"}, ${counted(taught.takes.length, "take")}. ${MODEL_NOTES[taught.model_state]}` : "A model with no recordings here.";
  const action = (label, act, properties) => {
    const open = () => {
      openLesson(taught ?? null);
      return act();
    };
    return button(label, open, { ariaLabel: `${label}: ${name}`, ...properties });
  };
  const actions = [
    taught ? action("Record or review", toRecording) : "",
    taught && model ? action("Results", () => toStep("train", () => showResult(model))) : "",
    model ? action("Use here", () => use(name)) : "",
    action("Delete", () => deletePerson(name, taught), { className: "danger" }),
  ];
  const heading = [element("b", { dir: "auto" }, name), name === personName() ? element("span", { className: "badge" }, "This device") : ""];
  return element("li", { className: "card row" }, element("div", { className: "grow" }, ...heading, element("div", {}, about)), element("div", { className: "row" }, ...actions));
}

function showStep(step) {
  leave();
  // A late answer must not take the camera from another screen.
  if (step !== "record" && !$("teach").hidden) closeCamera();
  for (const each of STEPS) $(`teach-${each}`).hidden = each !== step;
  $(`teach-${step}`).querySelector("h3")?.focus();
}

function toStep(step, show) {
  if ($("teach").hidden) return null;
  showStep(step);
  return show();
}

async function toRecording(firstText) {
  if (await rereadLesson()) await toStep("record", () => showRecording(firstText));
}

function use(name) {
  choosePerson(name);
  location.hash = "use";
}

async function deletePerson(name, taught) {
  if (!(await ask(`Delete “${name}”${taught ? " and all its recordings" : ""}? This cannot be undone.`, ["Delete"]))) return;
  if (taught) await request("DELETE", ["lessons", name]).catch(ifAbsent);
  await request("DELETE", ["models", name]).catch(ifAbsent);
  if (personName() === name) choosePerson(null);
  await enter();
}

async function importChosen({ target }) {
  const [file] = target.files;
  try {
    const imported = file && (await importFile(file));
    if (!imported?.lesson) return await enter();
    openLesson(imported.lesson);
    await toRecording();
  } finally {
    target.value = "";
  }
}

workTraining(toRecording);
$("lesson-new").onclick = () => {
  openLesson(null);
  toStep("plan", showPlan);
};
$("lesson-import").onclick = () => $("import-file").click();
$("import-file").onchange = guarded(importChosen);
$("teach-plan").onsubmit = guarded(async (event) => {
  event.preventDefault();
  if (await savePlan()) await toRecording();
});
$("record-train").onclick = guarded(() => toStep("train", train));
$("lesson-export").onclick = guarded(async () => download(await request("GET", ["lessons", lesson.name, "archive"]), `${lesson.name}.zip`));
$("train-use").onclick = () => use(lesson.name);
for (const [name, action] of [["start", enter], ["plan", () => toStep("plan", showPlan)], ["record", () => toRecording()]]) {
  for (const each of document.querySelectorAll(`.to-${name}`)) each.onclick = guarded(action);
}
