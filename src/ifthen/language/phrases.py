"""The grammar of events, arithmetic and comparisons, by recursive descent over one line."""

from decimal import Decimal

from ifthen.errors import InputError, Span, suggest
from ifthen.language import syntax as s
from ifthen.language.keywords import FUNCTIONS, SIDES, STATISTICS
from ifthen.language.reader import NAME_KINDS, QUOTE_STATES, Reader
from ifthen.language.tokens import Token

_BINDING = {"iff": 1, "implies": 2, "or": 3, "and": 4, "+": 7, "-": 7, "*": 8, "/": 8, "^": 10}
_OR, _AND, _NOT, _COMPARISON, _SUM, _SIGN = 3, 4, 5, 6, 7, 9
_BINDING |= dict.fromkeys([*s.RELATIONS, "in"], _COMPARISON)
_JOINTS = {"iff": 1, "implies": 2, "or": _OR, "and": _AND, ",": _AND}
_RELATIONS = frozenset(s.RELATIONS)
_OPERATORS = frozenset("+-*/^%")
_ENDS = {"lowest": "low", "highest": "high"}

_NESTED = "A conditional is not an event, so it cannot stand inside another, or inside a probability."


class Phrases(Reader):
    material = False  # whether `implies` and `iff` may join events here

    # Events

    def event(self, commas: bool = True, weakest: int = 1) -> s.Node:
        """An event. Unless `commas` means `and`, a comma ends it."""
        first, left = self.tokens[self.position], self.literal()
        while (binding := self._joint(commas)) >= weakest:
            connective, parts = "and" if binding == _AND else self.peek().key, [left]
            self.descend()
            while self._joint(commas) == binding:
                if self.take().key == "," and self.peek().kind == self.peek(-2).kind == "number":
                    self.refuse_comma(self.peek(-2).start, self.peek(-2).start)
                parts.append(self.event(commas, binding if connective == "implies" else binding + 1))
            self.depth -= 1
            left = s.Logic(self.since(first), connective, tuple(parts))
        return left

    def _joint(self, commas: bool) -> int:
        """How tightly the next token joins two events; 0 if it does not."""
        key = self.tokens[self.position].key
        if key not in _JOINTS or (key == "," and (not commas or self.peek(1).key in ("then", "if"))):
            return 0
        return _JOINTS[key] if self.material or _JOINTS[key] >= _OR else 0

    def inner_event(self, commas: bool = True) -> s.Node:
        """An event in a place where `implies` can only be material."""
        outer, self.material = self.material, True
        event = self.event(commas)
        self.material = outer
        return event

    def literal(self) -> s.Node:
        first = self.tokens[self.position]
        if first.key == "if":
            hint = (
                "For `if A then if B then C`, write `if A and B then C`. For a conditional's probability, write "
                "P(C | A), or for the material conditional P(A implies C)."
            )
            raise InputError(_NESTED, self.since(first), hint)
        if self._arithmetic_ahead():
            return self._columns_compared()
        if first.key in ("not", "("):
            self.position += 1
            self.descend()
            inner = self.literal() if first.key == "not" else self.event()
            self.depth -= 1
            if first.key == "not":
                return s.Logic(self.since(first), "not", (inner,))
            self._close_event()
            return inner
        variable = self.name("an event")
        key = self.tokens[self.position].key
        if key in _RELATIONS:
            self.position += 1
            state = self.state()
            return s.Test(self.since(first), variable, key, (state,))
        if key != "in" and (key != "not" or self.peek(1).key != "in"):
            return variable
        self.position += 1 + (key == "not")
        test: s.Node
        if self.peek().key in ("[", "("):
            test = self._within(first, variable)
        else:
            self.expect("{", hint="List the states in braces, as in X in {low, high}.")
            states = self.listed(self.state)
            self.expect("}")
            test = s.Test(self.since(first), variable, "in", states)
        return s.Logic(test.span, "not", (test,)) if key == "not" else test

    def _close_event(self) -> None:
        if not self.accept(")"):
            if self.peek().key == "if":
                self.literal()
            conditional = self.peek().key == "implies"
            self.fail(
                "`)`",
                "Write a conditional as `if A then C`." * conditional
                or "Join events with `and` or `or`, and put conditions after one `|`."
                + ' Put a name that has spaces in quotes, as in "my column".' * (self.peek().kind == "word"),
            )

    def _arithmetic_ahead(self) -> bool:
        """Whether the next event compares arithmetic, as `600 < x < 700` does, and not a variable with a state."""
        at, tokens = self.position, self.tokens
        first, second = tokens[at], tokens[at + 1].key
        if first.key == "(":
            after = tokens[self._past_brackets(at)].key
            return after in _OPERATORS or after in _RELATIONS or after == "in"
        if second not in _RELATIONS:
            return first.key != "not" and (first.key == "-" or second in _OPERATORS or self._is_call(at))
        at += 2 + (tokens[at + 2].key == "-" and tokens[at + 3].kind == "number")
        if tokens[at].kind not in NAME_KINDS:
            return tokens[at].key in ("(", "-")
        after = tokens[at + 1].key
        if after in _OPERATORS:  # Age = 18-24 is a state that lacks its quotes
            return second not in ("=", "!=") or after in "*^" or tokens[at + 1].start > tokens[at].end
        return after in _RELATIONS or after == "±" or self._is_call(at)

    def _is_call(self, at: int) -> bool:
        key = self.tokens[at].key
        if key == "prior":
            return self.tokens[at + 1].key in STATISTICS
        return self.tokens[at + 1].key == "(" and (key in FUNCTIONS or key in STATISTICS)

    def _past_brackets(self, at: int) -> int:
        """The position after the bracket that closes the one `at` this position."""
        depth = 0
        while (token := self.tokens[at]).kind != "end":
            depth += (token.key in ("(", "[", "{")) - (token.key in (")", "]", "}"))
            at += 1
            if not depth:
                break
        return at

    def _columns_compared(self) -> s.Node:
        found = self.formula(_COMPARISON)
        if not isinstance(found, s.Comparison):
            hint = f'Compare it, as in {found.span.text} > 0. If it is a name, write "{found.span.text}".'
            raise InputError("Expected an event, but this is a number.", found.span, hint)
        match found.relations, found.operands[-1]:
            case ["=" | "!="], s.Call(span, "+", [s.Number() as low, s.Call(_, "neg", [s.Number() as high])]):
                hint = f"For a band, write `in [{low.span.text}, {high.span.text}]`. {QUOTE_STATES}"
                raise InputError("This could be a band, a state or a subtraction.", span, hint)
        return found

    # Arithmetic, comparisons and their connectives, by precedence

    def expression(self) -> s.Node:
        return self.formula(_SUM)

    def formula(self, weakest: int = 1) -> s.Node:
        tokens, depth = self.tokens, self.depth
        first = tokens[self.position]
        self.descend()
        left = self.operand()
        while (binding := _BINDING.get(tokens[self.position].key, 0)) >= weakest:
            if tokens[self.position].key == "in":
                self.position += 1
                self.descend()
                left = self._within(first, left)
                continue
            operators, parts = [], [left]
            while _BINDING.get(key := tokens[self.position].key) == binding and key != "in":
                self.position += 1
                operators.append(key)
                parts.append(self.formula(binding if key in ("^", "implies") else binding + 1))
                if key in ("*", "/", "iff"):
                    self.descend()  # each makes the tree one level deeper
                    break
            if operators == ["="] and self.accept("±"):
                self.descend()
                width = self.width(parts[1])
                left = around(self.since(first), left, parts[1], width)
            else:
                left = _joined(self.since(first), operators, parts)
        self.depth = depth
        return left

    def width(self, centre: s.Node) -> s.Node:
        """What follows ±."""
        width = self.expression()
        numbers = isinstance(centre, s.Number) and isinstance(width, s.Number)
        if ("%" in centre.span.text) != ("%" in width.span.text) and (numbers or "%" in width.span.text):
            hint = "Write both as percentages, as in 30% ± 5%, or neither, as in 500 ± 0.1 * 500."
            raise InputError("It is not clear whether this width is relative or absolute.", width.span, hint)
        return width

    def _within(self, first: Token, subject: s.Node) -> s.Comparison:
        ends = self.interval()
        relations = ("<=" if ends.includes_low else "<", "<=" if ends.includes_high else "<")
        return s.Comparison(self.since(first), (ends.low, subject, ends.high), relations)

    def interval(self) -> s.Brackets:
        first = self.peek()
        opening = self.expect("(", "[")
        ends = self.listed(self.expression)
        if len(ends) != 2:
            self.fail("a range with two ends", "Write it as (0, 1) or [0, 1].")
        closing = self.expect(")", "]")
        return s.Brackets(self.since(first), ends[0], ends[1], opening == "[", closing == "]")

    def operand(self) -> s.Node:
        first = self.tokens[self.position]
        if first.kind == "number":
            return self.number()
        key, after = first.key, self.tokens[self.position + 1]
        if key in ("not", "-", "+"):
            self.position += 1
            inner = self.formula(_NOT if key == "not" else _SIGN)
            if key == "not":
                return s.Logic(self.since(first), "not", (inner,))
            return s.Call(self.since(first), "neg", (inner,)) if key == "-" else inner
        if key == "(":
            return self._bracketed()
        if first.kind == "word":
            if after.key in ("(", "[") and (first.text in SIDES or key in STATISTICS):
                return self.term(first, SIDES.get(first.text, "Q"))
            if key == "prior" and after.key in STATISTICS:
                self.position += 1
                return self.term(first, "P")
            if key in _ENDS and (after.key == "(" or after.text in SIDES or after.key in STATISTICS):
                self.position += 1
                self.descend()
                term = self.operand()
                return s.End(self.since(first), _ENDS[key], term)
            if after.key == "(":
                return self._call(first) if key in FUNCTIONS else self._application(first)
        return self.name("a number, a parameter or a probability")

    def _bracketed(self) -> s.Node:
        first, labels = self.take(), list[s.Name]()

        def named_item() -> s.Node:
            labels.append(self.state(before=":"))
            self.expect(
                ":", hint=f"Name every state in the list, as in (low: 0.7, high: 0.3). {QUOTE_STATES}"
            )
            return self.expression()

        named = self.peek(1 + (self.peek().key == "-")).key == ":"
        items = self.listed(named_item if named else self.formula)
        if not self.accept(")"):
            self.fail(
                "`)`", f"Name every state in a list, or none. {QUOTE_STATES}" * (self.peek().key == ":")
            )
        return (
            items[0] if len(items) == 1 and not named else s.Vector(self.since(first), items, tuple(labels))
        )

    def _call(self, first: Token) -> s.Call:
        self.position += 2
        arguments = self.listed(self.expression)
        self.expect(")")
        if (len(arguments) > 1) != (first.key in ("min", "max")):
            count = "two or more numbers" if len(arguments) == 1 else "one number (decimals take a point)"
            raise InputError(f"{first.key} takes {count}.", self.since(first))
        return s.Call(self.since(first), "log" if first.key == "ln" else first.key, arguments)

    def _application(self, first: Token) -> s.Application:
        function = self.name("a number, a parameter or a probability")
        self.position += 1
        try:
            arguments = self.listed(self._argument)
            self.expect(")")
        except InputError:
            if function.text.casefold() in ("p", "q", "e", "pr", "prob") or "'" in function.text:
                raise unknown_function(function, []) from None
            raise
        return s.Application(self.since(first), function, arguments)

    def _argument(self) -> s.Node:
        """An event or a number. A bare name may be either."""
        at, arithmetic = self.position, False
        while (token := self.tokens[at]).kind != "end" and token.key not in (",", ")"):
            if 0 < _BINDING.get(token.key, 0) <= _COMPARISON or token.key == "not":
                return self.inner_event(commas=False)
            call = token.kind == "word" and self.tokens[at + 1].key in ("(", "[")
            arithmetic = arithmetic or call or token.kind == "number" or token.key in _OPERATORS
            at = self._past_brackets(at) if token.key in ("(", "[") else at + 1
        return self.expression() if arithmetic else self.inner_event(commas=False)

    def number(self) -> s.Number:
        token = self.take()
        text = token.text.replace("−", "-")
        if len(text) > 7 and (len(text) > 400 or len(text.lower().partition("e")[2]) > 5):
            raise InputError("This number has too many digits.", self.since(token))
        value = Decimal(text)
        if value and not -308 < value.adjusted() < 308:
            raise InputError("Numbers must be 0, or between 1e-307 and 1e307 in size.", self.since(token))
        if self.tokens[self.position].key == "%":
            self.position += 1
            sign, digits, exponent = value.as_tuple()
            value = Decimal((sign, digits, int(exponent) - 2))
        return s.Number(self.since(token), value)

    def term(self, first: Token, side: str) -> s.Probability | s.Statistic:
        kind = self.take().key
        variant = self._variant(side) if self.tokens[self.position].key == "[" else ()
        if not self.accept("("):
            self.fail("`(`", "Put the event in round brackets, as in Q(A) or Q[hellinger](A).")
        outer, self.material = self.material, True
        subjects = self.listed(self.expression) if kind in STATISTICS else (self.event(),)
        given = self.event() if self.accept("|", "given") else None
        self.material = outer
        self._close_event()
        if kind not in STATISTICS:
            return s.Probability(self.since(first), side, subjects[0], given, variant)
        if len(subjects) != STATISTICS[kind]:
            example = {"quantile": "x, 0.05", "corr": "x, y", "cov": "x, y"}.get(kind, "x")
            raise InputError(
                f"Write {kind}({example}), or with a condition {kind}({example} | A).", self.since(first)
            )
        return s.Statistic(self.since(first), side, kind, subjects, given, variant)

    def _variant(self, side: str) -> tuple[s.Node, ...]:
        if side == "P":
            self.fail(
                "`(`", "Write P(A). Only Q takes a stage, a divergence or a reading in square brackets."
            )
        self.position += 1
        choices = self.listed(
            lambda: self.number() if self.peek().kind == "number" else self.divergence(self.peek())
        )
        self.expect("]", hint="Put the event in round brackets, as in Q(A) or Q[hellinger](A).")
        return choices

    def divergence(self, first: Token) -> s.Divergence:
        name, power = self.hyphenated("a divergence"), None
        if self.accept("^"):
            name += "^" + self.name("2").text
        if self.accept("("):
            power = self.expression()
            self.expect(")")
        return s.Divergence(self.since(first), name, power)


def unknown_function(name: s.Name, defined: list[str]) -> InputError:
    if name.text in ("E", "e"):
        hint = "For an expectation, write mean(X)."
    elif "'" in name.text:
        hint = "Write Q for the new beliefs, and Q[1] for those after the first stage."
    else:
        hint = (
            suggest(name.text, [*defined, "P", "Q", *STATISTICS, *FUNCTIONS], "functions")
            + " Multiply with *."
        )
    return InputError(f"{name.text} is not a function.", name.span, hint)


def around(span: Span, subject: s.Node, centre: s.Node, width: s.Node) -> s.Around:
    spread = width.span.text if isinstance(width, s.Number | s.Name) else f"({width.span.text})"
    low, high = (
        s.Call(s.reworded(span, f"{centre.span.text} {sign} {spread}"), "+", (centre, step))
        for sign, step in (("-", s.Call(width.span, "neg", (width,))), ("+", width))
    )
    return s.Around(span, (low, subject, high), ("<=", "<="), centre, width)


def _joined(span: Span, operators: list[str], parts: list[s.Node]) -> s.Node:
    binding = _BINDING[operators[0]]
    if binding < _COMPARISON:
        return s.Logic(span, operators[0], tuple(parts))
    if binding == _COMPARISON:
        return s.Comparison(span, tuple(parts), tuple(operators))
    if binding > _SUM:
        return s.Call(span, operators[0], tuple(parts))
    signed = zip(["+", *operators], parts, strict=True)
    return s.Call(span, "+", tuple(p if sign == "+" else s.Call(p.span, "neg", (p,)) for sign, p in signed))
