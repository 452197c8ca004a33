"""The grammar of lines, and the functions that parse a model or a single phrase."""

import re
from collections.abc import Callable, Iterable
from itertools import pairwise, takewhile
from typing import TypeVar

from ifthen import limits
from ifthen.errors import InputError, suggest
from ifthen.language import syntax as s
from ifthen.language.phrases import Phrases
from ifthen.language.tokens import Token

T = TypeVar("T")

_LINE_END = re.compile(r"\r\n|[\r\n\u2028\u2029]")


class Lines(Phrases):
    def any_line(self) -> s.Node:
        first = self.peek()
        if first.text == "P" and self.peek(1).key == "(":
            return self.entry(first)
        if first.key in _OPENERS:
            return _OPENERS[first.key](self, self.take())
        keys = {token.key for token in self.tokens}
        if first.key in ("if", "likelihood") or first.text == "Q":
            hint = f"Put `{'learn' if first.text != 'Q' or keys & set(s.RELATIONS) else 'ask'}` before it."
        elif self.peek(1).key == "=":
            hint = "Put `let` before a parameter, or `learn` before an event."
        else:
            hint = suggest(first.text, ["P", *_OPENERS], "words that begin a line")
        return self.fail("the start of a line", hint)

    def entry(self, first: Token) -> s.Entry:
        probability = self.term(first, "P")
        assert isinstance(probability, s.Probability)
        self.expect("=", hint="A prior line gives a value. For a bound, use `prior uniform` and `learn`.")
        value = self.expression()
        return s.Entry(self.since(first), probability, value)

    def let(self, first: Token) -> s.Let:
        name = self.name("a parameter's name")
        if name.span.text[0] in ".0123456789":
            raise InputError("A parameter's name cannot begin with a digit.", name.span)
        self.expect("=", hint="Give the parameter a value, as in `let a = 0.4 in (0, 1)`.")
        value = self.expression()
        interval = self.interval() if self.accept("in") else None
        return s.Let(self.since(first), name, value, interval)

    def interval(self) -> s.Interval:
        first = self.peek()
        opening = self.expect("(", "[")
        ends = self.listed(self.expression)
        if len(ends) != 2:
            self.fail("a range with two ends", "Write it as (0, 1) or [0, 1].")
        closing = self.expect(")", "]")
        return s.Interval(self.since(first), ends[0], ends[1], opening == "[", closing == "]")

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
        if self.peek().kind != "quoted":
            self.fail("`uniform`, `worth` or a file's name in quotes")
        path = self.name()
        single: dict[str, s.Name] = {}
        blanks: dict[str, tuple[s.Name, ...]] = {"drop": (), "keep": ()}
        while option := self.accept(*blanks, *({"sheet", "weight"} - single.keys())):
            if option in blanks:
                self.expect("blank")
                blanks[option] += self.names("the name of a column")
            else:
                single[option] = self.name(
                    f"the name of {'a sheet' if option == 'sheet' else 'the column of weights'}"
                )
        return s.Prior(self.since(first), path, single.get("weight"), *blanks.values(), single.get("sheet"))

    def names(self, wanted: str = "a variable's name") -> tuple[s.Name, ...]:
        found = [self.name(wanted)]
        while self.accept(","):
            found.append(self.name(wanted))
        return tuple(found)

    def observe(self, first: Token) -> s.Observe:
        statement = self.statement()
        return s.Observe(self.since(first), statement)

    def learn(self, first: Token) -> s.Learn:
        statement = self.statement()
        return s.Learn(self.since(first), statement, first.key == "then")

    def then(self, first: Token) -> s.Node:
        return self.learn(first) if self.expect("learn", "minor") == "learn" else self.minor(first)

    def minor(self, first: Token) -> s.MinorPremise:
        self.expect("premise")
        degree = self.degree()
        return s.MinorPremise(self.since(first), degree, first.key == "then")

    def bare_learn(self) -> s.Learn:
        """A statement given on its own, where `learn` goes without saying."""
        first = self.peek()
        self.accept("then")
        self.accept("learn")
        return self.learn(first)

    def statement(self) -> s.Node:
        first = self.peek()
        if self.accept("likelihood"):
            variable = self.name()
            self.expect("=")
            values = self.expression()
            if not isinstance(values, s.Vector):
                raise InputError("A likelihood needs a number for each state, as in (0.8, 0.1).", values.span)
            return s.Likelihood(self.since(first), variable, values)
        antecedent = None
        if self.accept("if"):
            antecedent = self.event()
            self.accept(",")
            self.expect("then", hint="Write a conditional as `if A then C`.")
        elif self.comparison_ahead():
            parts = self.listed(self.formula, numbers=False)
            return parts[0] if len(parts) == 1 else s.Logic(self.since(first), "and", parts)
        event = self.event()
        if self.peek().key == "implies":
            self.fail("the end of the event", "Write a conditional as `if A then C`.")
        degree = self.degree()
        return s.Assertion(self.since(first), antecedent, event, degree)

    def comparison_ahead(self) -> bool:
        rest = takewhile(lambda token: token.key not in ("with", ";"), self.tokens[self.position :])
        return any(b.key == "(" and a.key in ("p", "q", "mean") for a, b in pairwise(rest))

    def degree(self) -> s.Degree | None:
        first = self.peek()
        if not self.accept("with"):
            return None
        kind = self.expect("strength", "probability", "likelihood")
        if kind == "likelihood":
            kind += " " + self.expect("ratio")
        self.accept("=")
        amount = self.expression()
        return s.Degree(self.since(first), kind, amount)

    def ask(self, first: Token) -> s.Ask:
        start = self.peek()
        expression = self.formula()
        label = self.since(start).text
        if self.accept("as"):
            label = self.name("a label").text
        return s.Ask(self.since(first), expression, label)

    def claim(self, first: Token) -> s.Claim:
        start = self.peek()
        formula = self.formula()
        if direction := self.accept("increases", "decreases"):
            self.expect("with")
            parameter = self.name("a parameter")
            formula = s.Trend(self.since(start), formula, direction == "increases", parameter)
        return s.Claim(self.since(first), formula)

    def assume(self, first: Token) -> s.Assume:
        formula = self.formula()
        return s.Assume(self.since(first), formula)

    def divergence(self, first: Token) -> s.Divergence:
        name, power = self.hyphenated("a divergence"), None
        if self.accept("("):
            power = self.expression()
            self.expect(")")
        return s.Divergence(self.since(first), name, power)

    def reading(self, first: Token) -> s.Reading:
        name = self.hyphenated("a reading")
        return s.Reading(self.since(first), name)

    def hyphenated(self, wanted: str) -> str:
        words = [self.name(wanted).text]
        while self.accept("-") or self.peek().kind == "word":
            words.append(self.name(wanted).text)
        return "-".join(words).lower().replace("_", "-")

    def keep(self, first: Token) -> s.Node:
        kept = self.expect("structure", "tables", "table", "weights", "final")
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

    def finish(self) -> None:
        if self.peek().kind != "end":
            self.fail("the end of the line")


_OPENERS: dict[str, Callable[[Lines, Token], s.Node]] = {
    "let": Lines.let,
    "assume": Lines.assume,
    "var": Lines.var,
    "prior": Lines.prior,
    "learn": Lines.learn,
    "then": Lines.then,
    "minor": Lines.minor,
    "ask": Lines.ask,
    "claim": Lines.claim,
    "divergence": Lines.divergence,
    "reading": Lines.reading,
    "keep": Lines.keep,
    "change": Lines.change,
    "observe": Lines.observe,
    "compromise": Lines.compromise,
}


def parse_lines(text: str, file: str) -> list[s.Node]:
    """The lines of a model. A semicolon separates lines as a line break does."""
    limits.require(len(text), limits.MODEL_BYTES, "characters in a model")
    found = []
    for number, source in enumerate(_LINE_END.split(text), 1):
        parser = Lines(source, file, number)
        while parser.peek().kind != "end":
            found.append(parser.any_line())
            if not parser.accept(";"):
                parser.finish()
    return found


def _phrase(text: str, origin: str, rule: Callable[[Lines], T], line: int = 1) -> T:
    if not isinstance(text, str):
        raise InputError(f"Expected text for {origin}, but got {type(text).__name__}.")
    limits.require(len(text), limits.MODEL_BYTES, "characters in a line")
    parser = Lines(text, origin, line)
    phrase = rule(parser)
    parser.finish()
    return phrase


def parse_statement(text: str, line: int = 1) -> s.Learn:
    return _phrase(text, "<statement>", Lines.bare_learn, line)


def parse_question(text: str, origin: str = "<question>") -> s.Ask:
    return _phrase(text, origin, lambda parser: parser.ask(parser.peek()))


def parse_each(opener: str, texts: Iterable[str] | str) -> list[s.Node]:
    """Lines of one kind, such as `claim`, each given on its own, where that word goes without saying."""

    def line(parser: Lines) -> s.Node:
        first = parser.peek()
        parser.accept(opener)
        return _OPENERS[opener](parser, first)

    return [_phrase(text, f"<{opener}>", line) for text in ([texts] if isinstance(texts, str) else texts)]


def parse_event(text: str) -> s.Node:
    return _phrase(text, "<event>", Lines.event)


def parse_divergence(text: str) -> s.Divergence:
    return _phrase(text, "<divergence>", lambda parser: parser.divergence(parser.peek()))


def parse_reading(text: str) -> s.Reading:
    return _phrase(text, "<reading>", lambda parser: parser.reading(parser.peek()))
