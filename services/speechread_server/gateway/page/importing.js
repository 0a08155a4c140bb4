// Importing exported recordings or a model, under a name that the carer has seen.

import { request } from "./api.js";
import { ask, element } from "./dom.js";
import { nameInUse } from "./plan.js";

// Gives the lesson if the file held recordings, the model if it was one, and null if the carer cancelled.
export async function importFile(file) {
  const isArchive = (await file.slice(0, 4).text()) === "PK\x03\x04";
  const input = element("input", { value: file.name.replace(/( \(\d+\))?\.\w+$/, ""), required: true, maxLength: 100, ariaLabel: "Name" });
  if (!(await ask(`Whose ${isArchive ? "recordings are these" : "model is this"}? Give a name.`, ["Import"], input))) return null;
  const typed = input.value.trim().normalize();
  const existing = await nameInUse(typed);
  const [warning, consent] = isArchive
    ? [`“${existing}” exists already. Add these phrases and recordings to it? Do so only if they are the same person's.`, "Add them"]
    : [`“${existing}” exists already. Every device that uses it would get this model instead.`, "Replace it"];
  if (existing && !(await ask(warning, [consent]))) return null;
  const name = existing ?? typed;
  return isArchive ? { lesson: await request("POST", ["lessons", name, "archive"], { file }) } : { model: await request("PUT", ["models", name], { file }) };
}
