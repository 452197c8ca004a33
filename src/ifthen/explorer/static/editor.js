// The model's text, in CodeMirror. Each model has its own state, and so its own undo.

import { $, element, worded } from "./dom.js";
import { session, setup } from "./session.js";
import * as cm from "./vendor/codemirror.js";

const QUOTED = `"(?:[^"]|"")*"`;
const NAME = `${QUOTED}|[\\p{L}\\p{N}_']+`;
const AFTER_VARIABLE = new RegExp(`(${NAME})\\s*(?:!?=|in\\s*\\{[^}]*?)\\s*$`, "u");
const keywords = new Set(setup.keywords);
const withHistory = { history: cm.historyField };
let edited = () => {};

const colours = new cm.MatchDecorator({
  regexp: new RegExp(`#.*|${NAME}`, "gu"),
  decoration: ([word]) => (word[0] === "#" ? mark("comment") : keywords.has(word.toLowerCase()) ? mark("keyword") : null),
});
const mark = (name) => cm.Decoration.mark({ class: name });
const colouring = cm.ViewPlugin.define(
  (view) => ({
    decorations: colours.createDeco(view),
    update(update) {
      this.decorations = colours.updateDeco(update, this.decorations);
    },
  }),
  { decorations: (plugin) => plugin.decorations },
);

// Marks on the text. An edit clears them, as they may no longer be true.
function marking() {
  const set = cm.StateEffect.define();
  const field = cm.StateField.define({
    create: () => cm.Decoration.none,
    update: (marks, change) => change.effects.find((effect) => effect.is(set))?.value ?? (change.docChanged ? cm.Decoration.none : marks),
    provide: (own) => cm.EditorView.decorations.from(own),
  });
  return { set, field };
}
const layers = { problems: marking(), claims: marking() };

// The states of the variable before `=`; or else names and keywords.
function complete(context) {
  const line = context.state.doc.lineAt(context.pos);
  const before = line.text.slice(0, context.pos - line.from);
  const pieces = [...before.matchAll(new RegExp(`#.*|${NAME}|"[^"]*$`, "gu"))];
  const word = pieces.at(-1)?.index + pieces.at(-1)?.[0].length === before.length ? pieces.at(-1)[0] : "";
  const lead = before.slice(0, before.length - word.length);
  const variable = session.names.variables.find(({ written }) => written === lead.match(AFTER_VARIABLE)?.[1]);
  const from = context.pos - word.length;
  if (word[0] === "#" || /\b(prior|targets|as)\s*$/i.test(lead) && word[0] === '"') return null;
  if (variable?.states.length) return { from, options: variable.states.map((label) => ({ label })) };
  if (!context.explicit && !/^[\p{L}_"]/u.test(word)) return null;
  const explained = (label) => ({ label, boost: -1, info: setup.glossary[label] && (() => gloss(label)) });
  if (/(^|;)\s*$/.test(lead)) return { from, options: setup.lineWords.map(explained) };
  const variables = session.names.variables.map(({ written, title }) => ({ label: written, detail: title }));
  const choices = setup.choices[lead.trim().toLowerCase()];
  const options = choices ? Object.keys(choices).map((label) => ({ label })) : [...variables, ...session.names.defined.map((label) => ({ label })), ...setup.keywords.map(explained)];
  return { from, options };
}

const gloss = (word) => element("div", { className: "hint" }, ...worded(setup.glossary[word]));

function explain({ state }, position) {
  const range = state.wordAt(position);
  const word = range && state.sliceDoc(range.from, range.to);
  const inComment = state.sliceDoc(state.doc.lineAt(position).from, position).includes("#");
  const isThen = word === "then" && !/^\s*then/.test(state.doc.lineAt(position).text); // of a conditional
  return Object.hasOwn(setup.glossary, word) && !inComment && !isThen ? { pos: range.from, above: true, create: () => ({ dom: gloss(word) }) } : null;
}

// Enter takes a completion only after an arrow key has chosen one, so that it can always end a line.
const takeFirst = (view) => cm.acceptCompletion(view) || (cm.moveCompletionSelection(true)(view) && cm.acceptCompletion(view));

const extensions = [
  cm.lineNumbers(),
  cm.history(),
  cm.drawSelection(),
  cm.autocompletion({ override: [complete], icons: false, selectOnOpen: false, interactionDelay: 0 }),
  cm.hoverTooltip(explain),
  cm.keymap.of([{ key: "Tab", run: takeFirst }, { key: "Mod-Shift-z", run: cm.redo }, ...cm.defaultKeymap, ...cm.historyKeymap]),
  cm.EditorView.lineWrapping,
  cm.EditorView.cspNonce.of(setup.nonce),
  cm.EditorView.contentAttributes.of({ id: "text", tabindex: "0", "aria-labelledby": "model-heading", "aria-describedby": "problem" }),
  cm.EditorView.domEventHandlers({ drop: (event) => event.dataTransfer.files.length > 0 }), // the page opens those
  cm.EditorView.updateListener.of((update) => update.docChanged && edited(update.state.doc.toString())),
  colouring,
  ...Object.values(layers).map(({ field }) => field),
];

const view = new cm.EditorView({ parent: $("#editor"), extensions });

export const text = () => view.state.doc.toString();
export const undo = () => cm.undo(view);
export const canUndo = () => cm.undoDepth(view.state) > 0;
export const onEdit = (listener) => (edited = listener);

// Shows a draft with its undo steps, and lets the draft ask for the steps as they are later.
export function show(draft) {
  const steps = draft.history();
  const kept = { doc: draft.text, selection: { main: 0, ranges: [{ anchor: 0, head: 0 }] }, history: steps && JSON.parse(steps) };
  view.setState(cm.EditorState.fromJSON(kept, { extensions }, steps ? withHistory : undefined));
  view.scrollDOM.scrollTop = 0;
  draft.history = () => JSON.stringify(view.state.toJSON(withHistory).history);
}

// For a draft that is leaving the editor.
export function release(draft) {
  const steps = draft.history();
  draft.history = () => steps;
}

// An edit like any other, which one undo takes back.
export function replaceText(fresh) {
  const old = text();
  if (old === fresh) return;
  let [head, tail] = [0, 0];
  while (head < Math.min(old.length, fresh.length) && old[head] === fresh[head]) head++;
  while (head + tail < Math.min(old.length, fresh.length) && old.at(-1 - tail) === fresh.at(-1 - tail)) tail++;
  // Whole lines, so that no change begins or ends inside a pair of surrogates.
  head = head && old.lastIndexOf("\n", head - 1) + 1;
  while (tail && old.at(-tail) !== "\n") tail--;
  const changes = { from: head, to: old.length - tail, insert: fresh.slice(head, fresh.length - tail) };
  const effects = cm.EditorView.scrollIntoView(head + changes.insert.length);
  view.dispatch({ changes, effects: matchMedia("(min-width: 761px)").matches ? effects : [], annotations: cm.isolateHistory.of("full") });
}

export const append = (...lines) => replaceText(`${text().trimEnd()}\n\n${lines.join("\n")}\n`);

// The server counts columns in code points, from 1.
function offset(number, column) {
  const line = view.state.doc.line(Math.min(number, view.state.doc.lines));
  return line.from + [...line.text].slice(0, column - 1).join("").length;
}

export function jump(line, column = 1) {
  view.dispatch({ selection: { anchor: offset(line, column) }, scrollIntoView: true });
  view.focus();
}

// `marks` are [kind, line, first column, column after the last].
export function showMarks(layer, marks) {
  const { set, field } = layers[layer];
  if (!marks.length && !view.state.field(field).size) return;
  const ranges = marks.flatMap(([kind, line, from, to]) => [
    cm.Decoration.line({ class: kind }).range(offset(line, 1)),
    ...(offset(line, from) < offset(line, to) ? [mark("marked").range(offset(line, from), offset(line, to))] : []),
  ]);
  view.dispatch({ effects: set.of(cm.Decoration.set(ranges, true)) });
}
