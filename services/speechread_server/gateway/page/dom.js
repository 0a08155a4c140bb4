// Building the page. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function complain(error) {
  $("alert").textContent = error?.message ?? error ?? "";
}

// For event handlers: shows what goes wrong, and clears the last complaint.
export function guarded(action) {
  return async (...details) => {
    complain("");
    try {
      await action(...details);
    } catch (error) {
      complain(error);
    }
  };
}

export function button(label, action, properties = {}) {
  return element("button", { type: "button", onclick: guarded(action), ...properties }, label);
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function play(video, blob) {
  URL.revokeObjectURL(video.src);
  video.srcObject = null;
  video.src = URL.createObjectURL(blob);
  // The server reads formats that a browser cannot show.
  video.play().catch(() => {});
}

export const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
