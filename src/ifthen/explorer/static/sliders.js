// A slider and a box for each parameter. The server reads what is typed in a box, as it reads the text.

import { $, element, rebuild } from "./dom.js";

const pairs = new Map();

// `moved(name, text, typed)` is called with each new value. The values are set only if they are `current`.
export function showSliders(sliders, current, moved) {
  const shape = sliders.map(({ name, min, max, step }) => [name, min, max, step]);
  rebuild($("#sliders"), shape, () => {
    pairs.clear();
    current = true;
    const none = element("p", { className: "caption" }, "A line such as ", element("code", {}, "let s = 0.5"), " makes a slider, and curves.");
    return sliders.length ? sliders.flatMap((slider, index) => row(slider, `slider-${index}`, moved)) : [none];
  });
  for (const { name, value, text } of current ? sliders : []) {
    const [range, box] = pairs.get(name);
    range.value = value;
    if (box !== document.activeElement) box.value = text;
  }
}

export function markInvalid(invalid) {
  for (const [name, [, box]] of pairs) box.ariaInvalid = name === invalid;
}

// Makes a range and a box move together.
export function couple(range, box, moved) {
  range.oninput = () => moved((box.value = range.value), false);
  box.oninput = () => moved(box.value, true);
}

function row({ name, min, max, step }, id, moved) {
  const range = element("input", { type: "range", id, min, max, step });
  const box = element("input", { className: "value", ariaLabel: `Value of ${name}`, autocomplete: "off", spellcheck: false });
  couple(range, box, (text, typed) => moved(name, text, typed));
  pairs.set(name, [range, box]);
  return [element("label", { htmlFor: id, title: name }, name), range, box];
}
