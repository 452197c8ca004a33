"""What one stage asks of the beliefs, as numbers: blocks of rows, and likelihoods."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Self

import numpy as np

from ifthen import limits
from ifthen.arithmetic import Array
from ifthen.compiler.constraints import Statement
from ifthen.compiler.stage import StageValues, level_count
from ifthen.engine.blocks import Block, Evidence, Position, Scalar, Shares, of_members
from ifthen.worlds.features import Feature, leaves

_RARE = 1e-5  # a row that differs by less from a certainty has a pivot near rounding


@dataclass(frozen=True, eq=False)
class Learning:
    """The rows are those of the `blocks`, end to end. A part of a stage keeps its statements' indices."""

    values: StageValues
    blocks: tuple[Block, ...]
    evidence: tuple[Evidence, ...] = ()
    nonlinear: tuple[int, ...] = ()  # the statements that have constraints which are no rows
    members: Array | None = None  # marks them in the batch of `values`, if it is not for all

    @classmethod
    def of(cls, values: StageValues) -> Self:
        blocks: list[Block] = []
        evidence, scope = [], values.scope
        for owner, statement in enumerate(values.stage.statements):
            for scalar in statement.scalars:
                coefficients = scope.each([coefficient for _, coefficient in scalar.terms])
                blocks.append(Scalar(owner, len(blocks), scalar, coefficients, scope))
            for margin in statement.margins:
                limits.require(level_count(margin), limits.LEVELS, "levels in one distribution")
                shares = None if margin.shares is None else scope.each(margin.shares)
                if shares is not None and len(shares) < level_count(margin):
                    shares = np.tile(shares, (level_count(margin) // len(shares), 1))
                blocks.append(Shares(owner, len(blocks), margin, shares))
            if statement.likelihood:
                evidence.append(
                    Evidence(owner, [e for e, _ in statement.likelihood], values.likelihoods[owner])
                )
        nonlinear = (
            () if values.stage.convex else [i for i, s in enumerate(values.stage.statements) if s.nonlinear]
        )
        return cls(values, tuple(blocks), tuple(evidence), tuple(nonlinear))

    @property
    def statements(self) -> tuple[Statement, ...]:
        return self.values.stage.statements

    @property
    def items(self) -> tuple[Block | Evidence, ...]:
        return self.blocks + self.evidence

    @cached_property
    def owners(self) -> list[int]:
        """The statements that this part holds."""
        return sorted({item.owner for item in self.items}.union(self.nonlinear))

    @cached_property
    def features(self) -> list[Feature]:
        return list(dict.fromkeys(f for item in self.items for f in item.features))

    @cached_property
    def spans(self) -> list[slice]:
        """Each block's rows."""
        return [slice(a, b) for a, b in pairwise([0, *accumulate(block.count for block in self.blocks)])]

    @property
    def size(self) -> int:
        return sum([block.count for block in self.blocks])

    def by_row(self, values: Iterable[object]) -> Array:
        """A value for each row, from one for each block."""
        own, counts = np.array(list(values)), [block.count for block in self.blocks]
        return own if sum(counts) == len(counts) else own.repeat(counts)

    @cached_property
    def inequality(self) -> Array:
        return self.by_row(block.inequality for block in self.blocks).astype(bool)

    @property
    def has_rare_target(self) -> bool:
        """Whether a probability is all but 0 or 1, so that its row may all but repeat a certainty among others."""
        scalars = (block for block in self.blocks if isinstance(block, Scalar) and block.is_probability)
        return any(0 < abs(number) < _RARE for block in scalars for number in block.numbers[:, 0].tolist())

    def groups(self) -> list[set[int]]:
        """The statements, in the smallest groups such that no two groups speak of one variable."""
        found: list[tuple[set[str], set[int]]] = []
        for item in self.items:
            names, owners = {leaf.variable for own in item.features for leaf in leaves(own)}, {item.owner}
            for group in [group for group in found if group[0] & names or item.owner in group[1]]:
                found.remove(group)
                names, owners = names | group[0], owners | group[1]
            found.append((names, owners))
        return [owners for _, owners in found]

    def only(self, owners: Collection[int]) -> "Learning":
        kept = set(owners)
        blocks = tuple(block for block in self.blocks if block.owner in kept)
        evidence = tuple(item for item in self.evidence if item.owner in kept)
        return Learning(self.values, blocks, evidence, tuple(kept.intersection(self.nonlinear)), self.members)

    def select(self, members: Array) -> "Learning":
        """For some members of the batch."""
        evidence = tuple(replace(item, ratios=of_members(item.ratios, members)) for item in self.evidence)
        blocks = tuple(block.select(members) for block in self.blocks)
        return Learning(self.values, blocks, evidence, self.nonlinear, members)

    def of_members(self, array: Array) -> Array:
        return array if self.members is None else of_members(array, self.members)

    def having(self, blocks: Iterable[Block]) -> "Learning":
        return replace(self, blocks=tuple(blocks))

    def swapping(self, old: "Learning", new: "Learning") -> "Learning":
        """With the blocks of a part exchanged for those that it has become."""
        moved = dict(zip(old.blocks, new.blocks, strict=True))
        return self.having(moved.get(block, block) for block in self.blocks)

    def aimed(self, aims: Position, rows: Array) -> "Learning":
        """With the blocks that have these rows aimed at other values."""
        pairs = zip(self.blocks, self.spans, strict=True)
        return self.having(block.aimed(aims.at(span)) if rows[span].any() else block for block, span in pairs)

    def bare(self, *blocks: Block) -> "Learning":
        """These blocks alone, without the likelihoods."""
        return Learning(self.values, blocks, members=self.members)

    def exact_blocks(self, member: int) -> list[Block]:
        """One member's blocks in decimals, free of the rounding that made their numbers floats."""
        place = member if self.members is None else np.flatnonzero(self.members)[member]
        exact, one = Learning.of(self.values.precise(place)).blocks, slice(member, member + 1)
        return [b.select(one).in_decimals() if b.number < 0 else exact[b.number] for b in self.blocks]

    def dense_rows(self) -> tuple[Array, Array]:
        """For each of `Stage.constraints`, its row here, and the row of its group that has no constraint, or -1."""
        own, spared = [], []
        for block, span in zip(self.blocks, self.spans, strict=True):
            levels = np.array(block.margin.levels if isinstance(block, Shares) else [0], dtype=int)
            own += (span.start + levels).tolist()
            width = block.width if isinstance(block, Shares) else 1
            missing = {
                level // width: span.start + level for level in set(range(block.count)) - set(levels.tolist())
            }
            spared += [missing.get(level // width, -1) for level in levels.tolist()]
        return np.array(own, dtype=int), np.array(spared, dtype=int)
