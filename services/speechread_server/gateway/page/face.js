// Telling a person whether the camera can read their lips.

// As for a take, in grey levels.
const DARKEST = 40;
// The lips' width, as a share of the picture's shorter side.
const NARROWEST = 0.06;
// Safari sends its pictures in pieces of a second or more, so outlines come in bursts.
const LATE_MILLISECONDS = 4000;
// A blink of the tracker is not worth a warning.
const GONE_SECONDS = 0.7;
const SAMPLE_PIXELS = 16;

export const FACE_NOTES = {
  waiting: "Looking…",
  found: "Face found",
  dark: "Too dark",
  far: "Too far away",
  gone: "No face seen",
  late: "Server is slow",
};

export class FaceWatch {
  #pen = Object.assign(document.createElement("canvas"), { width: SAMPLE_PIXELS, height: SAMPLE_PIXELS }).getContext("2d", { willReadFrequently: true });

  constructor(video) {
    this.video = video;
    this.reset();
  }

  reset() {
    Object.assign(this, { points: undefined, seenAt: -Infinity, answered: performance.now() });
  }

  note({ time, points }) {
    this.answered = performance.now();
    // Each session's clock starts again.
    if (points || time < this.seenAt) this.seenAt = time;
    if (points || time - this.seenAt > GONE_SECONDS) this.points = points;
  }

  // One of the keys of FACE_NOTES.
  get state() {
    const { videoWidth: width, videoHeight: height } = this.video;
    if (performance.now() - this.answered > LATE_MILLISECONDS) return "late";
    if (this.points === undefined || !width) return "waiting";
    if (!this.points) return this.#light(0, 0, width, height) < DARKEST ? "dark" : "gone";
    const [xs, ys] = [this.points.map(([x]) => x * width), this.points.map(([, y]) => y * height)];
    const [left, top] = [Math.min(...xs), Math.min(...ys)];
    const lips = Math.hypot(Math.max(...xs) - left, Math.max(...ys) - top);
    // A window behind the head makes a bright picture of a dark face.
    if (this.#light(left, top - lips / 3, lips, lips) < DARKEST) return "dark";
    return lips < NARROWEST * Math.min(width, height) ? "far" : "found";
  }

  #light(...box) {
    this.#pen.drawImage(this.video, ...box, 0, 0, SAMPLE_PIXELS, SAMPLE_PIXELS);
    const { data } = this.#pen.getImageData(0, 0, SAMPLE_PIXELS, SAMPLE_PIXELS);
    return data.reduce((sum, value, index) => sum + value * [0.3, 0.59, 0.11, 0][index % 4], 0) / SAMPLE_PIXELS ** 2;
  }
}
