// A browser's client for a speechread server: uploads, and live sessions that reconnect. See docs/javascript.md.

const POLL_SECONDS = 0.25;
const RETRY_SECONDS = 2;
// A server that says nothing for this long is asked whether it is still there, and then has as long to answer.
const QUIET_SECONDS = 3;
// By then the server has ended the session anyway.
const GIVE_UP_SECONDS = 30;
// A session that keeps its recording is replaced now and then, or the recording would fill the memory.
const SESSION_SECONDS = 20;
const LONGEST_SESSION_SECONDS = 120;
// Its successor runs beside it for longer than a phrase lasts, so that one of them has each phrase whole.
const OVERLAP_SECONDS = 4;
// Recognition needs a moment of rest before a phrase.
const LEAD_SECONDS = 0.5;

const now = () => performance.now() / 1000;
const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
const unreachable = () => new SpeechreadError({ message: "The server cannot be reached.", code: "unreachable", retryable: true });

export class SpeechreadError extends Error {
  constructor({ message, code, retryable = false }) {
    super(message);
    Object.assign(this, { name: "SpeechreadError", code, retryable });
  }
}

export class Client {
  constructor({ url = new URL(".", import.meta.url), key = null } = {}) {
    this.url = String(url).replace(/\/?$/, "/");
    this.key = key;
  }

  // `path` is the list of parts after /v1, any of which may be a name that someone typed.
  async request(method, path, { json, file, fields = {}, query = {}, signal } = {}) {
    const url = new URL(["v1", ...path].map(encodeURIComponent).join("/"), this.url);
    url.search = new URLSearchParams(query);
    const headers = { ...(this.key && { Authorization: `Bearer ${this.key}` }), ...(json && { "Content-Type": "application/json" }) };
    const body = file ? form(file, fields) : JSON.stringify(json);
    let response, answer;
    try {
      response = await fetch(url, { method, headers, body, signal });
      if (response.status === 204) return null;
      answer = await (response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob());
    } catch (error) {
      throw error.name === "AbortError" && signal?.reason?.name !== "TimeoutError" ? error : unreachable();
    }
    if (response.ok) return answer;
    if (answer.error) throw new SpeechreadError(answer.error);
    // A proxy has answered in the server's place.
    throw response.status >= 500 ? unreachable() : new SpeechreadError({ message: `The request was refused (${response.status}).`, code: "invalid_request" });
  }

  async transcribe(file, options = {}, { onProgress, signal } = {}) {
    const { id } = await this.request("POST", ["jobs"], { file, fields: options, signal });
    try {
      return (await this.follow(["jobs", id], { onProgress, signal })).result;
    } finally {
      // That stops the work, or frees the result. If it fails, the job expires by itself.
      this.request("DELETE", ["jobs", id]).catch(() => {});
    }
  }

  // Waits for a job or a training to end, through any loss of the connection.
  async follow(path, { onProgress, signal } = {}) {
    for (;;) {
      const job = await this.request("GET", path, { signal }).catch((error) => {
        if (!error.retryable) throw error;
      });
      if (job?.state === "done") return job;
      if (job?.error) throw new SpeechreadError(job.error);
      if (job) onProgress?.(job.progress);
      await pause(job ? POLL_SECONDS : RETRY_SECONDS);
    }
  }

  listen(media, options = {}, handlers = {}) {
    return new Listener(this, typeof media === "function" ? media : () => media, options, handlers);
  }

  async isAlive() {
    const asking = fetch(new URL("healthz", this.url), { cache: "no-store", signal: AbortSignal.timeout(1000 * QUIET_SECONDS) });
    return asking.then(({ ok }) => ok, () => false);
  }
}

// Records a MediaStream, with settings that suit recognition.
export function record(stream, onPiece, { keep = true } = {}) {
  const recorder = new MediaRecorder(stream, { videoBitsPerSecond: 1_500_000 });
  const pieces = [];
  recorder.ondataavailable = ({ data }) => {
    if (keep) pieces.push(data);
    onPiece?.(data);
  };
  const stopped = new Promise((done) => (recorder.onstop = done));
  recorder.start(50);
  const soFar = () => new Blob(pieces, { type: pieces[0]?.type });
  return {
    soFar,
    // Safari holds back a second or more, which comes only now.
    async stop() {
      if (recorder.state !== "inactive") recorder.stop();
      await stopped;
      return soFar();
    },
  };
}

function form(file, fields) {
  const body = new FormData();
  body.append("file", file, file.name ?? (file.type.includes("mp4") ? "recording.mp4" : "recording.webm"));
  for (const [name, value] of Object.entries(fields)) if (value !== null && value !== undefined) body.append(name, value);
  return body;
}

// One recording on one socket. Its times are the page's, in seconds.
class Session {
  opened = false;
  speaking = false;
  ended = false;
  isSuccessor = false;
  // Utterances that start later than this are its successor's.
  ownsUntil = Infinity;
  // How far the server has read, which only outlines tell.
  readUntil = null;
  held = [];

  constructor({ client, stream, options, handlers }, onMessage) {
    this.began = this.answered = now();
    this.waiting = [JSON.stringify({ ...options, type: "start", api_key: client.key })];
    this.recorder = record(stream, (piece) => this.send(piece), { keep: Boolean(handlers.keepRecordings) });
    this.socket = new WebSocket(new URL("v1/stream", client.url.replace(/^http/, "ws")));
    this.socket.onopen = () => {
      this.opened = true;
      this.waiting.splice(0).forEach((message) => this.socket.send(message));
    };
    this.socket.onmessage = ({ data }) => {
      const message = JSON.parse(data);
      this.answered = now();
      if (message.type === "outline") this.readUntil = this.began + message.outline.time;
      if (message.type === "partial" || message.type === "final") this.speaking = Boolean(message.text);
      if (message.type === "done" || message.type === "error") this.close();
      onMessage(this, message);
    };
    this.socket.onclose = () => onMessage(this, { type: "error", error: unreachable() });
  }

  send(message) {
    if (this.socket.readyState === WebSocket.OPEN) this.socket.send(message);
    else if (this.socket.readyState === WebSocket.CONNECTING) this.waiting.push(message);
  }

  // The server still answers all that it was sent, and then says "done".
  async end() {
    if (this.ended) return;
    this.ended = true;
    await this.recorder.stop();
    this.send(JSON.stringify({ type: "end" }));
  }

  close() {
    this.socket.onclose = this.socket.onmessage = this.socket.onopen = null;
    this.recorder.stop();
    this.socket.close();
  }
}

// A row of sessions that acts as one. The successor's messages are held until the session before it is done.
class Listener {
  state = "connecting";
  #session = null;
  #successor = null;
  #isDue = false;
  #isAsking = false;
  #isFinishing = false;
  #heardUntil = 0;
  #notBefore = 0;
  #timer = setInterval(() => this.#tick(), 250);

  constructor(client, open, options, handlers) {
    Object.assign(this, { client, open, options, handlers });
    // No handler may run before the caller has its listener.
    queueMicrotask(() => this.#connect());
  }

  finish() {
    this.#isFinishing = true;
    if (!this.#session) return this.stop();
    this.#session.end();
    this.#successor?.end();
  }

  stop(error) {
    if (this.state === "stopped") return;
    this.state = "stopped";
    clearInterval(this.#timer);
    this.#closeSessions();
    this.handlers.onStop?.(error);
  }

  renew(options = this.options) {
    this.options = options;
    if (!this.#session || this.#isFinishing) return;
    if (this.#session.ownsUntil < Infinity) return void (this.#isDue = true);
    this.#successor?.close();
    this.#successor = this.#newSession();
    this.#session.ownsUntil = this.#successor.began + LEAD_SECONDS;
  }

  async #connect() {
    if (this.state === "stopped") return;
    try {
      const stream = await this.open();
      if (this.state === "stopped") return;
      if (isLost(stream)) throw new Error("The camera or microphone has stopped.");
      this.stream = stream;
    } catch (error) {
      return this.stream ? this.#reconnect("no_device") : this.stop(error);
    }
    try {
      this.#session = this.#newSession();
    } catch (error) {
      this.stop(error);
    }
  }

  #reconnect(state, error) {
    this.#closeSessions();
    if (this.#isFinishing) return this.stop(error ?? unreachable());
    setTimeout(() => this.#connect(), 1000 * RETRY_SECONDS);
    this.#enter(state, error);
  }

  #newSession() {
    return new Session(this, (session, message) => this.#receive(session, message));
  }

  #closeSessions() {
    this.#session?.close();
    this.#successor?.close();
    this.#session = this.#successor = null;
  }

  #enter(state, error) {
    if (this.state === state || this.state === "stopped") return;
    this.state = state;
    this.handlers.onState?.(state, error);
  }

  #tick() {
    const session = this.#session;
    if (!session) return;
    if (isLost(this.stream) && !this.#isFinishing) return this.#reconnect("no_device");
    if (now() - session.answered > QUIET_SECONDS) this.#askAfter(session);
    // A server that refuses a session does so at once, and must not look as if it were listening in between.
    else if (session.opened && (this.state === "connecting" || now() - session.began > LEAD_SECONDS)) this.#enter("listening");
    if (this.#session && !this.#isFinishing) this.#handOver(session);
  }

  async #askAfter(session) {
    if (this.#isAsking) return;
    this.#isAsking = true;
    const isAlive = await this.client.isAlive();
    this.#isAsking = false;
    if (session !== this.#session) return;
    if (isAlive && session.opened) session.answered = now();
    else if (now() - session.answered > GIVE_UP_SECONDS) this.#reconnect("offline");
    else if (now() - session.answered > QUIET_SECONDS) this.#enter(isAlive ? "blocked" : "offline");
  }

  #handOver(session) {
    const [successor, age] = [this.#successor, now() - session.began];
    if (!successor) {
      const isOld = this.handlers.keepRecordings && age > (session.speaking ? LONGEST_SESSION_SECONDS : SESSION_SECONDS);
      if (isOld && now() > this.#notBefore) this.#successor = this.#newSession();
      return;
    }
    // Silence from a server that lags proves nothing, so its clock counts where it is known.
    const hasOverlapped = (session.readUntil ?? now()) > successor.began + OVERLAP_SECONDS;
    const isOverdue = now() - successor.began > GIVE_UP_SECONDS;
    if ((hasOverlapped && !session.speaking) || isOverdue) this.#retire();
  }

  #retire() {
    this.#session.ownsUntil = this.#successor.began + LEAD_SECONDS;
    this.#session.end();
  }

  #receive(session, message) {
    if (session !== this.#session && session !== this.#successor) return;
    if (message.type === "error") return this.#fail(session, message.error);
    if (session === this.#successor) {
      if (message.type === "final" || message.type === "done") session.held.push(message);
      // A phrase has just ended, so the session before can end without cutting one.
      if (message.type === "final") this.#retire();
    } else if (message.type === "partial") {
      this.handlers.onPartial?.(message.text);
    } else if (message.type === "outline") {
      this.handlers.onOutline?.(message.outline);
    } else if (message.type === "final") {
      this.#deliver(session, message.utterance);
    } else if (message.type === "done") {
      this.#promote();
    }
  }

  #deliver(session, utterance) {
    const [start, end] = [session.began + utterance.start, session.began + utterance.end];
    const wasDelivered = session.isSuccessor && (start + end) / 2 < this.#heardUntil;
    if (start > session.ownsUntil || wasDelivered) return;
    if (utterance.text) this.#heardUntil = end;
    this.handlers.onFinal?.(utterance, session.recorder.soFar);
  }

  #promote() {
    const successor = this.#successor;
    if (!successor) return this.#isFinishing ? this.stop() : this.#reconnect("offline");
    [this.#session, this.#successor, successor.isSuccessor] = [successor, null, true];
    for (const message of successor.held.splice(0)) this.#receive(successor, message);
    if (this.#isDue) this.renew();
    this.#isDue = false;
  }

  async #fail(session, error) {
    // A device that has slept finds its session timed out.
    if (!error.retryable && error.code !== "idle_timeout") return this.stop(new SpeechreadError(error));
    if (session === this.#successor && this.#session.ownsUntil === Infinity) {
      // The server has no room for two sessions just now. This one goes on, and the next try comes later.
      session.close();
      [this.#successor, this.#notBefore] = [null, now() + RETRY_SECONDS];
      return;
    }
    this.#closeSessions();
    const isBlocked = !session.opened && (await this.client.isAlive());
    this.#reconnect(isBlocked ? "blocked" : "offline", new SpeechreadError(error));
  }
}

function isLost(stream) {
  return stream.getTracks().some((track) => track.readyState === "ended");
}
