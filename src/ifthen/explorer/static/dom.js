export const $ = (selector) => document.querySelector(selector);

// Strings among the children become text, never markup.
export function element(name, properties, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

// Rebuilding a control would take the focus from it, or end a drag, so it is done only when `shape` changes.
export function rebuild(parent, shape, children) {
  const key = JSON.stringify(shape);
  if (parent.shape !== key) parent.replaceChildren(...children());
  parent.shape = key;
}

// Makes the content of `parent` that of `html`, touching only what differs. As a slider moves that is a few
// bars and numbers, so the browser lays out and paints little, and focus and selection stay where they are.
export function patch(parent, html) {
  if (parent.shown === html) return;
  parent.shown = html;
  patchChildren(parent, element("template", { innerHTML: html }).content);
}

function patchChildren(parent, model) {
  let [old, fresh] = [parent.firstChild, model.firstChild];
  while (old || fresh) {
    const following = [old?.nextSibling, fresh?.nextSibling];
    if (!fresh) old.remove();
    else if (!old) parent.append(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (!old.isEqualNode(fresh)) patchNode(old, fresh);
    [old, fresh] = following;
  }
}

function patchNode(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) return void (old.data = fresh.data);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open") continue; // what the user has unfolded stays so
    const value = fresh.getAttribute(name);
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// `options` are [value, label] pairs.
export function offer(select, options, chosen) {
  rebuild(select, options, () => options.map(([value, label]) => new Option(label, value)));
  if (select.value !== chosen) select.value = chosen;
}

// A message, with what it has in backquotes as code.
export function worded(text = "") {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

export const button = (label, onclick, className = "quiet") => element("button", { className, onclick }, label);

const told = ({ message, statements = [], hint }) => worded([message, ...statements.map((own) => `\`${own}\`;`), hint ?? ""].join(" "));

// What has just happened. The next notice takes its place.
export function notify(text, problem) {
  $("#notice").replaceChildren(...(problem ? told(problem) : worded(text)));
  $("#notice").className = problem ? "failed" : "";
}

// What stays amiss until it is dealt with, and the buttons that do so.
export function warn(problem, ...buttons) {
  rebuild($("#warning"), problem?.message ?? null, () => (problem ? [...told(problem), ...buttons] : []));
}

export function caption(parent, text, problem) {
  rebuild(parent, [text, problem], () => (problem ? told(problem) : text ? [text] : []));
}

// Asks a question in a dialog, with a text box if there is a `text` for it. Gives null if the user cancels.
export function inquire(question, answers, text) {
  const [dialog, box] = [$("#dialog"), $("#dialog-text")];
  $("#dialog-question").replaceChildren(...worded(question));
  $("#dialog-answers").replaceChildren(...[...answers, "Cancel"].map((value) => element("button", { value }, value)));
  Object.assign(box, { hidden: text === undefined, value: text ?? "" });
  dialog.returnValue = "";
  dialog.showModal();
  box.select();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(answers.includes(dialog.returnValue) ? (box.hidden ? dialog.returnValue : box.value.trim()) : null);
  });
}
