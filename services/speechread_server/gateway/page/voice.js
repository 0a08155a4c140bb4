// Speaking aloud, in a voice of the device's or from a recording.

import { preferences } from "./preferences.js";
import { audioContext } from "./sound.js";

const synthesis = window.speechSynthesis;
let playing;
let isUnlocked = false;
// Not every event of a tap counts, so unlocking is tried on each until some speech has ended.
let hasSpoken = false;

export const voices = () => synthesis?.getVoices() ?? [];
// Android writes "en_GB".
export const languageOf = (tag) => tag.toLowerCase().split(/[-_]/)[0];
export const isVoiceLocked = () => !isUnlocked;

// Safari refuses all speech until some has been asked for inside a tap.
export function unlockVoice() {
  if (preferences.ownVoice) audioContext();
  const silence = synthesis && Object.assign(new SpeechSynthesisUtterance(""), { onend: () => (hasSpoken = true) });
  if (silence && !(isUnlocked && (hasSpoken || synthesis.speaking))) synthesis.speak(silence);
  isUnlocked = true;
}

export function hush() {
  if (synthesis?.speaking || synthesis?.pending) synthesis.cancel();
  playing?.stop();
  playing = null;
}

// Ends when the phrase has been said. `recorded` is an AudioBuffer to play instead.
export function speak(text, recorded) {
  hush();
  return new Promise((said, failed) => {
    // Some browsers never report the end.
    setTimeout(said, 1000 * (3 + (recorded?.duration ?? text.length / 5)));
    if (recorded && (isUnlocked || audioContext().state === "running")) {
      playing = Object.assign(new AudioBufferSourceNode(audioContext(), { buffer: recorded }), { onended: said });
      playing.connect(audioContext().destination);
      return playing.start();
    }
    if (!synthesis) throw new Error("This browser cannot speak aloud.");
    const speech = Object.assign(new SpeechSynthesisUtterance(text), { lang: preferences.language, onend: said });
    const voice = chosenVoice();
    if (voice) Object.assign(speech, { voice, lang: voice.lang });
    speech.onerror = ({ error }) => {
      if (error === "not-allowed") isUnlocked = false;
      if (["canceled", "interrupted"].includes(error)) said();
      else failed(new Error(isUnlocked ? "It could not be spoken aloud. Choose a voice in Settings." : "Tap the screen once, so that it may speak aloud."));
    };
    synthesis.speak(speech);
  });
}

// Null leaves the choice to the device, which knows its best voice for a language: in Safari every voice claims to be
// the default. But an online voice sends the phrase to its maker, so the device chooses only if it has none of those.
function chosenVoice() {
  const picked = voices().find((voice) => voice.voiceURI === preferences.voice);
  if (picked || voices().every((voice) => voice.localService)) return picked ?? null;
  const fitting = voices().filter((voice) => voice.localService && languageOf(voice.lang) === languageOf(preferences.language));
  if (!fitting.length) throw new Error("This device has no voice of its own for the language. Choose one in Settings.");
  return fitting.find((voice) => voice.lang === preferences.language) ?? fitting[0];
}
