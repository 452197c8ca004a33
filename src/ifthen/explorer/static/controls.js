// The switches and menus, as the last reply and the draft have them.

import { $, caption, element, offer, rebuild } from "./dom.js";
import { session, setup } from "./session.js";

export const SWITCHES = ["reading", "divergence", "keep_structure", "compromise"];
export const OTHER = "other";
const same = (names) => names.map((name) => [name, name]);

// For a model that has only just been opened: nothing of the last one may stay on show.
export function resetControls() {
  const { options } = session.draft;
  showSwitches(SWITCHES.map((name) => ({ name, value: Object.keys(setup.choices[name] ?? {})[0] })));
  for (const name of SWITCHES) $(`#${name}`).disabled = true;
  for (const name of ["compare", "search", "antecedent", "consequent"]) $(`#${name}`).value = options[name];
  $("#band").checked = options.band;
  showDifferences([], []);
}

export function showControls() {
  const { draft, view } = session;
  // A move is forgotten once the text says something else.
  for (const [moves, controls] of [[draft.sliders, view.sliders], [draft.switches, view.switches]]) {
    for (const [name, [, written]] of moves) {
      if (!controls.some((own) => own.name === name && own.written === written)) moves.delete(name);
    }
  }
  draft.keepControls();
  showSwitches(view.switches);
  showDifferences(view.sliders.filter(({ moved }) => moved), view.switches.filter(({ value, written }) => value !== written));
  const names = view.sliders.map(({ name }) => name);
  offer($("#against"), same(names), names.includes(draft.options.against) ? draft.options.against : names[0]);
  offer($("#question"), same(view.questions), view.questions.includes(draft.options.why) ? draft.options.why : view.questions[0]);
  $("#question").hidden = view.questions.length < 2 || !draft.options.unfolded.includes("why");
  $("#targets").hidden = !view.isTable;
  $("#changed").hidden = view.isTable;
  showConditionals();
  const what = view.isTable ? "Rows with weights" : "Revised network";
  rebuild($("#revised"), view.revisedFormats, () => [
    element("span", {}, what),
    ...view.revisedFormats.map(([suffix, title]) => {
      const button = element("button", { title, ariaLabel: `${what} as ${suffix}` }, suffix);
      button.dataset.file = `revised${suffix}`;
      return button;
    }),
  ]);
}

function showSwitches(switches) {
  for (const { name, value, written = value } of switches) {
    const [control, choices] = [$(`#${name}`), setup.choices[name]];
    control.disabled = false;
    control.parentElement.classList.toggle("differs", value !== written);
    if (!choices) control.checked = value;
    else {
      offer(control, same([...new Set([...Object.keys(choices), written])]), value);
      caption($(`#about-${name}`), choices[value] ?? "As the text says.");
    }
  }
}

function showDifferences(sliders, switches) {
  const spelled = ({ name, value }) => (setup.choices[name] ? `${name} ${value}` : `${name.replace("_", " ")} ${value ? "on" : "off"}`);
  const differences = [...switches.map(spelled), ...sliders.map(({ name, text }) => `${name} = ${text}`)];
  $("#differences").textContent = differences.length ? `Unlike the text: ${differences.join(", ")}` : "";
  $("#moved").className = switches.length ? "differs" : sliders.length ? "" : "idle";
}

function showConditionals() {
  const { options } = session.draft;
  const learned = session.view.conditionals.map((pair) => [JSON.stringify(pair), `if ${pair[0]} then ${pair[1]}`]);
  const chosen = JSON.stringify([options.antecedent, options.consequent]);
  if (!options.other && !learned.some(([key]) => key === chosen)) options.antecedent = options.consequent = "";
  const shown = options.antecedent ? chosen : learned.at(-1)?.[0];
  offer($("#conditional"), [...learned, [OTHER, "a conditional of your choice"]], options.other || !shown ? OTHER : shown);
  $("#other").hidden = $("#conditional").value !== OTHER;
}
