// Mistakes and conflicts: marked in the text, and told below it with the buttons that mend them.

import { $, button, element, rebuild, worded } from "./dom.js";
import * as editor from "./editor.js";

// `mend` has a function for each remedy: `compromise()`, and `supply(name)` for a file that is missing.
export function showProblems(problems, mend) {
  const all = problems.flatMap((problem) => [problem, ...(problem.others ?? [])]);
  editor.showMarks("problems", all.flatMap(({ kind, marks = [] }) => marks.map((mark) => [kind, ...mark])));
  rebuild($("#problem"), all, () => all.map((problem, index) => described(problem, mend, !index)));
}

function described({ kind, whose, message, hint, statements = [], marks = [], compromise = [], missing }, mend, first) {
  const remedies = [
    kind === "Conflict" && first && !$("#compromise").checked && button("Compromise", mend.compromise, "remedy"),
    missing && button(`Open ${missing}…`, () => mend.supply(missing), "remedy"),
  ];
  return element(
    "div",
    { className: kind },
    ...marks.slice(0, 1).map(([line, column]) => button(`Line ${line}`, () => editor.jump(line, column))),
    element("strong", {}, whose ? `${kind} (${whose})` : kind),
    " ",
    ...worded(message),
    ...statements.map((statement) => element("code", { className: "line" }, statement)),
    element("small", {}, ...worded(hint)),
    ...remedies.filter(Boolean),
    ...(compromise.length ? [element("small", {}, ["A compromise would give:", ...compromise].join("\n"))] : []),
  );
}
