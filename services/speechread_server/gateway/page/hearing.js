// The Use screen's camera and its live session, which only watches for the face until the person wants to talk.

import { client } from "./api.js";
import { openCamera } from "./camera.js";
import { $, write } from "./dom.js";
import { FACE_NOTES, FaceWatch } from "./face.js";

const face = new FaceWatch($("use-video"));

// `on` has partial(text), final(utterance, recording), state(state or null), change() and stopped(error, wasFinishing).
export class Hearing {
  isListening = false;
  isFinishing = false;
  #listener = null;
  #stream = null;
  #isMuted = false;
  #timer = setInterval(() => this.#showFace(), 400);

  constructor(name, model, on) {
    Object.assign(this, { name, model, on });
    this.seesFace = model.modalities.includes("visual") && !model.mouth_only;
    $("use-video").hidden = !model.modalities.includes("visual");
    face.reset();
  }

  // No sound is sent, and nothing is recognised or kept.
  watch() {
    const pictures = async () => new MediaStream((await this.#camera()).getVideoTracks());
    this.#replace(this.seesFace ? [pictures, { modality: "visual", push_to_talk: true }] : null, false);
  }

  // A new session has the model's latest version.
  listen() {
    this.#replace([() => this.#camera(), {}], true);
  }

  // The second press does not wait for the server.
  finish() {
    if (!this.isListening) return;
    if (this.isFinishing) return this.watch();
    this.isFinishing = true;
    this.on.change();
    this.#listener.finish();
  }

  takeUp(model) {
    if (model.version !== this.model.version && this.isListening) this.#listener.renew();
    this.model = model;
  }

  // Otherwise the page would hear its own voice, and repeat itself for ever.
  mute(isMuted) {
    this.#isMuted = isMuted;
    this.#stream?.getAudioTracks().forEach((track) => (track.enabled = !isMuted));
  }

  close() {
    clearInterval(this.#timer);
    this.#replace(null, false);
    this.#showFace();
  }

  async #camera() {
    this.#stream = await openCamera($("use-video"), this.model.modalities);
    this.mute(this.#isMuted);
    return this.#stream;
  }

  #replace(session, isListening) {
    const old = this.#listener;
    Object.assign(this, { isListening, isFinishing: false });
    this.#listener = session && this.#start(...session);
    old?.stop();
    if (!session) this.on.state(null);
    this.on.change();
  }

  #start(open, options) {
    const own = client.listen(open, { model: this.name, outlines: this.seesFace, ...options }, {
      keepRecordings: this.isListening,
      onPartial: this.on.partial,
      onFinal: this.on.final,
      onOutline: (outline) => face.note(outline),
      onState: this.on.state,
      onStop: (error) => {
        if (own !== this.#listener) return;
        const { isFinishing } = this;
        // After a refusal, watching would only be refused again. The next press tries anew.
        if (error && !error.retryable) this.#replace(null, false);
        else this.watch();
        this.on.stopped(error, isFinishing);
      },
    });
    return own;
  }

  #showFace() {
    const isWatched = this.seesFace && ["connecting", "listening"].includes(this.#listener?.state);
    const state = isWatched ? face.state : "";
    if (!isWatched) face.reset();
    $("use-face").dataset.state = state;
    write("use-face-note", FACE_NOTES[state] ?? "");
  }
}
