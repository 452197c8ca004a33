"""A planned experiment: its design, the true values that are drawn for it, and the answers that follow."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, TypedDict

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import INFERENCES
from ifthen.errors import InputError
from ifthen.fitting.answers import is_probability
from ifthen.fitting.design import Design, Factor
from ifthen.fitting.estimation import WIDEST
from ifthen.fitting.findings import listed
from ifthen.fitting.labels import known_labels, match
from ifthen.fitting.noise import KINDS, Noise
from ifthen.fitting.optimiser import Objective
from ifthen.fitting.options import whole_number
from ifthen.fitting.ratings import RATINGS, require_parameter
from ifthen.fitting.theory import Theory
from ifthen.fitting.unknowns import GIVEN_MARGIN, POOLED, Unknowns

SPREAD = 0.7  # of a population in log odds; around 0.6, that puts 95% of people between 0.28 and 0.86
Ranges = Mapping[str, tuple[float, float]]


class Protocol(TypedDict, total=False):
    """What the people of a planned experiment are asked, and what is true of them."""

    items: int
    questions: Sequence[str] | None  # labels; by default the four inferences, or what the theories ask
    # Whether each question is also rated before the conditional; by default, if there is one.
    before: bool | None
    reversed: bool  # whether each person gets half the conditionals reversed
    groups: int | None  # between people
    trials: int  # of each yes-or-no question
    # Parameters that are measured for each person and item. A dict may name a column, or list each group's value.
    given: Iterable[str] | Mapping[str, str | Sequence[float]] | None
    given_noise: float  # the SD of the errors in those measurements
    draw: Ranges | None  # the ranges of the true values
    spread: float  # of each population, as an SD of log odds


def several(given: Any, what: str) -> list[Any]:
    values = (
        list(dict.fromkeys(given)) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    )
    if not values:
        raise InputError(f"Give at least one {what}.")
    return values


def noises(given: Any, trials: int, usual: Sequence[float], share: Any) -> tuple[Noise, list[float]]:
    """The kind of noise and its SDs, from numbers and perhaps one word. Binary noise has the one SD 0.

    Simulated ratings are clipped, which would bias a population. So pooled plans are censored unless they say not.
    """
    pooled = isinstance(share, Mapping) and any(POOLED in str(levels).lower() for levels in share.values())
    values = several(given, "noise") if given is not None else []
    words, sds = ([v for v in values if isinstance(v, str) is kind] for kind in (True, False))
    noise = Noise(words[0] if words else "binary" if trials > 1 else "censored" if pooled else "normal")
    if len(words) > 1:
        raise InputError(f"A plan has one kind of noise: {listed(KINDS).replace(' and ', ' or ')}.")
    if noise.has_sd and trials > 1:
        raise InputError(f"Counts out of some trials have binary noise, not {noise.name}.")
    if sds and not noise.has_sd:
        raise InputError("Binary noise has no SD.", hint="More --trials of each question make it less.")
    return noise, [_sd(each, "noise") for each in sds or usual] if noise.has_sd else [0.0]


def _sd(value: Any, name: str) -> float:
    if not (isinstance(value, Real) and 0 <= float(value) <= 100):
        raise InputError(f"The {name} is an SD in rating points, from 0 to 100, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class Experiment:
    """A checked Protocol. `theories` are those for its questions and given parameters."""

    theories: Sequence[Theory]
    items: int
    labels: Sequence[str]
    before: bool
    reversed: bool
    groups: int
    trials: int
    measured: Mapping[str, str]  # each parameter's column
    conditions: Mapping[str, Sequence[float]]  # each parameter's value in each group
    given_noise: float
    draw: Ranges
    spread: float

    @classmethod
    def of(cls, protocol: Protocol, theories: Sequence[Theory]) -> "Experiment":
        conditional = all(each.has_conditional for each in theories)
        known = known_labels([label for each in theories for label in each.asked])
        usual = (
            INFERENCES if conditional else [label for label in known if match(label, list(theories[0].asked))]
        )
        texts = several(protocol.get("questions") or usual or INFERENCES, "question")
        labels = list(dict.fromkeys(match(str(text), known) or str(text) for text in texts))
        given: Any = protocol.get("given") or {}
        given = given if isinstance(given, Mapping) else {name: name for name in several(given, "parameter")}
        if not isinstance(draw := protocol.get("draw"), Mapping | None):
            raise InputError("Give draw as a dict, such as {'s': (0.3, 0.9)}.")
        theories = [each.rated(labels, given) for each in theories]
        measured = {name: column for name, column in given.items() if isinstance(column, str)}
        conditions = {name: values for name, values in given.items() if name not in measured}
        for name in [*given, *(draw or {})]:
            require_parameter(name, theories)
        for name in (draw or {}).keys() - {
            *measured,
            *(name for each in theories for name in each.parameters),
        }:
            raise InputError(f"{name} is neither fitted nor measured, so it is not drawn.")
        groups = whole_number(_groups(conditions, protocol.get("groups"), theories), "groups", 1, RATINGS)
        spread: Any = protocol.get("spread", SPREAD)
        if not (isinstance(spread, Real) and 0 <= float(spread) <= WIDEST):
            raise InputError(f"The spread is an SD of log odds, from 0 to {WIDEST:g}, not {spread!r}.")
        return cls(
            theories,
            whole_number(protocol.get("items", 4), "items", 1, RATINGS),
            labels,
            conditional if protocol.get("before") is None else bool(protocol.get("before")),
            bool(protocol.get("reversed")),
            groups,
            whole_number(protocol.get("trials", 1), "trials", 1, 10**9),
            measured,
            conditions,
            _sd(protocol.get("given_noise", 0), "given noise"),
            draw or {},
            float(spread),
        )

    def drawn(self, theory: Theory, name: str) -> tuple[float, float]:
        """Unless the user says, a parameter is drawn from within a quarter of its range of the model's own value."""
        low, value, high = theory.range_of(name)
        if name not in self.draw and not np.isfinite(high - low):
            raise InputError(
                f"{name} has no range to be drawn from.", hint=f"Give one with --draw {name}=LOW:HIGH."
            )
        ends: Any = self.draw.get(
            name, (max(low, value - (high - low) / 4), min(high, value + (high - low) / 4))
        )
        paired = isinstance(ends, Sequence) and len(ends) == 2 and all(isinstance(end, Real) for end in ends)
        if not (paired and low <= ends[0] <= ends[1] <= high):
            raise InputError(
                f"{name} must be drawn between two rising numbers from {low:g} to {high:g}, not {ends}."
            )
        return round(float(ends[0]), 12), round(float(ends[1]), 12)

    def owner(self, name: str) -> Theory:
        return next(each for each in self.theories if name in each.given)

    def designs(self, people: Any, seed: int) -> tuple[Design, Design]:
        """The design with the given parameters as they truly are, and as they are measured."""
        people = whole_number(people, "number of people", self.groups, RATINGS)
        shape = people, self.items, 1 + self.before, len(self.labels)
        limits.require(
            np.prod(shape, dtype=float), RATINGS, "ratings in one data set", "Use fewer people or items."
        )
        person, item, phase, question = np.indices(shape).reshape(4, -1)
        counted = {"person": (people, person), "item": (self.items, item)}
        counted |= {"group": (self.groups, person % self.groups)} if self.groups > 1 else {}
        factors = {
            level: Factor([str(n + 1) for n in range(count)], codes)
            for level, (count, codes) in counted.items()
        }
        true = {
            name: np.array(values, dtype=float)[person % self.groups]
            for name, values in self.conditions.items()
        }
        seen, random = dict(true), np.random.default_rng((seed, people, self.items))
        for name in self.measured:
            values = random.uniform(*self.drawn(self.owner(name), name), shape[:2])
            low, _, high = ends = self.owner(name).range_of(name)
            low, high = (max(low, 0), min(high, 1)) if is_probability(ends) else (low, high)
            errors = random.normal(0, self.given_noise / 100, shape[:2]) * (
                high - low if high < np.inf else 1
            )
            true[name], seen[name] = values[person, item], np.clip(values + errors, low, high)[person, item]
        turned = ((person // self.groups + item) % 2 == 1) & self.reversed
        design = Design(factors, Factor(self.labels, question), turned, (phase == 0) & self.before, true)
        return design, replace(design, given=seen)

    def description(self, noise: Noise) -> str:
        asked = "the four inferences" if tuple(self.labels) == INFERENCES else listed(self.labels)
        text = f"Each person {'rates' if noise.has_sd else 'says yes or no to'} {asked}"
        text += (
            f" {self.trials:,} times" * (self.trials > 1) + f" on {self.items} item{'s' * (self.items > 1)}"
        )
        text += (
            ", before and after the conditional" * self.before
            + ", with half of them reversed" * self.reversed
        )
        text += "." + f" The people fall into {self.groups} groups." * (self.groups > 1)
        for name, values in self.conditions.items():
            text += f" By group, {name} is {listed(f'{value:g}' for value in values)}."
        if self.measured:
            how = f"with errors of SD {self.given_noise:g}" if self.given_noise else "without error"
            text += f" For each person and item, {listed(self.measured)} {'are' if len(self.measured) > 1 else 'is'}"
            text += f" measured {how}."
        return text


def _groups(conditions: Mapping[str, Any], groups: Any, theories: Sequence[Theory]) -> Any:
    for name, values in conditions.items():
        if not (isinstance(values, Sequence) and values and all(isinstance(value, Real) for value in values)):
            raise InputError(
                f"{name} is given by a column's name or by a number for each group, not by {values!r}."
            )
        groups = groups or len(values)
        if len(values) != groups:
            raise InputError(f"There are {groups} groups, but {name} is given {len(values)} values.")
        for low, _, high in (each.range_of(name) for each in theories if name in each.given):
            if not low <= min(values) <= max(values) <= high:
                raise InputError(f"{name} runs from {low:g} to {high:g}, but is given as {list(values)}.")
    return 1 if groups is None else groups


@dataclass(frozen=True)
class Sample:
    """The first axis of each field is the data set."""

    points: Array  # the true unknowns; a pooled one is its population's median
    inputs: Array  # (data sets, ratings, parameters)
    shares: Array


@dataclass(frozen=True)
class Truth:
    """A theory as the source of data sets. It is cheap to send to another process."""

    name: str
    objective: Objective
    ends: Array  # (2, unknowns)
    ranges: Array  # (2, parameters)
    pooled: Array
    person: Array
    spread: float
    trials: int
    notes: Sequence[str]

    @classmethod
    def of(cls, unknowns: Unknowns, experiment: Experiment) -> "Truth":
        theory, objective = unknowns.theory, unknowns.objective
        drawn = np.array([experiment.drawn(theory, name) for name in theory.parameters]).reshape(-1, 2)
        ends = np.clip(drawn[unknowns.parameter].T, *objective.bounds)
        notes = unknowns.verify(np.random.default_rng(0).uniform(*ends)[objective.sparsity.slots])
        people = unknowns.pooled, unknowns.design.codes("person"), experiment.spread
        return cls(theory.name, objective, ends, theory.ranges[::2], *people, experiment.trials, notes)

    def sample(self, sd: float, seed: int, runs: range) -> Sample:
        """A run's own seed makes it the same in whatever task it falls."""
        randoms = [np.random.default_rng((seed, run)) for run in runs]
        points = np.array([random.uniform(*self.ends) for random in randoms])
        inputs, (low, high) = points[:, self.objective.sparsity.slots], self.ranges[:, self.pooled]
        shifts = [
            random.normal(0, self.spread, (self.person.max() + 1, len(self.pooled))) for random in randoms
        ]
        odds = (
            (inputs[..., self.pooled] - low)
            / (high - inputs[..., self.pooled])
            * np.exp(shifts)[:, self.person]
        )
        inputs[..., self.pooled] = low + (high - low) * np.clip(
            odds / (1 + odds), GIVEN_MARGIN, 1 - GIVEN_MARGIN
        )
        values, noise = self.objective.predictor.at(inputs)[0], self.objective.noise
        if not np.isfinite(noise.losses(values, np.zeros(1), 1.0)[0]).all():
            message = f"The theory {self.name} has no answer at some of the drawn values."
            raise InputError(message, hint="Narrow them with --draw.")
        shares = [
            noise.drawn(row, sd / 100, self.trials, random)
            for row, random in zip(values, randoms, strict=True)
        ]
        return Sample(points, inputs, np.array(shares))
