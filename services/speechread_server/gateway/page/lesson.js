// The lesson that is open on the Teach screen, which all of its steps share.

import { request } from "./api.js";

export const NONE_OF_THESE = "None of these";

// Null while a new one is being planned.
export let lesson = null;

export function openLesson(opened) {
  lesson = opened;
}

// False if another lesson was opened meanwhile.
export async function rereadLesson() {
  const read = await request("GET", ["lessons", lesson.name]);
  const isStillOpen = read.name === lesson?.name;
  if (isStillOpen) lesson = read;
  return isStillOpen;
}

export const shownAs = (text) => lesson.script.find((line) => line.text === text)?.shown ?? text;
export const labelOf = (take) => (take.none_of_these ? NONE_OF_THESE : shownAs(take.text) || "Free talk");
export const isLeftOut = (take) => take.problems.length > 0 && !take.kept;

export const MODEL_NOTES = {
  untrained: "It has not been trained yet.",
  current: "",
  behind: "The model is behind its lesson: phrases or takes have changed since it was trained.",
  unknown: "The model does not say which takes it has learnt. Train it to be sure.",
};
