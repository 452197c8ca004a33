// The page: joins each control to what it does, and opens the first model.

import { OTHER, SWITCHES } from "./controls.js";
import * as documents from "./documents.js";
import { $, element, notify, worded } from "./dom.js";
import { download } from "./downloads.js";
import * as editor from "./editor.js";
import "./picture.js";
import { choose, move, refresh, remedies, setSwitch } from "./results.js";
import { session, setup } from "./session.js";

const WATCH_EVERY = 2000; // ms

// The text and the files

editor.onEdit((text) => {
  session.draft.text = text;
  session.draft.keepText();
  documents.showState();
  refresh(true);
});
$("#documents").onchange = ({ target }) => documents.open(target.value);
$("#new").onclick = documents.create;
$("#open").onclick = () => documents.pick(documents.openFiles, true);
$("#targets").onclick = () => documents.pick(documents.addTargets);
$("#save").onclick = () => documents.save(false);
$("#save-as").onclick = () => documents.save(true);
$("#undo").onclick = editor.undo;
$("#revert").onclick = documents.revert;
$("#discard").onclick = documents.discard;
remedies.supply = (name) => documents.pick((files) => documents.supply(name, files));
documents.pickForOpening();
document.ondragover = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  if (event.type === "drop") documents.openFiles([...event.dataTransfer.files]);
};
document.onkeydown = (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || event.key.toLowerCase() !== "s") return;
  event.preventDefault();
  if (!$("#dialog").open) documents.save(event.shiftKey);
};
$("#downloads").onclick = ({ target }) => {
  if (!target.dataset.file) return;
  $("#downloads").hidePopover();
  download(target.dataset.file);
};
addEventListener("pagehide", () => session.draft?.flush());
addEventListener("beforeunload", (event) => documents.hasUnkeptWork() && event.preventDefault());
addEventListener("focus", documents.watch);
setInterval(documents.watch, WATCH_EVERY);

// Sliders, switches and panels

const valueOf = (control) => (control.type === "checkbox" ? control.checked : control.value);
for (const name of SWITCHES) $(`#${name}`).onchange = ({ target }) => setSwitch(name, valueOf(target));
for (const [id, name] of Object.entries({ compare: "compare", against: "against", band: "band", question: "why" })) {
  $(`#${id}`).onchange = ({ target }) => choose({ [name]: valueOf(target) });
}
for (const panel of ["why", "changes"]) {
  $(`#${panel} h2 button`).onclick = () => {
    const { unfolded } = session.draft.options;
    choose({ unfolded: unfolded.includes(panel) ? unfolded.filter((own) => own !== panel) : [...unfolded, panel] });
  };
}
const typed = () => ({ other: true, antecedent: $("#antecedent").value.trim(), consequent: $("#consequent").value.trim() });
$("#other").oninput = () => choose(typed(), true);
$("#conditional").onchange = ({ target }) => {
  const [antecedent, consequent] = target.value === OTHER ? [] : JSON.parse(target.value);
  choose(antecedent ? { other: false, antecedent, consequent } : typed());
};
$("#claims .content").onclick = ({ target }) => target.dataset.values && move(JSON.parse(target.dataset.values));
$("#reset").onclick = () => {
  session.draft.sliders.clear();
  session.draft.switches.clear();
  refresh();
};
$("#rewrite").onclick = async () => {
  const { text, problem } = await documents.shownText();
  notify("", problem);
  editor.replaceText(text);
};

// Help

function showHelp(shown) {
  $("#help").hidden = !shown;
  $("#show-help").ariaExpanded = shown;
  if (!shown) $("#show-help").focus();
}
$("#show-help").onclick = () => showHelp($("#help").hidden);
$("#close-help").onclick = () => showHelp(false);
$("#help-words").append(...Object.values(setup.glossary).map((text) => element("p", {}, ...worded(text))));
for (const [kind, choices] of Object.entries(setup.choices)) {
  $(`#help-${kind}`).append(...Object.entries(choices).map(([name, text]) => element("p", {}, ...worded(`\`${name}\` ${text}`))));
}

// The model in the address, or else the first. If that cannot be read either, an example, with the reason.
const named = decodeURIComponent(location.hash.slice(1));
if (!((named && (await documents.open(named))) || (await documents.open(setup.first)))) {
  const message = $("#notice").textContent;
  await documents.open(setup.example);
  notify("", { message });
}
