// Whose device this is, and their phrases. Only a deliberate choice changes the person.

import { ifAbsent, needsKey, request } from "./api.js";
import { preferences } from "./preferences.js";

const ANSWER_MILLISECONDS = 10_000;

export const personName = () => localStorage.getItem("model");

// The choice is this browser's alone. The server's default is for all of its clients.
export function choosePerson(name) {
  if (name === personName()) return;
  preferences.known = null;
  if (name) localStorage.setItem("model", name);
  else localStorage.removeItem("model");
}

export function rememberedPerson() {
  const known = preferences.known;
  return known?.name === personName() ? known : { name: personName(), model: null, lines: [], takes: null };
}

// `model` is null while there is none, and `takes` if there is no lesson that this device may change.
export async function readPerson() {
  const [name, signal] = [personName(), AbortSignal.timeout(ANSWER_MILLISECONDS)];
  const [model, lesson] = await Promise.all([
    request("GET", ["models", name], { signal }).catch(ifAbsent),
    request("GET", ["lessons", name], { signal }).catch((error) => (needsKey(error) || error.code === "invalid_request" ? null : ifAbsent(error))),
  ]);
  const listed = model?.phrases.map((text) => ({ text, shown: text }));
  const scripted = lesson?.script.map(({ text, shown }) => ({ text, shown }));
  const person = {
    name,
    model: model && { version: model.version, modalities: model.modalities, mouth_only: model.mouth_only },
    // A grammar's script is only a sample of what it allows.
    lines: (lesson?.grammar && listed?.length ? listed : scripted ?? listed) ?? rememberedPerson().lines,
    hasGrammar: Boolean(lesson?.grammar),
    takes: lesson?.takes.filter((take) => take.text && !take.correction && !take.problems.length).map(({ id, text }) => ({ id, text })) ?? null,
  };
  if (name === personName()) preferences.known = person;
  return person;
}
