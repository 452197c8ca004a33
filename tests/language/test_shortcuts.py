"""The shortcuts must give the grammar's own tree, spans included."""

from itertools import product

import pytest

from ifthen.language.keywords import KEYWORDS, RESERVED, SIDES
from ifthen.language.parser import LineParser
from ifthen.language.shortcuts import common_statement

NAMES = ["x", "_a1", "AND", "Likelihood", *KEYWORDS, *(side for side in SIDES if side.isalpha())]


@pytest.mark.parametrize(
    "shape", ["{} = {}", "Q({} = {}) = 0.250", "Q({} = {}) = 1", "likelihood {} = (0.18, 3, 0.00)"]
)
def test_a_shortcut_gives_the_tree_of_the_grammar(shape):
    states = ["yes", "007", "1e5", "3rd"]
    for name, state in [*product(NAMES, states), *product(["x", "prior", "balance"], NAMES)]:
        text = shape.format(name, state)
        found = common_statement(text, "file", 3)
        assert (found is None) == (name.lower() in RESERVED), text
        if found:
            parser = LineParser(text, "file", 3)
            assert found == parser.bare_learn().statement, text
            parser.finish()


@pytest.mark.parametrize(
    "text", ["x = a\n", "Q(x = a) = 30%", "x = ﬁne", "likelihood x = (0,5, 0,5)", "2 = x"]
)
def test_other_spellings_are_left_to_the_grammar(text):
    assert common_statement(text, "file", 1) is None
