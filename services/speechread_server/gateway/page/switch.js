// The person's switch on the Use screen: a key, or a finger on the talk button. Letting go after a long press counts too.

const HOLD_MILLISECONDS = 700;

// `on` has press(byKey), release() and takesEveryTap(). Returns a function that says whether it is held.
export function workSwitch(screen, talkButton, on) {
  let downAt = null;
  let hasTabbed = false;
  let pointedAt = -Infinity;
  const down = (byKey) => {
    if (downAt !== null) return;
    downAt = performance.now();
    on.press(byKey);
  };
  const up = () => {
    if (downAt !== null && performance.now() - downAt > HOLD_MILLISECONDS) on.release();
    downAt = null;
  };
  // A switch sends its key wherever the focus happens to be. Only someone who moves it with Tab keeps Enter.
  const isOurs = ({ key, target }) => !screen.hidden && !target.closest("dialog") && (key === " " || (key === "Enter" && (!hasTabbed || target === talkButton)));
  addEventListener("keydown", (event) => {
    hasTabbed ||= event.key === "Tab";
    if (!isOurs(event)) return;
    event.preventDefault();
    if (!event.repeat) down(true);
  });
  addEventListener("keyup", (event) => {
    if (!isOurs(event)) return;
    event.preventDefault();
    up();
  });
  addEventListener("blur", up);
  for (const type of ["pointerdown", "hashchange"]) addEventListener(type, () => (hasTabbed = false));

  talkButton.onpointerdown = (event) => {
    if (on.takesEveryTap()) return;
    talkButton.setPointerCapture(event.pointerId);
    down(false);
  };
  talkButton.onpointerup = talkButton.onpointercancel = ({ timeStamp }) => {
    pointedAt = timeStamp;
    up();
  };
  screen.oncontextmenu = (event) => event.preventDefault();
  // Screen readers, voice control and scanning click without pressing.
  talkButton.onclick = ({ isTrusted, timeStamp }) => (!isTrusted || timeStamp - pointedAt > HOLD_MILLISECONDS) && on.press(false);
  const takeTap = (event) => {
    if (!event.isTrusted || !on.takesEveryTap()) return;
    event.stopPropagation();
    on.press(true);
  };
  screen.addEventListener("click", takeTap, { capture: true });
  return () => downAt !== null;
}
