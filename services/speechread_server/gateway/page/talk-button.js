// One button for a finger, a key or a switch: a press starts or stops, and letting go after a long press stops too.

const HOLD_MILLISECONDS = 700;
const KEYS = [" ", "Enter"];

// Returns a function that says whether the button is held.
export function workAsTalkButton(button, { toggle, release }) {
  let downAt = null;
  const down = () => {
    if (downAt !== null) return;
    downAt = performance.now();
    toggle();
  };
  const up = () => {
    if (downAt !== null && performance.now() - downAt > HOLD_MILLISECONDS) release();
    downAt = null;
  };
  // A switch sends a key wherever the focus happens to be, so keys count unless another control needs them.
  const isOurs = (event) =>
    KEYS.includes(event.key) && button.offsetParent && (event.target === button || !event.target.closest("a, button, input, select"));
  const onKey = (action) => (event) => {
    if (!isOurs(event)) return;
    event.preventDefault();
    action();
  };
  addEventListener("keydown", onKey(down));
  addEventListener("keyup", onKey(up));
  addEventListener("blur", up);
  let pointed = false;
  button.onpointerdown = (event) => {
    pointed = true;
    button.setPointerCapture(event.pointerId);
    down();
  };
  button.onpointerup = button.onpointercancel = up;
  button.oncontextmenu = (event) => event.preventDefault();
  // Screen readers and voice control click without pressing.
  button.onclick = () => {
    if (!pointed) toggle();
    pointed = false;
  };
  return () => downAt !== null;
}
