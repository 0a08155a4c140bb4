// The page's one audio context. Browsers keep it suspended until it is resumed inside a tap.

let context;

export function audioContext() {
  context ??= new AudioContext();
  if (context.state !== "running") context.resume().catch(() => {});
  return context;
}

// `level()` gives the microphone's present peak, from 0 to 1, or null while the browser keeps that back.
export function levelMeter(stream) {
  const [source, analyser] = [audioContext().createMediaStreamSource(stream), context.createAnalyser()];
  const samples = new Float32Array(analyser.fftSize);
  source.connect(analyser);
  return {
    level() {
      analyser.getFloatTimeDomainData(samples);
      return context.state === "running" ? samples.reduce((peak, sample) => Math.max(peak, Math.abs(sample)), 0) : null;
    },
    close: () => source.disconnect(),
  };
}
