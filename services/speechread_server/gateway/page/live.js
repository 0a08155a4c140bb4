// Going live on the Try screen, and saying when the page cannot see, hear or reach the server.

import { client, TROUBLES } from "./api.js";
import { closeCamera, openCamera } from "./camera.js";
import { $, complain, write } from "./dom.js";
import { FACE_NOTES, FaceWatch } from "./face.js";
import { showLiveResult } from "./results.js";
import { levelMeter } from "./sound.js";

// Any microphone that works has more noise than this.
const DEAD_LEVEL = 1e-4;
const DEAF_MILLISECONDS = 3000;
const METER_RANGE_DB = 60;
const video = $("try-video");

// `on` has outline(points) and stopped().
export class Live {
  isFinishing = false;
  #face = new FaceWatch(video);
  #timer = setInterval(() => this.#report(), 100);
  #tracks;
  #stream = null;
  #meter = null;
  #heardAt = 0;

  constructor(model, options, on) {
    this.model = model;
    // A model of the sound alone shows who is speaking if there is a camera, and does without if there is none.
    this.#tracks = [...new Set([...model.modalities, "visual"])];
    $("try-level").hidden = !model.modalities.includes("audio");
    this.listener = client.listen(() => this.#open(), options, {
      onPartial: (text) => write("try-partial", text),
      onFinal(utterance) {
        write("try-partial", "");
        showLiveResult(utterance);
      },
      onOutline: (outline) => {
        this.#face.note(outline);
        on.outline(outline.points);
      },
      onState: () => this.#face.reset(),
      onStop: (error) => {
        this.#close();
        on.stopped();
        if (error) complain(error);
      },
    });
    this.#report();
  }

  // Waits for the words that were just said, unless it is asked twice.
  finish() {
    if (this.isFinishing) return this.listener.stop();
    this.isFinishing = true;
    this.listener.finish();
  }

  async #open() {
    const stream = await openCamera(video, this.#tracks).catch((error) => {
      if (this.#tracks.length === this.model.modalities.length) throw error;
      return openCamera(video, (this.#tracks = this.model.modalities));
    });
    if (stream !== this.#stream && stream.getAudioTracks().length && this.listener.state !== "stopped") {
      this.#meter?.close();
      [this.#meter, this.#heardAt] = [levelMeter(stream), performance.now()];
    }
    return (this.#stream = stream);
  }

  #close() {
    clearInterval(this.#timer);
    this.#meter?.close();
    closeCamera();
    $("try-level").hidden = $("try-certificate").hidden = true;
    for (const id of ["try-status", "try-partial"]) write(id, "");
  }

  #report() {
    const [{ state }, level] = [this.listener, this.#meter?.level() ?? null];
    if (level === null || level > DEAD_LEVEL) this.#heardAt = performance.now();
    $("try-level").value = level ? 1 + (20 * Math.log10(level)) / METER_RANGE_DB : 0;
    $("try-certificate").hidden = state !== "blocked";
    write("try-status", TROUBLES[state] ?? (this.isFinishing ? "Reading the last words…" : this.#obstacles() || "Listening. Say something."));
  }

  #obstacles() {
    const face = this.model.modalities.includes("visual") && !this.model.mouth_only ? this.#face.state : "found";
    const isDeaf = performance.now() - this.#heardAt > DEAF_MILLISECONDS;
    return [["found", "waiting"].includes(face) ? "" : `${FACE_NOTES[face]}.`, isDeaf ? "The microphone hears nothing. Is it muted?" : ""].join(" ").trim();
  }
}
