// Live recognition that lasts all day.

import { key } from "./api.js";
import { newRecorder } from "./camera.js";

// A session keeps its recording for corrections, so it is replaced now and then, at a moment when nobody speaks.
// That also brings in a model's new version. Its successor runs beside it for a while, so that no speech is cut.
const SESSION_SECONDS = 15;
const LONGEST_SESSION_SECONDS = 120;
const OVERLAP_SECONDS = 2;
const RETRY_SECONDS = 2;

class Session {
  constructor(stream, options, onMessage) {
    this.began = performance.now();
    this.speaking = false;
    this.onMessage = onMessage;
    this.waiting = [JSON.stringify({ type: "start", ...options, api_key: key() })];
    this.recorder = newRecorder(stream, (piece) => this.send(piece));
    this.socket = new WebSocket(new URL("v1/stream", location.href.replace(/^http/, "ws")));
    this.socket.onopen = () => {
      this.waiting.splice(0).forEach((message) => this.socket.send(message));
      onMessage(this, { type: "open" });
    };
    this.socket.onmessage = ({ data }) => onMessage(this, JSON.parse(data));
    this.socket.onclose = () => onMessage(this, { type: "error", error: { retryable: true } });
  }

  get seconds() {
    return (performance.now() - this.began) / 1000;
  }

  send(message) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(message);
    else if (this.socket.readyState === WebSocket.CONNECTING) this.waiting.push(message);
  }

  async end() {
    await this.recorder.stop();
    this.send(JSON.stringify({ type: "end" }));
  }

  close() {
    this.socket.onclose = this.socket.onmessage = this.socket.onopen = null;
    this.recorder.stop();
    this.socket.close();
  }
}

// `open` gives the camera's stream, again if it is lost. `on` has: partial(text), final(utterance, recording),
// outline(outline), connected(isConnected, why), and stopped(error), which is called once.
export class Listener {
  constructor(open, options, on) {
    Object.assign(this, { open, options, on, active: true });
    this.timer = setInterval(() => this.renew(), 250);
    this.connect();
  }

  // Waits for the words of what has been recorded.
  finish() {
    this.finishing = true;
    this.dropSuccessor();
    if (this.session) this.session.end();
    else this.stop();
  }

  stop(error) {
    if (!this.active) return;
    this.active = false;
    clearInterval(this.timer);
    this.session?.close();
    this.dropSuccessor();
    this.on.stopped?.(error);
  }

  async connect() {
    try {
      this.stream = await this.open();
      if (this.active) this.session = this.newSession();
    } catch (error) {
      if (this.stream) this.reconnect();
      else this.stop(error);
    }
  }

  reconnect(why = "The connection is lost.") {
    this.session?.close();
    this.session = null;
    this.dropSuccessor();
    this.on.connected?.(false, why);
    setTimeout(() => this.active && this.connect(), 1000 * RETRY_SECONDS);
  }

  newSession() {
    return new Session(this.stream, this.options, (session, message) => this.receive(session, message));
  }

  dropSuccessor() {
    this.successor?.close();
    this.successor = null;
  }

  renew() {
    const { session, successor } = this;
    if (!session || this.finishing) return;
    if (this.stream.getTracks().some((track) => track.readyState === "ended")) return this.reconnect();
    if (session.speaking && session.seconds < LONGEST_SESSION_SECONDS) return this.dropSuccessor();
    if (successor?.seconds > OVERLAP_SECONDS) {
      session.close();
      [this.session, this.successor] = [successor, null];
    } else if (!successor && session.seconds > SESSION_SECONDS) {
      this.successor = this.newSession();
    }
  }

  receive(session, message) {
    if (session !== this.session) {
      if (message.type === "error") this.dropSuccessor();
    } else if (message.type === "open") {
      this.on.connected?.(true);
    } else if (message.type === "partial") {
      session.speaking = message.text !== "";
      this.on.partial(message.text);
    } else if (message.type === "final") {
      session.speaking = false;
      this.dropSuccessor();
      this.on.final(message.utterance, session.recorder.soFar());
    } else if (message.type === "outline") {
      this.on.outline?.(message.outline);
    } else if (message.type === "done") {
      this.stop();
    } else if (message.type === "error") {
      // A device that has slept finds its session timed out.
      const passing = message.error.retryable || message.error.code === "idle_timeout";
      if (passing && !this.finishing) this.reconnect(message.error.message);
      else this.stop(new Error(message.error.message ?? "The server cannot be reached."));
    }
  }
}
