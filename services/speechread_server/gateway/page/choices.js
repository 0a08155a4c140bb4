// Three choices and "none of these", in places of their own that nothing else ever takes.

import { $, fitText } from "./dom.js";

// A finger that was already on its way must not choose what has only just appeared.
const SETTLE_MILLISECONDS = 600;
const places = [...$("choices").children];
let settling;

// Each of `choices` has `shown` and `pick()`. `none` is the same, for the last place. With neither, all is cleared.
export function offer(choices = [], none = null) {
  const offered = [choices[0], choices[1], choices[2], none];
  clearTimeout(settling);
  places.forEach((place, index) => {
    const choice = offered[index];
    place.textContent = choice?.shown ?? "";
    place.classList.toggle("vacant", !choice);
    place.ariaDisabled = "true";
    place.onclick = () => place.ariaDisabled === "false" && choice.pick();
    fitText(place);
  });
  settling = setTimeout(() => {
    places.forEach((place, index) => (place.ariaDisabled = String(!offered[index])));
    if (offered.some(Boolean)) $("choices").dispatchEvent(new Event("offered"));
  }, SETTLE_MILLISECONDS);
}
