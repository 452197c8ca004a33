"""A position in the tokens of one line, and the errors that point at it."""

import re
from collections.abc import Callable, Iterator
from typing import NoReturn, TypeVar

from ifthen import limits
from ifthen.errors import InputError, LimitError, Span
from ifthen.language import syntax as s
from ifthen.language.keywords import RESERVED, SIDES
from ifthen.language.tokens import Token, tokenize

T = TypeVar("T")

QUOTE_STATES = 'Put a state that holds symbols in quotes, as in Age = "<5".'
NAME_KINDS = ("word", "quoted", "number")
_STRAY_HINTS = {  # by the token at which reading stopped
    "±": "A range is learned, as in `learn Q(A) = 0.3 ± 0.1`. To subtract, write - alone.",
    "between": "Write a range as in `learn Q(A) in [0.2, 0.4]`.",
    "confidence": "Write, say, `learn Q(A) = 0.3 with confidence 0.8`.",
    "unless": "For `C unless A`, write `if not A then C`.",
    "only": "For `A only if C`, write `if A then C`.",
}

# Two whole numbers round a bare comma, unless they fill a pair of brackets as in [0,1].
_DECIMAL_COMMA = re.compile(r"(?<![\w.,(\[])[0-9]++,[0-9]++(?![\w.])|(?<=[(\[])[0-9]++,[0-9]++(?![\w.)\]])")
_new_tuple = tuple.__new__  # a third of the cost of a named tuple's own constructor


class Reader:
    def __init__(self, source: str, file: str, line: int) -> None:
        self.source, self.file, self.line = source, file, line
        self.tokens = tokenize(source, file, line)
        self.tokens += self.tokens[-1:] * 3  # so that one can look past the end
        self.position = 0
        self.depth = 0

    def peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.position + ahead]

    def rest(self) -> Iterator[Token]:
        """The tokens after the next one, up to a semicolon."""
        at = self.position + 1
        while (token := self.tokens[at]).kind != "end" and token.key != ";":
            yield token
            at += 1

    def take(self) -> Token:
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *keys: str) -> str:
        """Step over the next token if it is one of these, and return which."""
        key = self.tokens[self.position].key
        if key in keys:
            self.position += 1
            return key
        return ""

    def expect(self, *keys: str, hint: str = "") -> str:
        return self.accept(*keys) or self.fail(" or ".join(f"`{key}`" for key in keys), hint)

    def since(self, first: Token) -> Span:
        end = self.tokens[self.position - 1].end if self.position else 0
        end = end if end > first.end else first.end
        return _new_tuple(Span, (self.file, self.line, first.start + 1, end + 1, self.source))

    def fail(self, wanted: str, hint: str = "") -> NoReturn:
        token = self.peek()
        self.refuse_comma(self.tokens[max(0, self.position - 4)].start, token.start)
        found = "the line ends" if token.kind == "end" else f"found `{token.text[:60]}`"
        hint = _STRAY_HINTS.get(token.key, hint)
        raise InputError(f"Expected {wanted}, but {found}.", self.since(token), hint)

    def refuse_comma(self, start: int, last: int) -> None:
        """Refuse a decimal comma in a number that begins from `start` to `last`."""
        for comma in _DECIMAL_COMMA.finditer(self.source, start):
            if comma.start() > last:
                return
            if not any(t.kind == "quoted" and t.start <= comma.start() < t.end for t in self.tokens):
                span = Span(self.file, self.line, comma.start() + 1, comma.end() + 1, self.source)
                hint = f"Write decimals with a point ({comma[0].replace(',', '.')}), and thousands without a mark."
                raise InputError(f"{comma[0]} looks like a number with a decimal comma.", span, hint)

    def descend(self) -> None:
        self.depth += 1
        if self.depth > limits.NESTING:
            message = f"This line is nested more than {limits.NESTING} levels deep."
            raise LimitError(message, self.since(self.peek()), "Name a part of it with `let`.")

    def listed(self, item: Callable[[], T], numbers: bool = True) -> tuple[T, ...]:
        """Items between commas. `0,5, 0,5` is refused: its two kinds of comma mean two things.

        So is any comma between digits, where the items cannot be `numbers`.
        """
        start, tokens, items = self.position, self.tokens, [item()]
        while tokens[self.position].key == ",":
            self.position += 1
            items.append(item())
        if len(items) > 1:
            commas = [at for at in range(start, self.position) if tokens[at].key == ","]
            tight = [at for at in commas if tokens[at].end == tokens[at + 1].start]
            for at in tight if len(tight) < len(commas) or not numbers else ():
                if tokens[at - 1].kind == tokens[at + 1].kind == "number":
                    self.refuse_comma(tokens[at - 1].start, tokens[at - 1].start)
        return tuple(items)

    def name(self, wanted: str = "a variable's name") -> s.Name:
        token = self.tokens[self.position]
        if token.kind not in NAME_KINDS or token.key in RESERVED:
            self.fail(wanted, f'If it is a name, write "{token.text}".' if token.kind == "word" else "")
        self.position += 1
        span = _new_tuple(Span, (self.file, self.line, token.start + 1, token.end + 1, self.source))
        return s.Name(span, token.text)

    def names(self, wanted: str = "a variable's name") -> tuple[s.Name, ...]:
        found = [self.name(wanted)]
        while self.accept(","):
            found.append(self.name(wanted))
        return tuple(found)

    def state(self, before: str = "") -> s.Name:
        """A state's name, which no symbol but `before` may touch."""
        tokens, first = self.tokens, self.tokens[self.position]
        sign = self.accept("-") if first.key == "-" and self.peek(1).kind == "number" else ""
        token, after = tokens[self.position], tokens[self.position + 1]
        if token.kind not in NAME_KINDS:
            self.fail("a state", QUOTE_STATES)
        self.position += 1
        if after.start == token.end and after.key in ("/", "-", "+", "%", ":") and after.key != before:
            self.fail("the end of the state's name", QUOTE_STATES)
        return s.Name(self.since(first), sign + token.text)

    def hyphenated(self, wanted: str) -> str:
        words = [self.name(wanted).text]
        while self.accept("-") or self.peek().kind == "word":
            words.append(self.name(wanted).text)
        return "-".join(words).lower().replace("_", "-")

    def finish(self) -> None:
        if self.tokens[self.position].kind != "end":
            conditional = self.peek().key in ("if", "given", "|") or self.peek(-1).text in SIDES
            hint = (
                "Write a conditional probability as Q(C | A) = 0.9, or as `if A then C with probability 0.9`."
            )
            self.fail("the end of the line", hint * conditional)
