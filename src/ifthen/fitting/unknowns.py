"""Which ratings share which value of a parameter, and the sparse problem that follows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.errors import InputError, Unsolved, suggest
from ifthen.fitting.design import LEVELS, Design
from ifthen.fitting.noise import Noise
from ifthen.fitting.optimiser import Objective
from ifthen.fitting.optimiser_kernels import Sparsity
from ifthen.fitting.prediction import Predictor
from ifthen.fitting.theory import AGREEMENT, Theory
from ifthen.studies.remarks import of_many

COUPLED = 1500  # unknowns that must be solved for together
SEARCHED = 200  # different predictions, where each needs a search of its own
# The share of its range by which a fitted parameter stays off each end, where the updates change in kind.
MARGIN = 1e-4
GIVEN_MARGIN = 1e-6  # the same for a given or a pooled one: too little to show in any rating
POOLED = "pooled"
FEWEST_POOLED = 3  # people, for a mean and a spread
_HARD_CHECKS = 3  # of one prompt's predictions that the engine can check only slowly, as in decimals
_PRIOR, _REST = "prior", "rest"
_INDEX = np.uint32  # compiled loops need not test an unsigned index for counting from the end

# For each parameter, the levels by which it varies, and last perhaps POOLED.
Sharing = dict[str, tuple[str, ...]]


def sharings(theories: Sequence[Theory], given: Mapping[str, str] | None, design: Design) -> list[Sharing]:
    """`given` maps a parameter, `prior` or `rest` to words such as "item", "person+item", "pooled" or "all"."""
    if not isinstance(given, Mapping | None):
        raise InputError("Give share as a dict, such as {'prior': 'person+item'}.")
    known = list(dict.fromkeys([name for theory in theories for name in theory.parameters] + [_PRIOR, _REST]))
    for name in given or {}:
        if name in design.given:
            raise InputError(f"{name} is given, so it is not fitted and cannot be shared.")
        if name not in known:
            hint = suggest(str(name), known, "choices")
            raise InputError(f"No theory here has a parameter {name} to fit.", hint=hint)
    chosen = {name: _levels(name, str(text), design) for name, text in (given or {}).items()}

    def levels(theory: Theory, name: str) -> tuple[str, ...]:
        if name in theory.of_prior:
            wanted = chosen.get(_PRIOR, ("item",))
        else:
            wanted = ("group",) if name in theory.of_divergence else chosen.get(_REST, ("person",))
        return tuple(level for level in chosen.get(name, wanted) if level in (*design.factors, POOLED))

    return [{name: levels(theory, name) for name in theory.parameters} for theory in theories]


def _levels(name: str, text: str, design: Design) -> tuple[str, ...]:
    words, choices = re.split(r"\s*[+,]\s*", text.strip().lower()), [*LEVELS, POOLED, "all"]
    for word in words:
        if word not in choices:
            raise InputError(f"{name} cannot be shared by {word}.", hint=suggest(word, choices, "choices"))
        if (level := "person" if word == POOLED else word) in LEVELS and level not in design.factors:
            hint = f"Name it with --{level}, or in Python with {level}=."
            raise InputError(f"{name} is to vary by {level}, but no column gives the {level}.", hint=hint)
    if POOLED not in words:
        return tuple(level for level in LEVELS if level in words)
    if design.count("person") < FEWEST_POOLED:
        raise InputError(f"Pooling {name} needs at least {FEWEST_POOLED} people.", hint=f"Say {name}=person.")
    return (*(level for level in LEVELS if level in words and level != "person"), POOLED)


def unpooled(levels: tuple[str, ...]) -> tuple[str, ...]:
    """The levels by which a parameter varies, or for a pooled one, by which its population's mean does."""
    return tuple(level for level in levels if level != POOLED)


@dataclass(frozen=True)
class Unknowns:
    """A pooled parameter has an unknown for each population here, as if its people were all alike."""

    theory: Theory
    design: Design
    sharing: Sharing
    objective: Objective
    parameter: Array  # of each unknown, as a place in the theory's list
    example: Array  # for each unknown, a rating that depends on it

    @property
    def pooled(self) -> Array:
        """The places of the pooled parameters."""
        return np.flatnonzero([POOLED in levels for levels in self.sharing.values()])

    def verify(self, inputs: Array) -> list[str]:
        """Have the engine confirm the predictions from these values (ratings, parameters). Returns its notes."""
        predictor, notes = self.objective.predictor, []
        values = predictor.at(inputs[None])[0][0]
        for prompt, ratings in zip(self.design.prompts, predictor.ratings, strict=True):
            points, back = np.hstack([inputs[ratings], predictor.given[ratings]]), np.arange(len(ratings))
            # For a formula that is written out, sorting would take longer than it saves.
            if not (trace := self.theory.prediction(prompt).trace) or trace.stages:
                points, back = np.unique(points, axis=0, return_inverse=True)
            checked, own = self.theory.predict(prompt, points.T, careful=False)
            if len(hard := np.flatnonzero(np.isnan(checked))):
                hard = hard[:: -(-len(hard) // _HARD_CHECKS)]
                checked[hard], more = self.theory.predict(prompt, points[hard].T)
                own = [*own, *more]
            checked = checked[back.ravel()]
            wrong = np.flatnonzero(~(np.isnan(checked) | (np.abs(checked - values[ratings]) <= AGREEMENT)))
            if len(wrong) and trace and trace.has_root and np.isfinite(values).all():
                named = zip(self.theory.parameters, inputs[ratings[wrong[0]]], strict=True)
                notes.append(
                    f"Its trusted statements can be weighed in several ways, and {len(wrong):,} predictions of "
                    f"{prompt.label} take another than `solve` does: {values[ratings[wrong[0]]]:.4f} against "
                    f"{checked[wrong[0]]:.4f} at {', '.join(f'{name} = {value:.4f}' for name, value in named)}. "
                    "Keep the confidences further from 1, as in `let c = 0.5 in [0, 0.99]`."
                )
            elif len(wrong):
                raise Unsolved(
                    f"The fitted predictions of {self.theory.name} for {prompt.label} failed their check.",
                    hint="Narrow the ranges of its parameters, so that it has a smooth answer throughout.",
                )
            notes += own
        return of_many(notes)

    @cached_property
    def _generic(self) -> Array:
        """An arbitrary point well inside the ranges, at which nothing holds by accident."""
        objective = self.objective
        point = objective.scattered(1, np.random.default_rng(0))[0]
        point = (point + objective.bounds.mean(axis=0)) / 2
        for _ in range(10):  # towards the model's own values, at which it has answers
            if all(np.isfinite(found).all() for found in objective.evaluate(point[None])):
                break
            point = (point + objective.default) / 2
        return np.asarray(point)

    @cached_property
    def identification(self) -> tuple[int, Array]:
        """How many numbers the design can fix, and which unknowns it cannot. Ratings play no part in that.

        Pooled people stand at arbitrary distances, in log odds, from their population's mean.
        """
        objective, pooled = self.objective, self.pooled
        slots = objective.sparsity.slots
        inputs, (low, high) = self._generic[slots], objective.bounds[:, slots[:, pooled]]
        shifts = np.random.default_rng(1).uniform(0.5, 2, (self.design.count("person"), len(pooled)))
        odds = (inputs[:, pooled] - low) / (high - inputs[:, pooled]) * shifts[self.design.codes("person")]
        inputs[:, pooled] = low + (high - low) * odds / (1 + odds)
        slopes = objective.predictor.at(inputs[None])[1][0]
        slopes[:, pooled] *= 4 * odds / (1 + odds) ** 2
        rank, loose = objective.identification(np.nan_to_num(slopes, posinf=0, neginf=0))
        return rank + int(slopes[:, pooled].any(axis=0).sum()), loose

    @property
    def fixed_by_shape(self) -> list[str]:
        """The pooled parameters whose means could be anything, if people were all alike."""
        if not len(self.pooled):
            return []
        alike = self.objective.identification(self.objective.evaluate(self._generic[None])[1][0])[1]
        weak = self.parameter[alike & ~self.identification[1]]
        return [self.theory.parameters[place] for place in self.pooled if place in weak]

    def can_mimic(self, other: "Unknowns") -> bool:
        """Whether this theory can predict just what the other does at an arbitrary point."""
        targets = other.objective.evaluate(other._generic[None])[0]
        found = replace(self.objective, noise=Noise()).minimise(
            targets, np.ones_like(targets), starts=3, seed=0
        )
        return bool(np.abs(found.values - targets).max() < 1e-4)


def unknowns(theory: Theory, design: Design, sharing: Sharing, noise: Noise) -> Unknowns:
    if not (sharing or design.given):
        hint = "Give it one with a range, as in `let s = 0.5 in [0, 1]`."
        raise InputError(f"The theory {theory.name} has no parameter to fit.", hint=hint)
    levels = list(map(unpooled, sharing.values()))
    units = [design.units(each) for each in levels]
    counts = np.array([len(examples) for _, examples in units], dtype=np.intp)
    parameter = np.repeat(np.arange(len(levels)), counts)
    example = np.concatenate([np.zeros(0, np.intp), *(examples for _, examples in units)])
    codes = np.array([code for code, _ in units]).reshape(-1, len(design))
    slots = np.ascontiguousarray(codes.T + np.cumsum(counts) - counts, dtype=_INDEX)
    # Within a block, eliminating the unknowns of few ratings first keeps the factors sparse.
    order = np.lexsort((example, -counts[parameter]))

    def outside(key: tuple[str, ...]) -> Array:
        return np.array([not set(key) <= set(each) for each in levels], dtype=bool)[parameter]

    def blocked(key: tuple[str, ...], free: Array) -> Sparsity:
        block = design.units(key)[0]
        return _sparsity(slots, block, np.where(outside(key), block.max() + 1, block[example]), free)

    keys = [("person", "item"), ("person",), ("item",), ("group",)]
    sparsity = blocked(min(keys, key=lambda key: outside(key).sum()), order)
    pooling = any(POOLED in each for each in sharing.values())
    limits.require(
        len(parameter) if pooling else max(sparsity.shared, np.diff(sparsity.block_fronts).max()),
        COUPLED,
        "values of parameters that depend on one another",
        "Fit fewer items at once, or "
        + ("pool every personal parameter." if pooling else "let fewer parameters vary."),
    )
    sides = []
    for level in ("person", "item"):
        varying = [each for each in levels if level in each]
        if 0 < len(varying) < len(levels):
            finest = tuple(other for other in LEVELS if all(other in each for each in varying))
            sides.append(blocked(finest, order[~outside(finest)[order]]))
    low, default, high = theory.ranges[:, parameter]
    bounds = np.array([low + MARGIN * (high - low), high - MARGIN * (high - low)])
    predictor = _predictor(theory, design, slots, pooling)
    objective = Objective(sparsity, tuple(sides), predictor, noise, bounds, np.clip(default, *bounds))
    found = Unknowns(theory, design, sharing, objective, parameter, example)
    _require_start(found)
    return found


def _predictor(theory: Theory, design: Design, slots: Array, pooling: bool) -> Predictor:
    given = np.empty((len(design), len(theory.given)))
    for column, name in zip(given.T, theory.given, strict=True):
        low, _, high = theory.range_of(name)
        margin = GIVEN_MARGIN * (high - low) if np.isfinite(high - low) else 0
        column[:] = np.clip(design.given[name], low + margin, high - margin)
    predictions = [theory.prediction(prompt) for prompt in design.prompts]
    if any(each.is_slow for each in predictions):
        points = np.unique(np.column_stack([design.codes("prompt"), slots, given]), axis=0)
        limits.require(
            len(design) if pooling else len(points),
            SEARCHED,
            f"different predictions for the theory {theory.name}, each of which needs a search of its own",
            "Let fewer parameters vary, as with --share rest=all. Even then it takes minutes, "
            "and fewer with --starts 1 --folds 0.",
        )
    return Predictor.of(predictions, design.codes("prompt"), given)


def _require_start(found: Unknowns) -> None:
    """The model's own values must give every answer under the given ones, and a chance where answers are binary."""
    objective = found.objective
    values = objective.evaluate(objective.default[None])[0][0]
    if not np.isfinite(values).all():
        found.verify(objective.default[objective.sparsity.slots])
    for rating in np.flatnonzero(np.abs(values - 0.5) > 0.5 + GIVEN_MARGIN)[: not objective.noise.has_sd]:
        label = found.design.question.labels[found.design.question.codes[rating]]
        raise InputError(
            f"The theory {found.theory.name} predicts {values[rating]:.4g} for {label}, which is no probability.",
            hint="For yes-or-no answers, its own values must give predictions from 0 to 1.",
        )


def _sparsity(slots: Array, block: Array, owner: Array, free: Array) -> Sparsity:
    """`block` is each rating's, and `owner` each unknown's; the shared unknowns have the one after the last."""
    edges, size = np.arange(block.max() + 2), len(free) + 1
    free = free[np.argsort(owner[free], kind="stable")]
    place = np.full(len(owner), len(free))
    place[free] = np.arange(len(free))
    keys, moving = block[:, None] * size + place[slots], place[slots] < len(free)
    pairs = np.unique(keys[moving])
    block_fronts, shared = np.searchsorted(pairs // size, edges), int((owner[free] == edges[-1]).sum())
    return Sparsity(
        part_blocks=edges[[0, -1]] if shared else edges,
        block_ratings=np.searchsorted(np.sort(block), edges),
        block_unknowns=np.searchsorted(owner[free], edges),
        block_fronts=block_fronts,
        ratings=np.argsort(block, kind="stable").astype(_INDEX),
        unknowns=free.astype(_INDEX),
        fronts=pairs % size,
        slots=slots,
        seats=np.where(moving, np.searchsorted(pairs, keys) - block_fronts[block, None], -1),
        shared=shared,
    )
