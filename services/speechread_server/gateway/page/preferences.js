// What this device remembers. Nothing here is sent to the server.

const DEFAULTS = {
  aloud: true,
  always: false,
  learn: true,
  language: navigator.language,
  voice: "",
  ownVoice: false,
  yes: "Yes",
  no: "No",
  scanning: false,
  scanSeconds: 1.5,
  tapAnywhere: false,
  // The person's model and phrases as they were last read, for when the server is away.
  known: null,
};

export const preferences = new Proxy(DEFAULTS, {
  get: (defaults, name) => JSON.parse(localStorage.getItem(`use-${name}`)) ?? defaults[name],
  set: (_, name, value) => (localStorage.setItem(`use-${name}`, JSON.stringify(value)), true),
});
