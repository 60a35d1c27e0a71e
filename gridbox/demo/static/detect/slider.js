// A slider with a number field beside it. Whatever is typed, its value is one that the slider allows.
import { make } from "../shared/dom.js";

/** Fill `element`, which holds the slider's name. Return a function that sets the value. */
export function slider(element, { min = 0, value }, onChange) {
  const [shared, name] = [{ min, max: 1, step: 0.01 }, element.textContent];
  const range = make("input", { type: "range", ariaLabel: name, ...shared });
  const field = make("input", { type: "number", ariaLabel: `${name}, as a number`, ...shared });
  const set = (next) => {
    if (Number.isFinite(next)) range.value = next;
    field.value = range.valueAsNumber.toFixed(2);
    range.style.setProperty("--share", `${(100 * (range.valueAsNumber - min)) / (1 - min)}%`);
    onChange(range.valueAsNumber);
  };
  range.oninput = () => set(range.valueAsNumber);
  field.onchange = () => set(field.valueAsNumber);
  element.append(range, field);
  set(value);
  return set;
}
