// Finding variables in the picture, and what a click on a state offers. The click itself changes nothing.

import { $, button, notify } from "./dom.js";
import * as editor from "./editor.js";
import { choose, move, refresh } from "./results.js";
import { request } from "./server.js";
import { session } from "./session.js";
import { couple } from "./sliders.js";

const menu = $("#offers");

function seek(search, typed) {
  $("#search").value = search;
  return choose({ search, page: 0 }, typed);
}

function unused(stem) {
  const taken = (name) => new RegExp(`\\b${name}\\b`).test(session.draft.text) || session.names.variables.some((own) => own.name === name);
  let count = 1;
  while (taken(stem + count)) count++;
  return stem + count;
}

// The first move writes the lines. The later ones move the slider that those made.
function learner(quantity, parameter, [low, high]) {
  let written = null;
  return async (text, typed) => {
    if (!parameter) {
      parameter = unused("p");
      const confidence = $("#learn-partly").checked && unused("c");
      const learn = `learn ${quantity} = ${parameter}${confidence ? ` with confidence ${confidence}` : ""}`;
      const start = typed ? $("#learn-box").defaultValue : text; // half a number must not reach the text
      editor.append(`let ${parameter} = ${start} in [${low}, ${high}]`, ...(confidence ? [`let ${confidence} = 0.8 in [0, 1]`] : []), learn);
      $("#learn-partly").disabled = true;
      written = refresh();
    }
    await written;
    move([[parameter, text]], typed);
  };
}

// The server is asked afresh, as the slider may have added lines since the menu opened.
async function observe(quantity, index) {
  const scene = session.draft.scene({ quantity });
  const { findings, problem } = await request("offers", scene);
  notify("", problem);
  if (!problem && scene.key === session.draft.key && scene.text === session.draft.text) editor.replaceText(findings[index].text);
}

async function offer(row) {
  const { draft } = session;
  const { quantity, variable } = row.dataset;
  const found = await request("offers", draft.scene({ quantity }));
  notify("", found.problem);
  if (found.problem || draft !== session.draft) return;
  const [range, box, [low, high]] = [$("#learn-range"), $("#learn-box"), found.ends];
  const slider = session.view.sliders.find(({ name }) => name === found.parameter);
  $("#quantity").textContent = quantity;
  $("#learning").hidden = found.line && !slider;
  $("#show-line").parentElement.hidden = !found.line;
  $("#partly").hidden = found.line;
  Object.assign($("#learn-partly"), { checked: false, disabled: false });
  Object.assign(range, slider ? { min: slider.min, max: slider.max, step: slider.step } : { min: low, max: high, step: found.step });
  range.value = slider?.value ?? found.value;
  box.value = box.defaultValue = slider?.text ?? (found.value || range.value);
  couple(range, box, learner(quantity, slider?.name, found.ends));
  const closing = (action) => () => {
    menu.hidePopover();
    action();
  };
  $("#observing").hidden = !found.findings.length;
  $("#observe").replaceChildren(...found.findings.map(({ label }, index) => button(label, closing(() => observe(quantity, index)), "")));
  $("#ask").hidden = found.asked;
  const actions = {
    ask: () => editor.append(`ask ${quantity}`),
    neighbours: () => seek(variable).then(() => rowOf(quantity)?.focus()),
    "show-line": () => editor.jump(found.line),
  };
  for (const [id, action] of Object.entries(actions)) $(`#${id}`).onclick = closing(action);
  row.focus({ preventScroll: true }); // the focus returns there when the menu closes
  menu.showPopover();
  place(row.getBoundingClientRect());
  [...menu.querySelectorAll("input, button")].find((control) => control.offsetParent).focus({ preventScroll: true });
}

const rowOf = (quantity) => $(`#network [data-quantity="${CSS.escape(quantity)}"]`);

function place({ left, top, bottom }) {
  const below = bottom + menu.offsetHeight + 8 < innerHeight;
  menu.style.left = `${Math.max(8, Math.min(left, document.documentElement.clientWidth - menu.offsetWidth - 8))}px`;
  menu.style.top = `${Math.max(8, below ? bottom + 4 : top - menu.offsetHeight - 4)}px`;
}

$("#network").onclick = $("#network").onkeydown = (event) => {
  const row = event.target.closest("[data-quantity]");
  if (!row || (event.type === "keydown" && event.key !== "Enter" && event.key !== " ")) return;
  event.preventDefault();
  offer(row);
};
menu.addEventListener("focusout", ({ relatedTarget }) => relatedTarget && !menu.contains(relatedTarget) && setTimeout(() => menu.hidePopover()));
$("#learn-box").onkeydown = (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  menu.hidePopover();
};
$("#search").oninput = ({ target }) => seek(target.value, true);
$("#skip").onclick = () => $("#answers").focus();
for (const [id, step] of [["previous", -1], ["next", 1]]) {
  $(`#${id}`).onclick = ({ target }) => target.ariaDisabled !== "true" && choose({ page: session.view.picture.page + step });
}
