// Phrases in the person's own voice, from their takes. They are fetched ahead, so they play while the server is away.

import { request } from "./api.js";
import { audioContext } from "./sound.js";

const SILENT_PEAK = 0.01;
// Speech lies above this share of its peak. The margin keeps soft beginnings and endings.
const SPEECH_SHARE = 0.1;
const MARGIN_SECONDS = 0.2;
const PLAYED_PEAK = 0.9;
// By take: its speech, or null if it has none.
const speeches = new Map();
let loading = Promise.resolve();

// The earliest takes come first, for a voice that is failing was at its best then.
export function loadOwnVoice({ name, takes }) {
  loading = loading.catch(() => {}).then(async () => {
    for (const id of speeches.keys()) if (!takes?.some((take) => take.id === id)) speeches.delete(id);
    for (const { id, text } of takes ?? []) {
      if (speeches.has(id) || ownSpeech({ takes }, text)) continue;
      const content = await (await request("GET", ["lessons", name, "takes", id])).arrayBuffer();
      speeches.set(id, await audioContext().decodeAudioData(content).then(speechIn, () => null));
    }
  });
  return loading;
}

export function ownSpeech({ takes }, text) {
  return takes?.filter((take) => take.text === text).map(({ id }) => speeches.get(id)).find(Boolean);
}

function speechIn(recording) {
  const [samples, { sampleRate }] = [recording.getChannelData(0), recording];
  const peak = samples.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
  if (peak < SILENT_PEAK) return null;
  const [isLoud, margin] = [(sample) => Math.abs(sample) > SPEECH_SHARE * peak, Math.round(MARGIN_SECONDS * sampleRate)];
  const spoken = samples.subarray(Math.max(samples.findIndex(isLoud) - margin, 0), samples.findLastIndex(isLoud) + margin);
  const speech = new AudioBuffer({ length: spoken.length, sampleRate });
  speech.copyToChannel(spoken.map((sample) => (sample * PLAYED_PEAK) / peak), 0);
  return speech;
}
