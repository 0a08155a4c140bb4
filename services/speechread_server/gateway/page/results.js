// The Try screen's results: each utterance with what its tracks contributed, and the whole text.

import { $, button, download, element, guarded, percent, write } from "./dom.js";

const TRACKS = { audio: "Sound", visual: "Lips" };
const KEPT_LIVE_RESULTS = 20;

const clock = (seconds) => `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

export function clearResults() {
  $("try-results").replaceChildren();
  $("try-results").classList.remove("several-faces");
  showText("");
}

// `seek(seconds)` plays the clip from there.
export function showTranscript({ utterances, text }, seek) {
  const timed = ({ start, end }) => button(`${clock(start)} to ${clock(end)}`, () => seek(start), { className: "time", title: "Play from here" });
  $("try-results").replaceChildren(...utterances.map((utterance) => card(utterance, timed(utterance))));
  showText(text);
}

export function showLiveResult(utterance) {
  $("try-results").prepend(card(utterance));
  $("try-results").children[KEPT_LIVE_RESULTS]?.remove();
  if (utterance.accepted) showText(`${$("try-text").value} ${utterance.text}`.trim());
}

function showText(text) {
  $("try-text").value = text;
  $("try-whole").hidden = !text;
  write("try-copy", "Copy the text");
}

function card(utterance, time = "") {
  const { text, accepted, confidence, reason, heard, audio_weight, lips_match = null, face = null } = utterance;
  const tracks = Object.entries(heard).map(([name, own]) => {
    const weight = name === "audio" ? audio_weight : 1 - audio_weight;
    return element("p", {}, element("b", {}, `${TRACKS[name]}, weight ${percent(weight)}: `), own, element("meter", { value: weight, ariaHidden: "true" }));
  });
  // Faces are numbered from 0, so any higher number shows that there are several.
  if (face > 0) $("try-results").classList.add("several-faces");
  return element(
    "li",
    { className: "card" },
    time,
    element("p", { className: accepted ? "heard" : "partial", dir: "auto" }, text),
    element("p", { className: "hint" }, accepted ? `Confidence ${percent(confidence)}` : `Not accepted. ${reason}`),
    face === null ? "" : element("p", { className: "face-number" }, `Face ${face + 1}`),
    lips_match === null ? "" : element("p", {}, `${lips_match >= 0.5 ? "The lips match this voice" : "Someone else may be speaking"} (match ${percent(lips_match)})`),
    ...tracks,
  );
}

$("try-copy").onclick = guarded(async () => {
  $("try-text").select();
  // Plain HTTP has no clipboard, and the text is then at least selected.
  await navigator.clipboard?.writeText($("try-text").value);
  write("try-copy", navigator.clipboard ? "Copied" : "Selected");
});
$("try-save").onclick = () => download(new Blob([`${$("try-text").value}\n`], { type: "text/plain" }), "transcript.txt");
