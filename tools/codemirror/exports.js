// The parts of CodeMirror that the explorer's editor.js uses.
export { acceptCompletion, autocompletion, moveCompletionSelection } from "@codemirror/autocomplete";
export { defaultKeymap, history, historyField, historyKeymap, isolateHistory, redo, undo, undoDepth } from "@codemirror/commands";
export { EditorState, StateEffect, StateField } from "@codemirror/state";
export { Decoration, EditorView, MatchDecorator, ViewPlugin, drawSelection, hoverTooltip, keymap, lineNumbers } from "@codemirror/view";
