"""Expressions, names and labels as text and as LaTeX."""

import re
import unicodedata
from typing import Any

import sympy
from sympy.core.alphabets import greeks
from sympy.printing.latex import LatexPrinter, translate
from sympy.printing.str import StrPrinter

from ifthen.language.tokens import quoted
from ifthen.studies.closed_forms.domain import Domain

_LATEX_WORDS = {"|": r"\mid", "not": r"\neg", "and": r"\land", "or": r"\lor", "*": r"\cdot"}
_LATEX_WORDS |= {"<=": r"\leq", ">=": r"\geq", "!=": r"\neq"}
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\~{}"} | {c: f"\\{c}" for c in "#$%&_{}"}
_LATEX_ESCAPES |= {"<": "$<$", ">": "$>$", "|": "$|$", '"': "''", "ß": r"\ss{}", "ø": r"\o{}", "æ": r"\ae{}"}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


class _PlusFirst:
    def _as_ordered_terms(self, total: Any, order: object = None) -> list[Any]:
        return sorted(
            total.as_ordered_terms(), key=lambda term: (bool(term.as_coeff_Mul()[0] < 0), _size(term))
        )


def _size(expression: Any) -> int:
    return sum(node.is_Symbol for node in sympy.preorder_traversal(expression))


class _Text(_PlusFirst, StrPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: Any) -> str:
        return str(symbol.name) if _is_cell(symbol) else quoted(symbol.name)

    def _print_Max(self, extremum: Any) -> str:
        parts = sorted(extremum.args, key=_size)
        return f"{type(extremum).__name__.lower()}({', '.join(map(self._print, parts))})"

    _print_Min = _print_Max

    def _print_Exp1(self, _: Any) -> str:
        return "exp(1)"

    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op.replace('==', '=')} {self._print(relation.rhs)}"

    def _print_And(self, both: Any) -> str:
        return self._joined(both, "and")

    def _print_Or(self, either: Any) -> str:
        return self._joined(either, "or")

    def _joined(self, whole: Any, word: str) -> str:
        parts = sorted(whole.args, key=_size)
        return f" {word} ".join(self._print(p) if p.is_Relational else f"({self._print(p)})" for p in parts)


class _Latex(_PlusFirst, LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, symbol: Any, style: str = "plain") -> str:
        return latex_label(symbol.name) if _is_cell(symbol) else _name(symbol.name)

    def _print_Pow(self, power: Any) -> str:
        if power.base.is_Symbol and power.exp.is_Integer and power.exp > 0:  # a primed name has a superscript
            return f"{{{self._print(power.base)}}}^{{{power.exp}}}"
        return str(super()._print_Pow(power))

    def _print_Exp1(self, *_: Any) -> str:  # e is a common name for a parameter
        return r"\exp(1)"

    def _print_ExpBase(self, power: Any, exp: str | None = None) -> str:
        return str(self._do_exponent(rf"\exp\left({self._print(power.args[0])}\right)", exp))


def _gathered(expression: Any) -> Any:
    """A sum with its common number taken out again. SymPy multiplies that in whenever it builds one."""
    number, rest = expression.primitive() if expression.is_Add else (1, expression)
    return expression if number == 1 else sympy.Mul(number, rest, evaluate=False)


def plain(expression: Any) -> str:
    """An expression or a condition in the spelling of a model."""
    return re.sub(r'("[^"]*")|\*\*', lambda match: match[1] or "^", _Text().doprint(_gathered(expression)))


def latex(expression: Any) -> str:
    """An expression or a condition in mathematics that needs the package amsmath, and no special font."""
    return str(_Latex().doprint(_gathered(expression)))


def latex_scope(domain: Domain) -> list[str]:
    alike = domain.names_by_range.items()
    ranged = [rf"{', '.join(map(_name, names))} \in {latex_label(limits)}" for limits, names in alike]
    clauses = {
        "for": ([_upright(domain.priors)] if domain.prior else []) + ranged,
        "at": [f"{_name(name)} = {latex_label(value)}" for name, value in domain.fixed.items()],
        "assuming": [latex_label(assumption) for assumption in domain.assumptions],
    }
    return [rf"\text{{{word} }} " + r",\ ".join(texts) for word, texts in clauses.items() if texts]


def _is_cell(symbol: Any) -> bool:
    """Whether a symbol is a cell's probability under `prior any`."""
    return bool(re.fullmatch(r"P\(.*\)", symbol.name))


def _name(name: str) -> str:
    """A name in mathematics: p1 and p_1 get a subscript, and alpha and the Greek letter itself a command."""
    match = re.fullmatch(r"([^\W\d_]+)(?:_([^\W_]+)|([0-9]+))?('*)", name)
    if not (match and (letter := _letter(match[1]))):
        return _upright(name)
    index = match[2] or match[3]
    below = (
        f"_{{{index if re.fullmatch('[0-9]+', index) else _letter(index) or _upright(index)}}}"
        if index
        else ""
    )
    return f"{{{letter}{below}{match[4]}}}" if match[4] else letter + below


def _letter(word: str) -> str | None:
    """The command for a Latin or Greek letter, given as itself or, if Greek, by its name."""
    if re.fullmatch("[A-Za-z]", word):
        return word
    if len(word) == 1 and (
        greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(word, ""))
    ):
        word = greek[2].lower().replace("lamda", "lambda")
        word = word.title() if greek[1] == "CAPITAL" else word
    return str(translate(word)) if word.lower() in greeks and word in (word.lower(), word.title()) else None


def _upright(text: str) -> str:
    return rf"\text{{{''.join(map(_in_text, text))}}}"


def _in_text(character: str) -> str:
    """A character that any LaTeX can set. One that it has no glyph for is given by its code."""
    if character.isascii() and character.isprintable():
        return _LATEX_ESCAPES.get(character, character)
    if letter := _letter(character):
        return f"${letter}$"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return _LATEX_ESCAPES.get(character, f"[U+{ord(character):04X}]")


def latex_label(question: str) -> str:
    """A question or a label in mathematics. Whatever is not known to be harmless there is escaped."""
    # A label in words, and no closed interval.
    if re.fullmatch(r"(?!\[[^][]*]$)[^()=<>+*/]* [^()=<>+*/]*", question) and " - " not in question:
        return _upright(question)
    words = re.findall(r'"[^"]*"|[<>!]=|[0-9.]+(?:e-?[0-9]+)?|\w+\'*|\S', question)
    spelled = []
    for word, before in zip(words, ["", *words], strict=False):
        if word in _LATEX_WORDS or re.fullmatch(r"[0-9.]+|[-+/()\[\]=<>,]", word):
            spelled.append(_LATEX_WORDS.get(word, word))
        else:  # two names in a row, or a word and a name, must not run together
            gap = r"\; " if before not in _LATEX_WORDS and re.match(r'[\w"]', before) else ""
            spelled.append(gap + _name(word.strip('"') or word))
    return " ".join(spelled)
