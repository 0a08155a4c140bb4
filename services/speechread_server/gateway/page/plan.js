// Teach, step 1: the name, the way of speaking, and the phrases.

import { ifAbsent, listModels, request } from "./api.js";
import { $, ask, button, counted, element } from "./dom.js";
import { lesson, openLesson } from "./lesson.js";
import { STARTERS } from "./starters.js";

const [KEEP, ANEW] = ["Keep its takes", "Record it anew"];
// Each phrase that the lesson already has: its `line`, and the `input` in which it can be mended.
let rows = [];

const typedLines = () => $("plan-text").value.split("\n").map((line) => line.trim()).filter(Boolean);
const isGrammar = () => $("plan-grammar").checked || $("plan-text").value.trimStart().startsWith("#JSGF");
const lettersOf = (text) => text.toLowerCase().replace(/[\s.,!?]+(?=\s|$)/g, "");

export function showPlan() {
  Object.assign($("plan-name"), { value: lesson?.name ?? "", readOnly: Boolean(lesson) });
  $("plan-voice").checked = lesson?.voice === true;
  $("plan-silent").checked = lesson?.voice === false;
  $("plan-grammar").checked = Boolean(lesson?.grammar);
  $("plan-text").value = lesson?.grammar ?? "";
  $("plan-conflict").hidden = true;
  rows = lesson && !lesson.grammar ? lesson.script.map((line) => ({ line, input: element("input", { value: line.shown, dir: "auto", className: "grow", ariaLabel: `Wording of ${line.shown}` }) })) : [];
  $("plan-phrases").replaceChildren(...rows.map(phraseRow));
  render();
}

function phraseRow(row) {
  const remove = () => {
    row.input.value = "";
    item.remove();
    $("plan-text").focus();
    render();
  };
  const item = element("li", { className: "row" }, row.input, element("span", { className: "hint" }, counted(row.line.recorded, "take")), button("Remove", remove, { ariaLabel: `Remove ${row.line.shown}` }));
  return item;
}

function render() {
  const kept = rows.map(({ input }) => input.value);
  $("plan-phrases").hidden = isGrammar();
  $("plan-starters").hidden = isGrammar();
  $("plan-text").required = isGrammar() || !kept.some(Boolean);
  $("plan-text-label").textContent = isGrammar() ? "The grammar" : rows.length ? "More phrases, one on each line" : "Your phrases, one on each line";
  for (const starter of $("starters").children) {
    starter.hidden = kept.includes(starter.textContent);
    starter.ariaPressed = String(typedLines().includes(starter.textContent));
  }
}

function toggleStarter(phrase) {
  const lines = typedLines();
  $("plan-text").value = (lines.includes(phrase) ? lines.filter((line) => line !== phrase) : [...lines, phrase]).join("\n");
  render();
}

// False if the carer thought better of it.
export async function savePlan() {
  const name = $("plan-name").value.trim().normalize();
  if (!lesson && (await nameInUse(name))) throw new Error(`There is already a model named "${name}". Choose another name.`);
  const wording = isGrammar() ? { grammar: $("plan-text").value } : await phraseChanges();
  if (!wording) return false;
  try {
    const kept = { revision: lesson?.revision ?? "", start_from: lesson?.start_from };
    openLesson(await request("PUT", ["lessons", name], { json: { voice: $("plan-voice").checked, ...wording, ...kept } }));
  } catch (error) {
    if (error.code === "lesson_changed" && lesson) await showConflict(error);
    throw error;
  }
  return true;
}

// The name as it is spelled there. Some disks do not tell capitals apart.
export async function nameInUse(name) {
  const [lessons, models] = await Promise.all([request("GET", ["lessons"]), listModels()]);
  return [...lessons.map((each) => each.name), ...models.map(({ id }) => id)].find((each) => each.toLowerCase() === name.toLowerCase());
}

// A mended spelling keeps its takes. But under a new meaning they would make the person say what they did not.
async function phraseChanges() {
  const reworded = [];
  for (const { line, input } of rows.filter((row) => row.line.recorded)) {
    const [now, takes] = [input.value.trim(), counted(line.recorded, "take")];
    if (now === line.shown) continue;
    const answer = !now
      ? await ask(`Remove “${line.shown}”? Its ${takes} will stay in the list of recordings, but teach nothing.`, ["Remove it"])
      : lettersOf(now) === lettersOf(line.shown)
        ? KEEP
        : await ask(`“${line.shown}” becomes “${now}”. Keep its ${takes} only if the person will say it just as before.`, [KEEP, ANEW]);
    if (!answer) return null;
    if (answer === KEEP) reworded.push([line.shown, now]);
  }
  return { phrases: [...rows.map(({ input }) => input.value.trim()).filter(Boolean), ...typedLines()], reworded: Object.fromEntries(reworded) };
}

// What was typed stays. Saving again replaces the other person's version, which has now been seen.
async function showConflict(error) {
  openLesson(await request("GET", ["lessons", lesson.name]).catch(ifAbsent));
  if (!lesson) return;
  $("plan-theirs").value = lesson.grammar ?? lesson.phrases.join("\n");
  $("plan-conflict").hidden = false;
  error.message += " Add what you want of their version to yours, then press Next again.";
}

$("starters").append(...STARTERS.map((phrase) => button(phrase, () => toggleStarter(phrase))));
$("plan-text").oninput = $("plan-grammar").onchange = render;
