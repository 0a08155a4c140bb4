// The Try screen: a clip or the camera, with what each track contributed.

import { form, offerModels, request } from "./api.js";
import { closeCamera, openCamera } from "./camera.js";
import { $, complain, counted, element, guarded, percent, play } from "./dom.js";
import { Listener } from "./listener.js";

const NOISE_NAMES = ["none", "faint", "faint", "light", "light", "moderate", "moderate", "loud", "loud", "very loud", "deafening"];
const TRACKS = { audio: "Sound", visual: "Lips" };
const KEPT_RESULTS = 20;
const video = $("try-video");
let chosenModel, listener, clip, downloadTimer;
let outlines = [];
let requests = 0;

export async function enter() {
  chosenModel = await offerModels($("try-model"), $("try-model").value || localStorage.getItem("model"));
  describeModel();
}

export function leave() {
  listener?.stop();
  video.pause();
}

function options() {
  const level = Number($("try-noise").value);
  return { model: chosenModel().id, outlines: true, added_noise_db: level ? 6 * level - 62 : null };
}

// Says what the chosen model has yet to fetch, and then follows the download for as long as it is chosen.
async function showDownload() {
  clearTimeout(downloadTimer);
  const model = chosenModel();
  if (model.download) {
    model.download = (await request("GET", ["models", model.id], undefined, { quiet: true }).catch(() => model)).download;
    clearTimeout(downloadTimer);
    if (model.download && $("try-download").parentElement.checkVisibility()) downloadTimer = setTimeout(showDownload, 2000);
  }
  const { megabytes, progress, active } = chosenModel().download ?? {};
  const size = `${(megabytes / 1000).toFixed(1)} GB`;
  $("try-download").textContent = !megabytes
    ? ""
    : !active
      ? `The first time, the server downloads ${size} before it answers.`
      : progress < 1
        ? `The server has downloaded ${percent(progress)} of ${size}.`
        : "The server is preparing the model.";
}

function describeModel() {
  const { id, modalities, words } = chosenModel();
  const known = `${counted(words.length, "word")}: ${words.slice(0, 12).join(", ")}${words.length > 12 ? "…" : "."}`;
  $("try-about").textContent = !words.length
    ? "Any English, from sound alone. To have your lips read, go to Teach."
    : `${id === "grid-demo" ? "Knows one studio speaker only, and " : "Knows "}${known}`;
  showDownload();
  $("try-noise").disabled = !modalities.includes("audio");
}

function show(utterance) {
  const tracks = Object.entries(utterance.heard).map(([name, text]) => {
    const weight = name === "audio" ? utterance.audio_weight : 1 - utterance.audio_weight;
    const meter = element("meter", { value: weight, ariaHidden: "true" });
    return element("p", {}, element("b", {}, `${TRACKS[name]}, weight ${percent(weight)}: `), text, meter);
  });
  const verdict = utterance.accepted ? `Confidence ${percent(utterance.confidence)}` : `Not accepted. ${utterance.reason}`;
  const text = element("p", { className: utterance.accepted ? "heard" : "partial", dir: "auto" }, utterance.text);
  return element("li", { className: "card" }, text, element("p", { className: "hint" }, verdict), ...tracks);
}

function draw(points) {
  const canvas = Object.assign($("try-canvas"), { width: video.videoWidth, height: video.videoHeight });
  const pen = Object.assign(canvas.getContext("2d"), { strokeStyle: "#3cff5a", lineWidth: canvas.width / 180, lineJoin: "round" });
  for (const [x, y] of points ?? []) pen.lineTo(x * canvas.width, y * canvas.height);
  pen.stroke();
}

function followClip(_, { mediaTime }) {
  if (clip) draw(outlines.findLast((outline) => outline.time <= mediaTime + 0.02)?.points);
  video.requestVideoFrameCallback(followClip);
}

async function recognise() {
  const own = ++requests;
  $("try-status").textContent = "Recognising…";
  try {
    const transcript = await request("POST", ["transcriptions"], form(clip, options()));
    if (own !== requests) return;
    outlines = transcript.outlines;
    $("try-results").replaceChildren(...transcript.utterances.map(show));
    $("try-status").textContent = [transcript.utterances.length ? "" : "No speech was found.", ...transcript.warnings].join(" ");
    video.currentTime = 0;
    video.play().catch(() => {});
  } catch (error) {
    $("try-status").textContent = "";
    throw error;
  }
}

function reset(file) {
  listener?.stop();
  [clip, outlines] = [file, []];
  requests++;
  $("try-empty").hidden = true;
  $("try-results").replaceChildren();
  video.controls = Boolean(file);
  draw(null);
}

async function openClip(file) {
  if (!file) return;
  reset(file);
  play(video, file);
  await recognise();
}

function goLive() {
  const { modalities } = chosenModel();
  $("try-live").textContent = "Stop";
  const own = (listener = new Listener(() => openCamera(video, modalities), options(), {
    partial: (text) => ($("try-partial").textContent = text),
    final(utterance) {
      $("try-partial").textContent = "";
      $("try-results").prepend(show(utterance));
      $("try-results").children[KEPT_RESULTS]?.remove();
    },
    outline: ({ points }) => draw(points),
    connected: (is, why) => ($("try-status").textContent = is ? "Listening. Say something." : `${why} Reconnecting…`),
    stopped(error) {
      if (listener !== own) return;
      listener = null;
      closeCamera();
      draw(null);
      $("try-live").textContent = "Go live";
      $("try-status").textContent = $("try-partial").textContent = "";
      if (error) complain(error);
    },
  }));
}

async function applySettings() {
  describeModel();
  if (listener) {
    const old = listener;
    goLive();
    old.stop();
  } else if (clip) {
    await recognise();
  }
}

$("try-live").onclick = guarded(() => {
  if (listener) return listener.stop();
  reset(null);
  goLive();
});
$("try-choose").onclick = () => $("try-file").click();
$("try-file").onchange = guarded(({ target }) => openClip(target.files[0]).finally(() => (target.value = "")));
$("try").ondragover = (event) => event.preventDefault();
$("try").ondrop = guarded((event) => {
  event.preventDefault();
  return openClip(event.dataTransfer.files[0]);
});
$("try-model").onchange = $("try-noise").onchange = guarded(applySettings);
$("try-noise").oninput = ({ target }) => (target.ariaValueText = $("try-noise-name").textContent = NOISE_NAMES[target.value]);
video.requestVideoFrameCallback?.(followClip);
