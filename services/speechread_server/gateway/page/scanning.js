// Scanning for one switch: groups of buttons light up in turn, and a press enters one; then its buttons do.

// A switch bounces and a hand trembles, and a second press would choose the first button unseen.
const DEAF_MILLISECONDS = 300;

const buttonsIn = (group) => (group.matches("button") ? [group] : [...group.querySelectorAll("button")]).filter(canBePressed);
const canBePressed = (button) => button.isConnected && !button.disabled && button.ariaDisabled !== "true";

export class Scanner {
  #group = null;
  #lit = null;
  #timer = null;
  #pressedAt = -Infinity;

  // While `restsOn()` gives a button, the light stays there.
  constructor(screen, restsOn) {
    Object.assign(this, { screen, restsOn });
  }

  get isRunning() {
    return this.#timer !== null;
  }

  start(seconds) {
    this.seconds = seconds;
    this.enter(null);
  }

  stop() {
    clearTimeout(this.#timer);
    this.#lit?.classList.remove("lit");
    this.#timer = this.#lit = this.#group = null;
  }

  // Null is the whole screen.
  enter(group) {
    this.#group = group;
    this.#light(this.#items()[0]);
  }

  press() {
    const [lit, now] = [this.#lit, performance.now()];
    if (now - this.#pressedAt < DEAF_MILLISECONDS) return;
    this.#pressedAt = now;
    const buttons = lit ? buttonsIn(lit) : [];
    if (buttons.length > 1) return this.enter(lit);
    buttons[0]?.click();
    // Paging goes on from where it is. After anything else, talking is the likeliest wish.
    if (buttons[0]?.matches(".scan-stays")) this.#light(lit);
    else this.enter(null);
  }

  #items() {
    return this.#group ? buttonsIn(this.#group) : [...this.screen.querySelectorAll(".scan-group")].filter((group) => buttonsIn(group).length);
  }

  #step() {
    if (this.restsOn()) {
      this.#group = null;
      return this.#light(this.restsOn());
    }
    const items = this.#items();
    const next = items[items.indexOf(this.#lit) + 1];
    // Letting a group's buttons pass is the way out of it.
    if (next) this.#light(next);
    else this.enter(null);
  }

  #light(item) {
    clearTimeout(this.#timer);
    this.#lit?.classList.remove("lit");
    (this.#lit = item)?.classList.add("lit");
    this.#timer = setTimeout(() => this.#step(), 1000 * this.seconds);
  }
}
