// Building the page. Text only ever goes in as text.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const option = (value, label = value) => element("option", { value }, label);

// A screen reader repeats a status whenever it is written, even if it is the same.
export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function complain(error) {
  write("alert", error?.message ?? error ?? "");
  if (error) dispatchEvent(new CustomEvent("complaint", { detail: error }));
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

// Gives the label of the answer that was chosen, or null. `field` is an element to fill in, if one is needed.
export function ask(question, answers, field = "") {
  const dialog = element("dialog", { ariaLabel: question });
  const buttons = answers.map((answer) => element("button", { value: answer }, answer));
  const cancel = element("button", { value: "", formNoValidate: true }, "Cancel");
  dialog.append(element("form", { method: "dialog" }, element("p", {}, question), field, element("div", { className: "row" }, ...buttons, cancel)));
  document.body.append(dialog);
  // An Enter that was meant for something else must not delete anything.
  cancel.autofocus = !field;
  dialog.showModal();
  return new Promise((answered) => {
    dialog.onclose = () => {
      dialog.remove();
      answered(dialog.returnValue || null);
    };
  });
}

export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function play(video, blob) {
  unload(video);
  video.src = URL.createObjectURL(blob);
  // The server reads formats that a browser cannot show.
  video.play().catch(() => {});
}

export function unload(video) {
  URL.revokeObjectURL(video.src);
  video.srcObject = null;
  video.removeAttribute("src");
  video.load();
}

// Shrinks the text until it fits, for a box that must not grow.
export function fitText(box) {
  const SMALLEST_PIXELS = 11;
  box.style.fontSize = "";
  let pixels = parseFloat(getComputedStyle(box).fontSize);
  while (pixels > SMALLEST_PIXELS && (box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > box.clientWidth + 1)) {
    box.style.fontSize = `${(pixels *= 0.9)}px`;
  }
}

export const pause = (seconds) => new Promise((done) => setTimeout(done, 1000 * seconds));
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
