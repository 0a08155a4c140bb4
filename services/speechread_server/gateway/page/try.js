// The Try screen: a clip or the camera, with any model.

import { client, listModels, request } from "./api.js";
import { $, counted, guarded, option, percent, play, unload, write } from "./dom.js";
import { Live } from "./live.js";
import { personName } from "./person.js";
import { clearResults, showTranscript } from "./results.js";

const NOISE_NAMES = ["none", "faint", "faint", "light", "light", "moderate", "moderate", "loud", "loud", "very loud", "deafening"];
const DOWNLOAD_POLL_MILLISECONDS = 1500;
const video = $("try-video");
let live, clip, upload, downloadTimer;
let models = [];
let outlines = [];

const chosenModel = () => models.find(({ id }) => id === $("try-model").value);

export async function enter() {
  const wanted = $("try-model").value || personName();
  models = await listModels();
  $("try-model").replaceChildren(...models.map(({ id }) => option(id)));
  $("try-model").value = (models.find(({ id }) => id === wanted) ?? models.find((model) => model.default) ?? models[0]).id;
  describeModel();
}

export function leave() {
  live?.listener.stop();
  clearTimeout(downloadTimer);
  video.pause();
}

function options() {
  const [level, grammar] = [$("try-noise").disabled ? 0 : Number($("try-noise").value), $("try-grammar").value.trim()];
  return {
    model: chosenModel().id,
    outlines: true,
    ...(level && { added_noise_db: 6 * level - 62 }),
    ...(grammar && { grammar }),
    ...($("try-lips").checked && { require_lips: true }),
  };
}

// Any client's request may start the download, so it is watched for as long as the model lacks its network.
async function showDownload() {
  const model = chosenModel();
  if (model.download) model.download = (await request("GET", ["models", model.id]).catch(() => model)).download;
  const { megabytes, progress, active } = chosenModel().download ?? {};
  const text = progress < 1 ? `The server has downloaded ${percent(progress)} of ${(megabytes / 1000).toFixed(1)} GB.` : "The server is preparing the model.";
  write("try-download", megabytes && (active || upload || live) ? text : "");
  clearTimeout(downloadTimer);
  if (megabytes && !$("try").hidden) downloadTimer = setTimeout(showDownload, DOWNLOAD_POLL_MILLISECONDS);
}

function describeModel() {
  const { id, modalities, words } = chosenModel();
  const known = `${counted(words.length, "word")}: ${words.slice(0, 12).join(", ")}${words.length > 12 ? "…" : "."}`;
  write("try-about", !words.length ? "Any English, by ear. Your lips show whether it is you who speaks. To have words read from them, go to Teach." : `${id === "grid-demo" ? "Knows one studio speaker only, and " : "Knows "}${known}`);
  $("try-noise").disabled = !modalities.includes("audio");
  showDownload();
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

function playFrom(seconds) {
  video.currentTime = seconds;
  video.play().catch(() => {});
}

function cancel(status = "") {
  upload?.abort();
  upload = null;
  $("try-working").hidden = true;
  write("try-status", status);
}

async function recognise() {
  cancel("Sending the clip…");
  clearResults();
  const { signal } = (upload = new AbortController());
  $("try-progress").removeAttribute("value");
  $("try-working").hidden = false;
  const onProgress = (share) => {
    write("try-status", share ? `Recognising: ${percent(share)}` : "Recognising…");
    if (share) $("try-progress").value = share;
  };
  try {
    const transcript = await client.transcribe(clip, options(), { onProgress, signal });
    if (signal.aborted) return;
    cancel([transcript.utterances.length ? "" : "No speech was found.", ...transcript.warnings].join(" ").trim());
    outlines = transcript.outlines;
    showTranscript(transcript, playFrom);
    if (!$("try").hidden) playFrom(0);
  } catch (error) {
    // The failure of a clip that has since been replaced is nobody's concern.
    if (signal.aborted) return;
    cancel();
    throw error;
  }
}

function reset(file) {
  live?.listener.stop();
  cancel();
  clearResults();
  unload(video);
  [clip, outlines] = [file, []];
  $("try-empty").hidden = true;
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
  write("try-live", "Stop");
  $("try-empty").hidden = true;
  const stopped = () => {
    live = null;
    draw(null);
    unload(video);
    $("try-empty").hidden = false;
    write("try-live", "Go live");
  };
  live = new Live(chosenModel(), options(), { outline: draw, stopped });
}

async function applySettings() {
  describeModel();
  if (live?.model === chosenModel()) {
    live.listener.renew(options());
  } else if (live) {
    live.listener.stop();
    goLive();
  } else if (clip) {
    await recognise();
  }
}

$("try-live").onclick = guarded(() => {
  if (live) return live.finish();
  reset(null);
  goLive();
});
$("try-choose").onclick = () => $("try-file").click();
$("try-file").onchange = guarded(({ target }) => {
  const [file] = target.files;
  target.value = "";
  return openClip(file);
});
$("try-cancel").onclick = () => cancel("Cancelled.");
addEventListener("drop", (event) => !$("try").hidden && chosenModel() && guarded(openClip)(event.dataTransfer.files[0]));
$("try-model").onchange = $("try-noise").onchange = $("try-lips").onchange = $("try-apply").onclick = guarded(applySettings);
$("try-noise").oninput = ({ target }) => (target.ariaValueText = $("try-noise-name").textContent = NOISE_NAMES[target.value]);
$("try-certificate").append($("certificate-steps").cloneNode(true));
$("try-certificate").lastChild.removeAttribute("id");
video.requestVideoFrameCallback?.(followClip);
