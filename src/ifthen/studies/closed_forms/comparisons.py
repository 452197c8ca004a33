"""The comparisons in a formula, each with its sides as they were written."""

from collections.abc import Iterator
from dataclasses import dataclass

from ifthen.compiler.expressions import Relation
from ifthen.compiler.names import Names
from ifthen.compiler.problem import Proposition
from ifthen.language import syntax as s
from ifthen.language.parser import parse_each


@dataclass(frozen=True)
class Written:
    relation: Relation
    left: s.Node
    right: s.Node


def syntax_of(claim: Proposition) -> s.Node:
    (line,) = parse_each("claim", claim.span.text)
    assert isinstance(line, s.Claim)
    return line.formula


def comparisons(names: Names, node: s.Node) -> Iterator[Written]:
    if isinstance(node, s.Comparison):
        for left, sign, right in zip(node.operands, node.relations, node.operands[1:], strict=False):
            yield Written(Relation(names.expression(left), sign, names.expression(right)), left, right)
    elif isinstance(node, s.Logic):
        for part in node.parts:
            yield from comparisons(names, part)
