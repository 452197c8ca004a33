"""Going back through one stage, by implicit differentiation of its conditions of optimality.

The beliefs depend on the slope l = sum of m_j a_j, for the rows a_j that bind and their multipliers. In the terms of
`responses.py`, the reaction is r = sum of b_j a_j, and what is left of the answer's slope in l is v = c - C r. The b_j
make the answer insensitive to the multipliers, which need then never be differentiated:

    a_j . v = 0                               for an exact row,
    (slope in y_j) + (dM/dy)^T (a . v) = 0    for the rows of a statement that is partly trusted, with m = M(y).

The slope in any number of a row is then m_j da_j . v - b_j E[da_j]. A statement that is not linear has its gradient
as its row, and adds -m_j (its Hessian) v to the reaction.
"""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.expressions import Expression
from ifthen.engine.backends.cells import OnCells
from ifthen.engine.blocks import Block, Scalar, Shares, flat
from ifthen.engine.slopes import rule
from ifthen.engine.slopes.basis import Basis, loose_terms
from ifthen.engine.slopes.calculus import number
from ifthen.engine.slopes.credits import Credits
from ifthen.engine.slopes.curves import CurvedStatements
from ifthen.engine.slopes.endings import Ended, Ending, free_multipliers
from ifthen.engine.slopes.influence import Influence
from ifthen.engine.slopes.kinks import TIGHT, Kinks
from ifthen.engine.slopes.responses import Response
from ifthen.solvers.divergences import is_kl

_REGULAR = 1e-10  # the least singular value of a scaled system whose solution keeps six digits
_ROWS = 3000  # of one dense system, whose work grows with their cube


@dataclass(eq=False)
class _Binding:
    """The rows of one block that bind, and their `place` among all those of the stage."""

    index: int
    ended: Ended
    levels: Array
    place: slice
    pull: rule.Pull | None = None


@dataclass(eq=False)
class Reversal:
    credits: Credits
    # Of the earlier beliefs, through the values they start at.
    aside: Influence = field(default_factory=Influence)
    by_level: dict[Ended, Array] = field(default_factory=dict)  # the slopes in the targets

    @property
    def ending(self) -> Ending:
        return self.credits.ending

    @property
    def kinks(self) -> Kinks:
        return self.credits.ledger.kinks

    def run(self, influence: Influence) -> None:
        """Turns the influence of the beliefs after the stage into that of those before it."""
        ending, credits = self.ending, self.credits
        evidence = ending.backend.learning.evidence if influence.matters else ()
        wants_evidence = any(ending.statements[item.owner].bounds for item in evidence)
        by_log_ratio = [np.zeros(len(item.ratios)) for item in ending.backend.learning.evidence]
        if matters := influence.matters:
            ending.require_smooth()
            features = list(CurvedStatements(ending.numbers, np.zeros(0)).symbols)
            # Certainties and likelihoods multiply each world by a fixed ratio, which leaves the influence as it is.
            restricted = not ending.backend.is_free or (
                ending.keeps_structure and ending.backend.learning.features
            )
            if self._bindings or features or wants_evidence or restricted:
                basis = Basis([binding.ended.block for binding in self._bindings], features)
                by_log_ratio = self._react(ending.response(basis, influence, wants_evidence)) or by_log_ratio
            influence.include(self.aside)
            credits.ledger.opens_zeros &= self._opens_zeros()
        for ended in ending.blocks:
            credits.targets(ended, self.by_level.get(ended, np.zeros(ended.block.count)), matters)
        credits.likelihoods(by_log_ratio)
        credits.trust()

    def _opens_zeros(self) -> bool:
        """Whether the stage's ratios are also right for the worlds that were impossible before it."""
        if self.ending.keeps_structure:
            return False
        if isinstance(backend := self.ending.backend, OnCells):
            return bool(backend.prior.all())
        blocks = [each for each in self.ending.blocks if each.odds is not None or not each.block.certain[0]]
        return all(ended.masses.all() for ended in blocks)

    @cached_property
    def _bindings(self) -> list[_Binding]:
        found: list[_Binding] = []
        count = 0
        for ended in self.ending.blocks:
            levels = ended.free_levels
            if len(levels) and ended.is_idle and not self.kinks.crosses(self._just_binds(ended.block.owner)):
                continue
            if len(levels):
                found.append(_Binding(len(found), ended, levels, slice(count, count := count + len(levels))))
        limits.require(count, _ROWS, "constraints that bind in one stage, for slopes")
        return found

    def _just_binds(self, owner: int) -> str:
        text = self.ending.statements[owner].span.text
        return f"No slope exists in some inputs, because `{text}` only just binds."

    # The linear system

    def _react(self, response: Response) -> list[Array]:
        """Credits all but the likelihoods, and returns the slopes in the logs of those."""
        basis, bindings, kinks, by_level = response.basis, self._bindings, self.kinks, self.by_level
        none = np.zeros((0, basis.size))
        pairs = [basis.rows(binding.index, binding.levels) for binding in bindings]
        rows, conditions = (np.concatenate(own) for own in zip((none, none), *pairs, strict=True))
        for binding in bindings:
            binding.pull = self._pull(binding) if binding.ended.odds is not None else None
        curves = CurvedStatements(self.ending.numbers, response.means[basis.starts[-1] :])
        gradients = self._tight_curves(curves)
        rows, multipliers = self._with_multipliers(response, rows, curves, gradients)
        count, curved = len(rows), slice(basis.starts[-1], None)

        # Each equation is  equations . v + direct . b = 0.
        directions = np.concatenate([rows, np.eye(len(basis.features), basis.size, basis.starts[-1])])
        equations, direct = np.zeros(directions.shape), np.zeros(len(directions))
        equations[:count], direct[:count], direct[count:] = rows, ~rows.any(axis=1), 1
        masses = conditions @ response.means
        for binding in bindings:
            if binding.pull:
                place, weights = binding.place, binding.ended.weights(binding.levels)
                equations[place] = (weights[:, None] * binding.pull.by_value).T @ rows[place]
                equations[place] -= multipliers[place, None] * conditions[place]
                direct[place] = masses[place]
        for gradient, multiplier in zip(gradients.values(), multipliers[len(conditions) :], strict=True):
            equations[count:, curved] += multiplier * np.array([curves.by_means(each) for each in gradient])
        pushed, moved, sizes = response.along(directions, multipliers @ rows, kinks)
        owners = [b.ended.block.owner for b in bindings for _ in b.levels]
        texts = [self.ending.statements[owner].span.text for owner in owners]
        texts += [curves.statements[index][0].span.text for index in gradients]
        reactions = self._solved(equations @ moved, direct, equations @ pushed, sizes, texts)
        left = pushed - moved @ reactions

        by_aim = reactions[: len(masses)] * masses - multipliers[: len(masses)] * (conditions @ left)
        opening = np.zeros(basis.size)
        for binding in bindings:
            block, place = binding.ended.block, binding.place
            self._credit_terms(response, binding.index, multipliers[place], reactions[place], left)
            if binding.pull:
                by_level[binding.ended], own = self._credit_rule(
                    basis, binding, block.sign * rows[place] @ left
                )
                opening += own
            else:
                by_level[binding.ended] = np.bincount(binding.levels, block.sign * by_aim[place], block.count)
            # Its targets are its starting values.
            if isinstance(block, Shares) and block.margin.shares is None:
                own = by_level[binding.ended]
                opening += basis.of_start(binding.index, *binding.ended.start, own, 0 * own)
        self._credit_curves(
            curves, gradients, multipliers[len(masses) :], reactions[len(masses) :], left[curved]
        )
        effects = response.pull_back(reactions @ directions)
        self.credits.effects(effects, response.after)
        if opening.any():
            response.add_start(self.aside, opening)
        return effects.evidence

    def _tight_curves(self, curves: CurvedStatements) -> dict[int, list[Expression]]:
        """The gradient of each statement that is not linear and holds with equality."""
        found = {}
        for index, ((_, curve), expression) in enumerate(
            zip(curves.statements, curves.expressions, strict=True)
        ):
            scale = np.abs(curves.by_means(expression) * curves.means).sum()
            if curve.equality or number(expression, curves.scope) <= TIGHT * scale:
                found[index] = curves.gradient(index)
        return found

    def _with_multipliers(
        self,
        response: Response,
        rows: Array,
        curves: CurvedStatements,
        gradients: dict[int, list[Expression]],
    ) -> tuple[Array, Array]:
        """All rows and their multipliers. A bound that only just binds, and is not crossed, gets a row of zeros."""
        tangents = np.zeros((len(gradients), rows.shape[1]))
        for tangent, gradient in zip(tangents, gradients.values(), strict=True):
            tangent[response.basis.starts[-1] :] = curves.values(gradient)
        rows = np.concatenate([rows, tangents])
        multipliers = np.full(len(rows), np.nan)
        for binding in self._bindings:
            ended, levels = binding.ended, binding.levels
            if binding.pull:
                multipliers[binding.place] = ended.block.sign * ended.weights(levels) * binding.pull.value
            elif ended.solved is not None:
                multipliers[binding.place] = free_multipliers(ended.block, ended.solved, levels)
        if not (unknown := np.isnan(multipliers)).any():
            return rows, multipliers
        multipliers[unknown] = response.multipliers(rows[unknown], multipliers[~unknown] @ rows[~unknown])
        bounds = {b.place.start: b.ended.block.owner for b in self._bindings if b.ended.block.inequality}
        for row, index in enumerate(gradients, len(rows) - len(gradients)):
            if not curves.statements[index][1].equality:
                bounds[row] = self.ending.statements.index(curves.statements[index][0])
        for row, owner in bounds.items():
            idle = unknown[row] and multipliers[row] * np.abs(rows[row]).max() <= 10 * TIGHT
            if idle and not self.kinks.crosses(self._just_binds(owner)):
                rows[row] = multipliers[row] = 0
        return rows, multipliers

    def _solved(self, system: Array, direct: Array, values: Array, sizes: Array, texts: list[str]) -> Array:
        """b. Rows that imply each other leave it open, and an input that would tell them apart has no slope."""
        if not len(values):
            return values
        sizes = np.where(sizes > 0, sizes, 1)
        system = (system - np.diag(direct)) / sizes
        heights = np.where(direct != 0, np.abs(system).max(axis=1), sizes)
        left, singular, right = np.linalg.svd(system / heights[:, None])
        regular = singular > _REGULAR * max(singular[0], 1)
        found = right[regular].T @ (left[:, regular].T @ (values / heights) / singular[regular])
        if not regular.all():
            involved = np.abs(right[~regular]).max(axis=0) > TIGHT**0.5
            names = list(dict.fromkeys(text for text, taken in zip(texts, involved, strict=False) if taken))
            listed = ", ".join(f"`{name}`" for name in names[:3]) + " and others" * (len(names) > 3)
            reason = (
                f"No slope exists in some inputs, because {listed} could not follow them both ways "
                "(or so barely that the slope is lost in rounding)."
            )
            loose = self.kinks.any_slopes(reason, int((~regular).sum())) @ right[~regular]
            found += loose * max(1, sizes[involved].max())  # large enough to show, whatever the rows' units
            self.credits.ledger.opens_zeros &= isinstance(self.ending.backend, OnCells)
        return np.asarray(found / sizes)

    # Statements that are partly trusted

    def _pull(self, binding: _Binding) -> rule.Pull:
        ending, ended = self.ending, binding.ended
        block, divergence = ended.block, ending.backend.divergence
        exact = block.is_probability and (is_kl(divergence) or not block.condition) and ending.is_free
        alone = None if exact else partial(self._alone, binding.levels)
        spread = ending.backend.spread(block)[:, 0]
        return rule.pull(
            block, binding.levels, ended.stated.target, ended.start[0], spread, divergence, alone
        )

    def _alone(self, levels: Array, block: Block) -> rule.Alone:
        response, multipliers = self.ending.alone(block, levels)
        rows, conditions = response.basis.rows(0, levels)
        if multipliers is None:
            multipliers = response.multipliers(rows, np.zeros(rows.shape[1]))
        _, moved, _ = response.along(rows, multipliers @ rows, self.kinks)
        inverse = np.linalg.inv(rows @ moved)
        by_value = inverse @ (np.diag(conditions @ response.means) + (conditions @ moved).T * multipliers)

        def pull_back(slopes: Array) -> None:
            reactions = inverse @ (block.sign * slopes)
            self._credit_terms(response, 0, multipliers, reactions, -moved @ reactions)
            self.credits.effects(response.pull_back(reactions @ rows), response.after)
            self.aside.include(response.influence)

        return rule.Alone(block.sign * multipliers, by_value, pull_back)

    def _credit_rule(self, basis: Basis, binding: _Binding, slopes: Array) -> tuple[Array, Array]:
        """From the slopes in a block's multipliers: those in its targets, and the score on the earlier beliefs."""
        ended, pull, levels = binding.ended, binding.pull, binding.levels
        assert pull
        slopes = slopes * ended.weights(levels)
        for alone, factor in pull.alone:
            alone.pull_back(factor * slopes)
        self.credits.power(float(slopes @ pull.by_power))
        (start, mass), by_start = ended.start, slopes @ pull.by_start
        by_weight, by_mass = slopes * pull.value, np.zeros(ended.block.count)  # the first by its logarithm
        trust = self.ending.statements[ended.block.owner].trust
        if trust and trust.cases is not None:
            by_mass[levels] = -by_weight / mass[levels, 0]
        self.credits.by_weight[ended.block.owner] += float(by_weight.sum())
        if isinstance(ended.block, Scalar) and (features := loose_terms(ended.block)):
            places = self.ending.backend.places(ended.block)
            before = self.ending.backend.starting(ended.block)[:, 0]
            for feature, (_, coefficient) in zip(features, ended.block.constraint.terms, strict=True):
                mean = before @ flat(feature.on(places.columns), places) / mass[0, 0]
                self.credits.number(coefficient, float(ended.block.sign * by_start[0] * mean))
        return slopes @ pull.by_target, basis.of_start(binding.index, start, mass, by_start, by_mass)

    def _credit_terms(
        self, response: Response, index: int, multipliers: Array, reactions: Array, left: Array
    ) -> None:
        block, first = response.basis.blocks[index], response.basis.starts[index] + 2
        if isinstance(block, Scalar) and loose_terms(block):
            for place, (_, coefficient) in enumerate(block.constraint.terms, first):
                slope = multipliers[0] * left[place] - reactions[0] * response.means[place]
                self.credits.number(coefficient, float(slope))

    def _credit_curves(
        self,
        curves: CurvedStatements,
        gradients: dict[int, list[Expression]],
        multipliers: Array,
        reactions: Array,
        left: Array,
    ) -> None:
        by_offset = dict.fromkeys(range(len(curves.statements)), 0.0)
        for (index, gradient), multiplier, reaction in zip(
            gradients.items(), multipliers, reactions, strict=False
        ):
            by_offset[index] = -float(reaction)
            parts = [(curves.expressions[index], -reaction), *zip(gradient, multiplier * left, strict=True)]
            for expression, weight in parts:
                for atom, slope in curves.by_numbers(expression, float(weight), self.kinks):
                    self.credits.number(atom, slope)
        for index, slope in by_offset.items():
            self.credits.curve(*curves.statements[index], slope)
