"""A number is exact by how it was written, never by how its float looks."""

import pickle
from decimal import Decimal, localcontext
from fractions import Fraction

import pytest
from support import T

import ifthen
from ifthen.arithmetic import PRECISE
from ifthen.compiler.expressions import VaryingPower
from ifthen.compiler.parameters import exact, parse_number
from ifthen.worlds.features import is_exact


@pytest.mark.parametrize(
    ("text", "fraction"),
    [
        ("1/3", Fraction(1, 3)),
        ("0.1 + 20%", Fraction(3, 10)),
        ("1.00000000000000000000000001", 1 + Fraction(1, 10**26)),
        ("sqrt(9/4) * max(1, abs(-2))", 3),
        ("sqrt(43)", None),
        ("1 / (1 + exp(-40))", None),
        ("0.1^390 * 0.1^390 + 1", None),
    ],
)
def test_only_rational_arithmetic_gives_a_fraction(text, fraction):
    number = pickle.loads(pickle.dumps(parse_number(text)))
    problem = ifthen.parse(T + f"let c = {text}; let d = 0.5; let e = 0 in [0, {text}]").problem
    for found in (
        number,
        problem.parameters["c"].value,
        problem.values({"d": number})["d"],
        problem.parameters["e"].range.high,
    ):
        assert (found.fraction, found.text) == (fraction, text)


def test_an_irrational_number_has_all_its_digits():
    with localcontext(prec=80):
        assert abs(PRECISE.array([parse_number("sqrt(43)")])[0] - Decimal(43).sqrt()) < Decimal("1e-78")
    assert parse_number("(1 + 1e-30 * sqrt(2)) - 1") == pytest.approx(2**0.5 * 1e-30, rel=1e-15, abs=0)


def test_numbers_from_python_read_back_from_their_text():
    for number in (0.1, 1 / 3, 5, 1e22, Fraction(1, 3), Decimal("0.12345678901234567890123")):
        assert parse_number(exact(number).text).fraction == exact(number).fraction
    assert exact(1 / 3).fraction == Fraction("0.3333333333333333")


def test_the_default_range_goes_by_the_number_and_not_its_float():
    parameters = ifthen.parse(T + "let w = 1 / (1 + exp(-40)); let one = sqrt(2)^2 / 2").parameters
    assert str(parameters["w"].range) == "(0, 1)"
    assert parameters["one"].range is None


def test_a_power_is_a_float_only_if_that_is_exact():
    problem = ifthen.parse(T).problem
    assert problem.configured(divergence="alpha(0.3)").divergence.power == 0.3
    for power in ("1/3", "1.00000000000001"):
        assert isinstance(problem.configured(divergence=f"alpha({power})").divergence, VaryingPower)


def test_states_are_compared_with_all_their_digits():
    model = ifthen.parse("var X: 0.1, 0.10000000000000000001; var Y: 0.1, 2; prior uniform")
    assert model.solve().ask("P(X > 0.1) + P(X = 0.100000000000000000010)") == 1
    features = [
        model.problem.question(text).expression.feature for text in ("mean(Y)", "mean(X)", "mean(Y^2)")
    ]
    assert list(map(is_exact, features)) == [True, False, False]


def test_a_name_with_a_vast_exponent_is_no_number():
    name = "0e" + "9" * 20
    with pytest.raises(ifthen.InputError, match="has no state"):
        ifthen.parse(f"var X: a, b; prior uniform; ask Q(X = {name})")
    result = ifthen.parse(f"var X: 1, {name}; prior uniform; ask Q(X != {name})").solve()
    with pytest.raises(ifthen.InputError, match="is not a number"):
        result.ask("Q(X > 0)")
