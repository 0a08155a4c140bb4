// Stands in for the devices that a test machine lacks, and lets a test steer them through `devices`.
// The camera and microphone play clips on command. Speech and the wake lock are as strict as in Safari.

window.devices = {
  asked: [], spoken: [], played: [], sockets: [], awake: false,
  // How the camera's picture is changed.
  light: 1, zoom: 1,
  // Bytes that each recorder gives instead of what it sees, so that a busy machine drops no pictures.
  tape: null,
  // Safari's recorder gives MP4, in pieces of a second.
  recordsLikeSafari: false,
  // The server's words are dropped, and the test gives its own with `answer`.
  isScripted: false,
  // While this is a list, the server's messages wait in it.
  delayed: null,
  voices: [["Maged", "ar-001"], ["Daniel", "en-GB"], ["Karen", "en-AU"], ["Anna", "de-DE"]].map(([name, lang]) => ({ name, lang, voiceURI: name, default: true, localService: true })),
};

(() => {
  const blobOf = (base64) => new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))], { type: "video/webm" });
  const isInTap = () => ["pointerup", "click", "keydown"].includes(window.event?.type) && window.event.isTrusted;
  const [player, canvas] = [document.createElement("video"), Object.assign(document.createElement("canvas"), { width: 360, height: 288 })];
  let sound, microphone;
  player.muted = true;

  function paint() {
    const pen = Object.assign(canvas.getContext("2d"), { fillStyle: "gray", globalAlpha: 1 });
    pen.fillRect(0, 0, canvas.width, canvas.height);
    const scale = (devices.zoom * canvas.height) / player.videoHeight;
    const [width, height] = [player.videoWidth * scale, player.videoHeight * scale];
    if (width) pen.drawImage(player, (canvas.width - width) / 2, (canvas.height - height) / 2, width, height);
    Object.assign(pen, { fillStyle: "black", globalAlpha: 1 - devices.light }).fillRect(0, 0, canvas.width, canvas.height);
  }

  devices.load = async (base64) => {
    player.src = URL.createObjectURL(blobOf(base64));
    // A video that has never played draws nothing.
    await player.play();
    player.pause();
  };
  devices.perform = async () => {
    player.currentTime = 0;
    await player.play();
    await new Promise((ended) => (player.onended = ended));
  };
  devices.unplug = () => {
    devices.isUnplugged = true;
    devices.stream.getTracks().forEach((track) => track.stop());
  };

  MediaDevices.prototype.getUserMedia = async (wanted) => {
    devices.asked.push(wanted);
    if (devices.isUnplugged || (devices.lacksCamera && wanted.video)) throw new DOMException("", "NotFoundError");
    devices.painter ??= setInterval(paint, 20);
    paint();
    const tracks = wanted.video ? canvas.captureStream(25).getTracks() : [];
    if (wanted.audio) {
      sound ??= new AudioContext();
      microphone ??= sound.createMediaElementSource(Object.assign(player, { muted: false }));
      tracks.push(...microphone.connect(sound.createMediaStreamDestination()).stream.getTracks());
    }
    return (devices.stream = new MediaStream(tracks));
  };

  const Recorder = window.MediaRecorder;
  window.MediaRecorder = function (stream, options) {
    if (devices.tape) {
      return {
        start() { queueMicrotask(() => this.ondataavailable({ data: blobOf(devices.tape) })); },
        stop() { Object.assign(this, { state: "inactive" }).onstop(); },
      };
    }
    if (!devices.recordsLikeSafari) return new Recorder(stream, options);
    const recorder = new Recorder(stream, { ...options, mimeType: "video/mp4", videoKeyFrameIntervalDuration: 1000 });
    return Object.assign(recorder, { start: () => Recorder.prototype.start.call(recorder, 1000) });
  };

  window.WebSocket = class extends WebSocket {
    constructor(url) {
      super(url);
      devices.sockets.push(this);
      this.addEventListener("message", (event) => {
        const { type } = JSON.parse(event.data);
        if (devices.delayed || (devices.isScripted && ["partial", "final"].includes(type))) event.stopImmediatePropagation();
        devices.delayed?.push(() => this.onmessage?.(event));
      });
      this.addEventListener("close", (event) => devices.delayed && event.stopImmediatePropagation());
    }

    send(message) {
      this.start ??= JSON.parse(message);
      super.send(message);
    }
  };
  devices.listening = () => devices.sockets.findLast((socket) => socket.readyState === 1 && socket.start && !socket.start.push_to_talk);
  devices.answer = (utterance) => devices.listening().onmessage({ data: JSON.stringify({ type: "final", utterance }) });
  devices.catchUp = () => [devices.delayed, (devices.delayed = null)][0].forEach((deliver) => deliver());

  let maySpeak = false;
  window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
  const speak = (speech) => {
    maySpeak ||= isInTap();
    if (!maySpeak) return speech.onerror?.({ error: "not-allowed" });
    const microphones = devices.stream?.getAudioTracks().map((track) => track.enabled);
    if (speech.text) devices.spoken.push({ text: speech.text, lang: speech.lang, voice: speech.voice?.name ?? null, microphones });
    setTimeout(() => speech.onend?.());
  };
  Object.assign(speechSynthesis, { speak, getVoices: () => devices.voices });

  const start = AudioBufferSourceNode.prototype.start;
  AudioBufferSourceNode.prototype.start = function () {
    devices.played.push(this.buffer.duration);
    start.call(this);
  };

  const request = async () => {
    if (!isInTap()) throw new DOMException("", "NotAllowedError");
    devices.awake = true;
    return { released: false, release: () => (devices.awake = false) };
  };
  Object.defineProperty(navigator, "wakeLock", { value: { request } });
})();
