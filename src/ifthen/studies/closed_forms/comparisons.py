"""The comparisons in a formula, each with its sides as they were written."""

from collections.abc import Iterator
from dataclasses import dataclass

from ifthen.compiler.expressions import Connective, Expression, Formula, Relation, Trend
from ifthen.compiler.names import Names
from ifthen.compiler.problem import Problem, Proposition
from ifthen.language import syntax as s
from ifthen.language.parser import parse_each


@dataclass(frozen=True)
class WrittenComparison:
    relation: Relation
    left: s.Node
    right: s.Node


def relations(formula: object) -> Iterator[Relation]:
    """The comparisons in a compiled formula, in the order in which they are written."""
    if isinstance(formula, Relation):
        yield formula
    elif isinstance(formula, Connective):
        for part in formula.parts:
            yield from relations(part)


def sides(formula: Formula) -> list[Expression]:
    if isinstance(formula, Trend):
        return [formula.expression]
    return [side for each in relations(formula) for side in (each.left, each.right)]


def assumed_sides(problem: Problem) -> list[Expression]:
    return [side for assumption in problem.assumptions for side in sides(assumption.formula)]


def antecedents(formula: Formula, given: tuple[Formula, ...] = ()) -> Iterator[Formula]:
    """For each conclusion that the formula asserts only under some conditions, all of those conditions."""
    if isinstance(formula, Connective) and formula.name == "implies":
        yield from antecedents(formula.parts[1], (*given, formula.parts[0]))
    elif isinstance(formula, Connective) and formula.name == "and":
        yield from dict.fromkeys(each for part in formula.parts for each in antecedents(part, given))
    elif given:
        yield Connective("and", given)


def syntax_of(claim: Proposition) -> s.Node:
    (line,) = parse_each("claim", claim.span.text)
    assert isinstance(line, s.Claim)
    return line.formula


def comparisons(names: Names, node: s.Node) -> Iterator[WrittenComparison]:
    if isinstance(node, s.Comparison):
        for left, sign, right in zip(node.operands, node.relations, node.operands[1:], strict=False):
            yield WrittenComparison(
                Relation(names.expression(left), sign, names.expression(right)), left, right
            )
    elif isinstance(node, s.Logic):
        for part in node.parts:
            yield from comparisons(names, part)
