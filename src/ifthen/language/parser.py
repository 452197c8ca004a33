"""The grammar of lines, and the functions that parse a model or a single phrase."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from ifthen import limits
from ifthen.errors import InputError, suggest
from ifthen.language import syntax as s
from ifthen.language.keywords import FUNCTIONS, LINE_WORDS, RESERVED, SIDES, STATISTICS
from ifthen.language.phrases import Phrases
from ifthen.language.reader import NAME_KINDS
from ifthen.language.shortcuts import common_statement
from ifthen.language.tokens import Token

T = TypeVar("T")

_LINE_END = re.compile(r"\r\n|[\r\n\u2028\u2029]")
_CONDITIONAL = "Write a conditional as `if A then C`."
# Words that name no term, though a bracket may follow them.
_NOT_TERMS = frozenset({*RESERVED, *FUNCTIONS, "implies", "iff", "unless", "given"})


class LineParser(Phrases):
    def any_line(self) -> list[s.Node]:
        first = self.peek()
        side = SIDES.get(first.text) if first.kind == "word" else None
        if side == "P" and self.peek(1).key in ("(", "["):
            return [self.entry(first)]
        if first.key == "var" and self.peek(2).key == ",":
            self.position += 1
            return [s.Var(name.span, name, ()) for name in self.names()]
        if first.key in LINE_WORDS:
            return [self.opened(first.key, self.take())]
        keys = {token.key for token in self.tokens}
        if first.key in ("if", "likelihood", "balance"):
            hint = "Put `learn` before it."
        elif side == "Q" or first.key in STATISTICS:
            hint = f"Put `{'learn' if keys & set(s.RELATIONS) else 'ask'}` before it."
        elif self.peek(1).key == "=":
            hint = "Put `let` before a parameter, or `learn` before an event."
        elif self.peek(1).key == "if":
            hint = "Put `learn` before it."
        else:
            hint = suggest(first.text, ["P", *LINE_WORDS], "words that begin a line")
        return self.fail("the start of a line", hint)

    def opened(self, word: str, first: Token) -> s.Node:
        """The rest of a line that begins with one of the LINE_WORDS."""
        line: s.Node = getattr(self, "named_event" if word == "event" else word)(first)
        return line

    # The prior and definitions

    def entry(self, first: Token) -> s.PriorEntry:
        probability = self.term(first, "P")
        assert isinstance(probability, s.Probability)
        self.expect("=", hint="A prior line gives a value. For a bound, use `prior uniform` and `learn`.")
        value = self.expression()
        return s.PriorEntry(self.since(first), probability, value)

    def let(self, first: Token) -> s.Let | s.Function:
        name = self.name("a parameter's name")
        if name.span.text[0] in ".0123456789":
            raise InputError("A parameter's name cannot begin with a digit.", name.span)
        if self.accept("("):
            if name.text in SIDES or name.text.lower() in (*FUNCTIONS, *STATISTICS, "lowest", "highest"):
                hint = "A line of the prior takes no `let`." if name.text in SIDES else "Choose another name."
                raise InputError(f"{name.text}(...) already has a meaning.", name.span, hint)
            parameters = self.names("the name of an argument")
            self.expect(")")
            self.expect("=")
            body = self.expression()
            return s.Function(self.since(first), name, parameters, body)
        self.expect("=", hint="Give the parameter a value, as in `let a = 0.4 in (0, 1)`.")
        value = self.expression()
        interval = self.interval() if self.accept("in") else None
        return s.Let(self.since(first), name, value, interval)

    def named_event(self, first: Token) -> s.NamedEvent:
        name = self.name("the event's name")
        self.expect("=", hint="Write, say, `event E = A and B`.")
        event = self.inner_event()
        return s.NamedEvent(self.since(first), name, event)

    def var(self, first: Token) -> s.Var:
        name = self.name()
        states = self.listed(self.state) if self.accept(":") else ()
        return s.Var(self.since(first), name, states)

    def prior(self, first: Token) -> s.Node:
        if self.accept("worth"):
            cases = self.expression()
            self.expect("cases", "case")
            return s.Worth(self.since(first), cases)
        if self.accept("uniform"):
            return s.Prior(self.since(first), None, None)
        if self.accept("any"):
            regular = bool(self.accept("regular"))
            return s.AnyPrior(self.since(first), None, None, regular=regular)
        path = self.path("`uniform`, `any`, `worth` or a file's name in quotes")
        single: dict[str, s.Name] = {}
        blanks: dict[str, tuple[s.Name, ...]] = {"drop": (), "keep": ()}
        while option := self.accept(*blanks, *({"sheet", "weight"} - single.keys())):
            if option in blanks:
                self.expect("blank")
                blanks[option] += self.names("the name of a column")
            else:
                single[option] = self.name(
                    "the name of a sheet" if option == "sheet" else "the column of weights"
                )
        weight, sheet = single.get("weight"), single.get("sheet")
        return s.Prior(self.since(first), path, weight, blanks["drop"], blanks["keep"], sheet)

    def path(self, wanted: str) -> s.Name:
        return self.name() if self.peek().kind == "quoted" else self.fail(wanted)

    # What is learned

    def learn(self, first: Token) -> s.Learn:
        statement = self.statement()
        return s.Learn(self.since(first), statement, first.key == "then")

    def then(self, first: Token) -> s.Node:
        return self.opened(self.expect("learn", "minor", "targets"), first)

    def targets(self, first: Token) -> s.Targets:
        path = self.path("a file's name in quotes")
        sheet = self.name("the name of a sheet") if self.accept("sheet") else None
        qualifiers = self.qualifiers()
        return s.Targets(self.since(first), path, sheet, qualifiers, first.key == "then")

    def minor(self, first: Token) -> s.MinorPremise:
        self.expect("premise")
        degree = self.degree("confidence")
        return s.MinorPremise(self.since(first), degree, first.key == "then")

    def observe(self, first: Token) -> s.Observe:
        statement = self.statement()
        return s.Observe(self.since(first), statement)

    def bare_learn(self) -> s.Learn:
        """A statement given on its own, where `learn` goes without saying."""
        first = self.peek()
        self.accept("then")
        self.accept("learn")
        return self.learn(first)

    def statement(self) -> s.Node:
        first = self.peek()
        statement = self.unqualified(first)
        if self.tokens[self.position].kind == "end" or not (qualifiers := self.qualifiers()):
            return statement
        if isinstance(statement, s.Assertion):
            return replace(statement, span=self.since(first), qualifiers=qualifiers)
        return s.Qualified(self.since(first), statement, qualifiers)

    def unqualified(self, first: Token) -> s.Node:
        if self.accept("likelihood"):
            variable = self.name()
            self.expect("=")
            values = self.expression()
            if not isinstance(values, s.Vector):
                raise InputError("A likelihood needs a number for each state, as in (0.8, 0.1).", values.span)
            return s.Likelihood(self.since(first), variable, values)
        if first.key == "balance" and self.balance_ahead():
            return self.balance(self.take())
        if first.key != "if" and self.comparison_ahead():
            parts = self.listed(self.formula, numbers=False)
            return parts[0] if len(parts) == 1 else s.Logic(self.since(first), "and", parts)
        return self.assertion(first)

    def assertion(self, first: Token) -> s.Assertion:
        antecedent = None
        if self.accept("if"):
            antecedent = self.event()
            self.accept(",")
            if self.peek().key == "if":
                self.literal()
            self.expect("then", hint=_CONDITIONAL)
        event = self.event()
        self.position += self.peek().key == "," and self.peek(1).key == "if"
        if not antecedent and self.accept("if", "given"):
            antecedent = self.event()
        if (key := self.tokens[self.position].key) in ("if", "implies", "iff", "unless", "only", "then", "|"):
            hint = {
                "if": "Conditionals do not nest. Join the conditions, as in `if A and B then C`.",
                "iff": "Write `if A then C` and `if C then A` on two lines, or Q(A iff C) = 1.",
                "unless": "For `C unless A`, write `if not A then C`.",
                "only": "For `A only if C`, write `if A then C` or `if not C then not A`.",
            }.get(key, _CONDITIONAL)
            self.fail("the end of the event", hint)
        degree = self.degree()
        return s.Assertion(self.since(first), antecedent, event, degree)

    def comparison_ahead(self) -> bool:
        """Whether the statement holds a term such as Q(A), mean(x) or d(H, E) before its qualifiers."""
        before = self.tokens[self.position]
        for token in self.rest():
            if token.key in ("(", "[") and before.kind == "word" and before.key not in _NOT_TERMS:
                return before.key != "from"
            if token.key == "with":
                break
            before = token
        return False

    def balance_ahead(self) -> bool:
        """Whether `balance` is the verb, and not a variable of that name."""
        after = self.peek(1)
        return after.kind in NAME_KINDS and any(token.key == "to" for token in self.rest())

    def balance(self, first: Token) -> s.Balance:
        columns = self.listed(self.expression)
        group = self.event() if self.accept("of") else None
        self.expect("to", hint="Write, say, `balance age, income to treated`.")
        model = self.event()
        return s.Balance(self.since(first), columns, group, model)

    def degree(self, *more: str) -> s.Degree | None:
        first = self.tokens[self.position]
        if first.key != "with" or (self.peek(1).key == "confidence" and not more):
            return None
        self.position += 1
        kind = self.expect("strength", "probability", "likelihood", "confidence")
        if kind == "likelihood":
            kind += " " + self.expect("ratio")
        self.accept("=")
        amount = self.expression()
        width = self.width(amount) if kind == "probability" and self.accept("±") else None
        return s.Degree(self.since(first), kind, amount, width)

    def qualifiers(self) -> s.Qualifiers | None:
        first = self.peek()
        confidence, cases, by = None, None, tuple[s.Name, ...]()
        while (key := self.peek().key) in ("with", "from", "by"):
            if by if key == "by" else confidence or cases:
                self.fail(
                    "the end of the line", "A statement takes one `by`, and a confidence or a count of cases."
                )
            self.position += 1
            if key == "by":
                by = self.names()
            elif key == "with":
                self.expect(
                    "confidence", hint="A strength or a probability follows an event or a conditional."
                )
                self.accept("=")
                confidence = self.expression()
            else:
                cases = self.expression()
                self.expect("cases", "case")
        return s.Qualifiers(self.since(first), confidence, cases, by) if confidence or cases or by else None

    # What is asked

    def ask(self, first: Token) -> s.Ask:
        after = self.peek(1)
        ranged = self.peek().key == "range" and (
            after.key == "(" or (after.kind == "word" and after.key != "as")
        )
        if ranged:
            self.position += 1 + (after.key == "of")
        start = self.peek()
        expression = self.formula()
        label = (expression.span if ranged else self.since(start)).text
        if named := bool(self.accept("as")):
            label = self.name("a label").text
        return s.Ask(self.since(first), expression, label, ranged, named)

    def claim(self, first: Token) -> s.Claim:
        start = self.peek()
        formula = self.formula()
        if direction := self.accept("increases", "decreases"):
            self.expect("with")
            parameter = self.name("a parameter")
            formula = s.Trend(self.since(start), formula, direction == "increases", parameter)
        return s.Claim(self.since(first), formula)

    def find(self, first: Token) -> s.Find:
        formula = self.formula()
        return s.Find(self.since(first), formula)

    def assume(self, first: Token) -> s.Assume:
        formula = self.formula()
        return s.Assume(self.since(first), formula)

    # Settings

    def reading(self, first: Token) -> s.Reading:
        name = self.hyphenated("a reading")
        return s.Reading(self.since(first), name)

    def keep(self, first: Token) -> s.Node:
        kept = self.accept("table") or self.expect("structure", "tables", "weights", "final")
        if kept == "structure":
            return s.KeepStructure(self.since(first))
        if kept.startswith("table"):
            variables = self.names()
            return s.KeepTables(self.since(first), variables)
        if kept == "final":
            self.expect("weights")
        self.expect("within")
        interval = self.interval()
        return s.KeepWeights(self.since(first), interval, kept == "final")

    def change(self, first: Token) -> s.ChangeOnly:
        self.expect("only")
        variables = self.names()
        return s.ChangeOnly(self.since(first), variables)

    def compromise(self, first: Token) -> s.Compromise:
        return s.Compromise(self.since(first))


def parse_lines(text: str, file: str) -> list[s.Node]:
    """The lines of a model. A semicolon separates lines as a line break does."""
    limits.require(len(text), limits.MODEL_BYTES, "characters in a model")
    found = []
    for number, source in enumerate(_LINE_END.split(text), 1):
        if not source or source[0] == "#":
            continue
        parser = LineParser(source, file, number)
        while parser.peek().kind != "end":
            found += parser.any_line()
            if not parser.accept(";"):
                parser.finish()
    return found


def _phrase(text: str, origin: str, rule: Callable[[LineParser], T], line: int = 1) -> T:
    if not isinstance(text, str):
        raise InputError(f"Expected text for {origin}, but got {type(text).__name__}.")
    limits.require(len(text), limits.MODEL_BYTES, "characters in a line")
    parser = LineParser(text, origin, line)
    phrase = rule(parser)
    parser.finish()
    return phrase


def parse_statement(text: str, line: int = 1) -> s.Learn:
    if isinstance(text, str) and (common := common_statement(text, "<statement>", line)):
        return s.Learn(common.span, common, False)
    return _phrase(text, "<statement>", LineParser.bare_learn, line)


def parse_question(text: str, origin: str = "<question>") -> s.Ask:
    return _phrase(text, origin, lambda parser: parser.ask(parser.peek()))


def parse_each(opener: str, texts: Iterable[str] | str) -> list[s.Node]:
    """Lines of one kind, such as `claim`, each given on its own, where that word goes without saying."""

    def line(parser: LineParser) -> s.Node:
        first = parser.peek()
        parser.accept(opener)
        return parser.opened(opener, first)

    return [_phrase(text, f"<{opener}>", line) for text in ([texts] if isinstance(texts, str) else texts)]


def parse_event(text: str) -> s.Node:
    return _phrase(text, "<event>", LineParser.event)


def parse_divergence(text: str) -> s.Divergence:
    return _phrase(text, "<divergence>", lambda parser: parser.divergence(parser.peek()))


def parse_reading(text: str) -> s.Reading:
    return _phrase(text, "<reading>", lambda parser: parser.reading(parser.peek()))
