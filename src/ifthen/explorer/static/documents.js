// Opening models and files, keeping their drafts, and saving them.

import { $, button, element, inquire, notify, warn } from "./dom.js";
import { Draft } from "./draft.js";
import * as editor from "./editor.js";
import { refresh, restart } from "./results.js";
import { request } from "./server.js";
import { session, setup } from "./session.js";

const CHANGED_ON_DISK = "The file has changed since you edited it here. Revert reads it again.";
const unkept = new Map(); // drafts that the server could not keep stay in the tab, by key
const plainName = (name) => name.split(/[/\\]/).at(-1);
const quoted = (name) => `"${name.replaceAll('"', '""')}"`;
let opening;

async function showMenu() {
  const { documents, problem } = await request("menu");
  if (problem) return;
  const groups = [...Map.groupBy(documents, ({ group }) => group)];
  const options = (own) => own.map(({ key, title }) => new Option(title, key));
  $("#documents").replaceChildren(...groups.map(([label, own]) => element("optgroup", { label }, ...options(own))));
  $("#documents").value = session.draft?.key;
  document.title = `${$("#documents").selectedOptions[0]?.text ?? "No model"} · ifthen`;
}

export function showState() {
  const { text, original, kind, place, failure } = session.draft;
  const edited = text !== original;
  $("#state").textContent = failure ? "not kept" : edited ? "draft, not saved" : "";
  $("#model-heading").title = $("#state").title = place;
  $("#undo").hidden = !editor.canUndo();
  $("#revert").hidden = kind === "new" || (kind === "example" && !edited);
  $("#discard").hidden = session.draft.key === `example:${session.draft.stem}` && !edited;
}

function rebound() {
  history.replaceState(null, "", `#${encodeURIComponent(session.draft.key)}`);
  session.draft.keepControls();
  showState();
  return showMenu();
}

// Resolves to whether the model could be opened. `pinned` gives uploads for the files that it names.
export async function open(key, pinned = []) {
  opening = key;
  await session.draft?.writing;
  const reply = await request("document", { key });
  if (opening !== key) return true;
  notify("", reply.problem);
  if (reply.problem) return void ($("#documents").value = session.draft?.key);
  if (session.draft) editor.release(session.draft);
  if (session.draft?.failure) unkept.set(session.draft.key, session.draft);
  const draft = (session.draft = unkept.get(key) ?? new Draft(reply));
  unkept.delete(key);
  draft.onkept = (copied) => draft === session.draft && kept(copied);
  for (const pair of pinned) draft.pinned.set(...pair);
  editor.show(draft);
  warn(draft.failure);
  if (reply.source !== null && reply.source !== draft.original) notify(CHANGED_ON_DISK);
  if (reply.source === null && reply.place) notify(reply.savesInPlace ? "There is no such file yet. Save makes it." : `This is the draft of ${reply.place}.`);
  if (pinned.length) draft.keepText();
  restart();
  await rebound();
  return true;
}

function kept(copied) {
  warn(session.draft.failure);
  showState();
  if (!copied) return;
  notify("Another tab had changed this model, so this tab now has a copy of its own. Both are in the menu.");
  rebound();
}

// Looks for changes by other programs and other tabs.
export async function watch() {
  const { draft, watched } = session;
  if (!draft || draft.writing || document.hidden) return;
  if (draft.failure) return draft.keepText();
  const known = draft.version;
  const { stamp, version, signature, problem } = await request("watch", { key: draft.key, pinned: [...draft.pinned], files: watched.files });
  if (draft !== session.draft || draft.writing || draft.version !== known) return;
  const behind = version && version !== known && { message: "This model has been changed in another tab.", hint: "Typing here makes a copy." };
  warn(problem ?? (behind || null), ...(problem ? [] : [button("Show the other tab's text", () => open(draft.key))]));
  if (!problem && watched === session.watched && watched.stamp !== null && stamp !== watched.stamp) refresh();
  if (signature && signature !== draft.signature && !behind) follow(draft, signature);
}

// Another program's change to the file is taken over, unless that would replace edits made here.
async function follow(draft, signature) {
  const { original } = draft;
  draft.signature = signature;
  const { source } = await request("source", { key: draft.key });
  if (draft !== session.draft || draft.original !== original || typeof source !== "string" || [original, draft.text].includes(source)) return;
  if (draft.text !== original) return notify(CHANGED_ON_DISK);
  draft.original = source;
  editor.replaceText(source);
  notify("The file was changed by another program, and has been read again.");
}

export const hasUnkeptWork = () => unkept.size > 0 || Boolean(session.draft?.failure || session.draft?.writing);

export function create() {
  return open(`new:${crypto.randomUUID()}`).then(() => editor.jump(1));
}

// Files from the user

// Shows the browser's dialog. The function `then` gets the files.
export function pick(then, multiple = false) {
  const input = Object.assign($("#files"), { multiple, value: "" });
  input.onchange = () => {
    const files = [...input.files];
    pickForOpening();
    if (files.length) then(files);
  };
  input.oncancel = pickForOpening;
  input.click();
}

export function pickForOpening() {
  Object.assign($("#files"), { multiple: true, value: "", onchange: ({ target }) => target.files.length && openFiles([...target.files]).then(pickForOpening) });
}

async function uploaded(files) {
  const found = [];
  for (const file of files) {
    notify(`Reading ${file.name}…`);
    const reply = await request(`upload?name=${encodeURIComponent(file.name)}`, file);
    notify("", reply.problem);
    if (reply.problem) return [];
    found.push({ ...reply, size: file.size });
  }
  return found;
}

function pin(name, { pin }) {
  session.draft.pinned.set(name, pin);
  session.draft.keepText();
  return refresh();
}

export async function supply(name, files) {
  for (const file of await uploaded(files)) await pin(name, file);
}

export async function addTargets(files) {
  for (const file of await uploaded(files)) await useAsTargets(file);
}

function useAsTargets(file) {
  const taken = session.watched.files.includes(file.name) && session.draft.pinned.get(file.name) !== file.pin;
  const name = taken ? `${file.pin.slice(0, 6)}/${file.name}` : file.name;
  if (!session.watched.files.includes(name)) editor.append(`targets ${quoted(name)}`);
  return pin(name, file);
}

// A model takes the other files as those that it names. So does the model on show, if it lacks them.
export async function openFiles(files) {
  await refresh();
  const { draft, watched } = session;
  const found = (await uploaded(files)).sort((a, b) => b.size - a.size);
  const [models, data] = [found.filter(({ kind }) => kind === "model"), found.filter(({ kind }) => kind !== "model")];
  for (const { key } of models) await open(key, data.map(({ name, pin }) => [name, pin]));
  for (const file of models.length ? [] : data) {
    const lacking = draft === session.draft && watched.missing.find((name) => plainName(name) === file.name);
    const question = `Does ${file.name} hold targets for the table on show, or rows of its own?`;
    const mayBeTargets = file.kind === "table" && session.view?.text && session.view.isTable && ![...session.draft.pinned.values()].includes(file.pin);
    const use = lacking ? "" : mayBeTargets ? await inquire(question, ["Rows of its own", "Targets"]) : "Rows of its own";
    if (lacking) await pin(lacking, file);
    else if (use === "Targets") await useAsTargets(file);
    else if (use) await open(file.key).then(() => refresh());
  }
}

// Saving

// The text with the sliders and switches written into it. One that cannot be read is given as it stands.
export async function shownText() {
  const scene = session.draft.scene();
  const { text, problem } = scene.sliders.length || scene.switches.length ? await request("rewrite", scene) : scene;
  if (scene.key !== session.draft.key || scene.text !== session.draft.text) return shownText();
  return { text: text ?? scene.text, problem };
}

export async function save(asNew) {
  const { draft } = session;
  const question = `Save the model in \`${setup.folder}\` as`;
  const name = asNew || !draft.savesInPlace ? await inquire(question, ["Save"], `${draft.stem}.ifthen`) : "";
  if (name === null || (!name && (asNew || !draft.savesInPlace))) return;
  const { text, problem } = await shownText();
  if (problem?.slider) return notify("", problem);
  if (draft !== session.draft) return;
  editor.replaceText(text);
  await draft.writing;
  const body = { key: draft.key, text, name, expected: draft.original, pinned: [...draft.pinned] };
  let saved = await request("save", body);
  if (saved.question) {
    if (!(await inquire(`${saved.question} Replace it with the text on this page?`, ["Replace"]))) return notify("Nothing was saved.");
    saved = await request("save", { ...body, replace: true });
  }
  if (saved.problem) return notify("", saved.problem);
  if (saved.key !== draft.key) {
    await draft.forget();
    draft.rebind(saved);
  }
  draft.original = text;
  draft.pinned.clear(); // the files now lie beside the model
  await draft.keepText();
  if (draft === session.draft) await Promise.all([rebound(), refresh()]);
  const beside = saved.copied.length ? `, with ${saved.copied.join(" and ")} beside it` : "";
  notify(`Saved ${saved.title}${beside}.${problem ? " The sliders and switches are not in it, as the text cannot be read." : ""}`);
}

// The browser does not say where an opened file lies, so only the user can give it again.
export async function revert() {
  const { draft } = session;
  const read = async (key, pins = []) => {
    const { source, problem } = await request("source", { key });
    notify("", problem ?? (source === null && { message: "Its file cannot be read from here.", hint: "Use Open." }));
    if (typeof source !== "string" || draft !== session.draft) return;
    for (const pair of pins) draft.pinned.set(...pair);
    draft.original = source;
    editor.replaceText(source);
    draft.sliders.clear();
    draft.switches.clear();
    draft.keepText();
    refresh();
  };
  if (draft.kind !== "upload") return read(draft.key);
  notify(`Choose ${draft.title} again, to read it as it is now.`);
  pick(async (files) => (await uploaded(files)).map((file) => read(file.key, file.kind === "model" ? [] : [[file.name, file.pin]])));
}

export async function discard() {
  const { draft } = session;
  if (draft.text !== draft.original && !(await inquire(`Delete your draft of ${draft.title}? This cannot be undone.`, ["Delete"]))) return;
  const { problem } = await draft.forget();
  if (problem && !draft.failure) return notify("", problem);
  draft.failure = null;
  await open(draft.kind === "example" ? `example:${draft.stem}` : setup.first.startsWith("file:") ? setup.first : setup.example);
}
