// The camera and microphone, of which the page holds at most one.

const PROBLEMS = {
  NotAllowedError: "The browser was not allowed to use the camera or microphone. Allow it beside the address, then try again.",
  NotFoundError: "No camera or microphone was found.",
  // WebKit says this when there is none.
  OverconstrainedError: "No camera or microphone was found.",
  NotReadableError: "Another program is using the camera or microphone.",
};
let held = null;

// `modalities` are a model's: the microphone is opened only for "audio".
export function openCamera(video, modalities) {
  const wanted = JSON.stringify([video.id, modalities]);
  if (held?.wanted !== wanted || held.stream?.getTracks().some((track) => track.readyState === "ended")) {
    closeCamera();
    const own = (held = { wanted });
    own.opening = open(modalities).then(
      (stream) => {
        if (held !== own) return stop(stream);
        video.srcObject = own.stream = stream;
        video.play().catch(() => {});
        return stream;
      },
      (error) => {
        if (held === own) held = null;
        throw new Error(PROBLEMS[error.name] ?? error.message);
      },
    );
  }
  return held.opening;
}

export function closeCamera() {
  if (held?.stream) stop(held.stream);
  held = null;
}

async function open(modalities) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers give a camera only to localhost or HTTPS. Start the server with: speechread serve --lan");
  }
  // A browser's own noise removal bends speech, and the models have learnt to do without it.
  const audio = modalities.includes("audio") && { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const video = modalities.includes("visual") && { facingMode: "user", width: { ideal: 640 }, frameRate: { ideal: 30 } };
  return navigator.mediaDevices.getUserMedia({ audio, video });
}

function stop(stream) {
  stream.getTracks().forEach((track) => track.stop());
  return stream;
}
