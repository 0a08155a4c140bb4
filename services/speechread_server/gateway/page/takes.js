// The list of a lesson's takes: watching, relabelling, keeping and deleting each.

import { ifAbsent, request } from "./api.js";
import { $, ask, button, element, option, play, unload } from "./dom.js";
import { isLeftOut, labelOf, lesson, NONE_OF_THESE } from "./lesson.js";

let watches = 0;

const pathOf = (take) => ["lessons", lesson.name, "takes", take.id];
export const deleteTake = (take) => request("DELETE", pathOf(take)).catch(ifAbsent);
export const keepTake = (take) => request("POST", [...pathOf(take), "keep"]);
export const canBeKept = (take) => isLeftOut(take) && take.has_face;

// `onChange(take)` is called when one has been changed or deleted.
export function showTakes(onChange) {
  $("takes").replaceChildren(...lesson.takes.toReversed().map((take) => takeRow(take, onChange)));
}

// A recording must not stay playable under another person's name.
export function stopWatching() {
  watches++;
  unload($("review-video"));
  $("review-video").hidden = true;
}

async function watch(take) {
  const own = ++watches;
  const recording = await request("GET", pathOf(take));
  if (own !== watches) return;
  $("review-video").hidden = false;
  play($("review-video"), recording);
  $("review-video").scrollIntoView({ block: "nearest" });
}

async function relabel(take) {
  const choice = element("select", { ariaLabel: "What it says" }, ...lesson.script.map((line) => option(line.text, line.shown)), option("", NONE_OF_THESE));
  if (take.none_of_these || isInScript(take)) choice.value = take.text;
  if (!(await ask("What does this take say?", ["Save"], choice))) return;
  await request("PUT", [...pathOf(take), "label"], { json: { text: choice.value, none_of_these: !choice.value } });
}

const isInScript = (take) => lesson.script.some((line) => line.text === take.text);

function takeRow(take, onChange) {
  const when = new Date(1000 * take.created).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  const named = (action) => ({ ariaLabel: `${action} ${labelOf(take)}, ${when}` });
  const changing = (label, change, properties) => {
    const action = async () => {
      await change(take);
      stopWatching();
      await onChange(take);
      $("review").firstElementChild.focus();
    };
    return button(label, action, { ...named(label), ...properties });
  };
  const remarks = [
    ...take.problems,
    isLeftOut(take) ? "It is left out of training." : "",
    take.text && !isInScript(take) && !isLeftOut(take) ? "This is no longer one of the phrases, so it teaches nothing." : "",
  ];
  const about = element(
    "div",
    { className: "grow" },
    element("b", { dir: "auto" }, labelOf(take)),
    take.correction ? element("span", { className: "badge" }, "Correction") : "",
    element("div", { className: "hint" }, when),
    element("div", { className: "danger" }, remarks.join(" ").trim()),
  );
  const actions = [button("Watch", () => watch(take), named("Watch")), changing("Relabel", relabel), canBeKept(take) ? changing("Keep", keepTake) : "", changing("Delete", deleteTake, { className: "danger" })];
  return element("li", { className: "card row" }, about, element("div", { className: "row" }, ...actions));
}
