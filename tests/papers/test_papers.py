"""Every proposition, sub-claim and erratum of the two papers, from the general engine against closed forms."""

from itertools import combinations

import numpy as np
import paper_formulas as f
import pytest
from numpy.testing import assert_allclose

import ifthen
from ifthen.studies.sweep import prepare
from ifthen.studies.sweep_landmarks import Curve

FINITE = ["kl", "hellinger", "chi2"]  # where a possible world is ruled out
NAMES = ["MP", "DA", "AC", "MT"]
STRENGTHS = np.linspace(0, 1, 101)


def close(actual, expected):
    assert_allclose(actual, np.broadcast_to(expected, np.shape(actual)), rtol=0, atol=1e-9)


def swept(text, questions, names, count=5, k=None, **settings):
    """The answers over a seeded random grid, and that grid's points. The strength is the last axis."""
    random = np.random.default_rng(len(text))
    grid = {
        name: np.sort([0.02, 0.98, *random.uniform(0.02, 0.98, count - 2)]) + i * 1e-3
        for i, name in enumerate(names)
    }
    grid["k"] = [0.01, 0.2, 0.5, 0.8, 0.99] if k is None else k
    data = ifthen.parse(text).sweep(grid, questions, **settings)
    assert (data.status == "solved").all()
    return [data[question].values for question in questions], np.meshgrid(*grid.values(), indexing="ij")


def two(text, questions, **settings):
    return swept(text, questions, "apq", 8, **settings)


def ski(questions, text=f.SKI, **settings):
    return swept(text, questions, ["e", "p1", "q1", "p2", "q2"], **settings)


def curve(text, question, values=STRENGTHS, divergence=None, **parameters):
    sweep = prepare(
        ifthen.parse(text).problem, {"k": values}, question, parameters=parameters, divergence=divergence
    )
    return Curve(sweep.run(), question)


def rises(values, axis=-1):
    return (np.diff(values, axis=axis) > 0).all()


def inferences(a, p, q, k, **settings):
    return ifthen.parse(f.INFERENCES).arguments(parameters={"a": a, "p": p, "q": q, "k": k}, **settings)


class TestHartmannHahnProposition1:
    @pytest.mark.parametrize("divergence", f.POWERS)
    def test_posterior_and_parts_ii_to_iv(self, divergence):
        questions = ["Q(A)", "Q(C | A)", "Q(C | not A)", "Q(C)", "Q(A, C)", "Q(A | C)"]
        (new_a, new_p, new_q, c, both, inverse), (a, p, q, k) = two(
            f.CONDITIONAL, questions, divergence=divergence
        )
        close(new_a, f.antecedent(a, p, k, divergence))
        close(new_p, f.up(p, k))
        close(new_q, q)
        before = a * p + (1 - a) * q
        assert (c > before).all() and (both > a * p).all() and (inverse > a * p / before).all()

    @pytest.mark.parametrize(("divergence", "sign"), list(zip(f.POWERS, [-1, 0, -1, -1, 1], strict=True)))
    def test_part_i_depends_on_the_divergence(self, divergence, sign):
        (new_a,), (a, *_) = two(f.CONDITIONAL, ["Q(A)"], divergence=divergence)
        assert (np.sign((new_a - a).round(11)) == sign).all()

    def test_the_likelihood_ratio_is_bounded(self):
        (new_a,), (a, p, _, k) = two(f.CONDITIONAL, ["Q(A)"])
        ratio = a * (1 - new_a) / (new_a * (1 - a))
        assert ((ratio > 1) & (ratio < f.up(p, k) / p)).all()

    @pytest.mark.parametrize("divergence", ["kl", "hellinger"])
    def test_the_consequent_and_the_conjunction_peak_inside(self, divergence):
        k = 1 - np.append(np.geomspace(1, 1e-6, 60), 0)
        text = f.CONDITIONAL
        (new_a, *peaking), (a, _, q, _) = two(text, ["Q(A)", "Q(C)", "Q(A, C)"], k=k, divergence=divergence)
        moderate = ((a < 0.9) & (q < 0.7))[..., 0]  # elsewhere the peak is too near 1 for any grid
        assert rises(-new_a)
        for values in peaking:
            top = values.argmax(axis=-1)[moderate]
            assert ((top > 0) & (top < len(k) - 1)).all()

    def test_under_inverse_kl_both_rise_throughout(self):
        answers, _ = two(f.CONDITIONAL, ["Q(C)", "Q(A, C)"], k=STRENGTHS[:-1], divergence="inverse-kl")
        assert all(map(rises, answers))

    def test_under_chi2_the_conjunction_turns_down_only_for_some_priors(self):
        (both,), (a, p, *_) = two(f.CONDITIONAL, ["Q(A, C)"], k=[1 - 1e-5, 1], divergence="chi2")
        assert ((both[..., 1] < both[..., 0]) == (a * p < 1 - a)[..., 0]).all()

    def test_figure_1(self):
        assert_allclose(curve(f.CONDITIONAL, "Q(C)").peaks(), [(0.8086, 0.4437)], atol=5e-5)
        assert_allclose(curve(f.CONDITIONAL, "Q(A, C)").peaks(), [(0.7337, 0.3125)], atol=5e-5)
        assert not curve(f.CONDITIONAL, "Q(A)").peaks()


@pytest.mark.parametrize("divergence", f.POWERS)
def test_hartmann_hahn_proposition_3(divergence):
    questions = ["Q(A)", "Q(C)", "Q(C | A)", "Q(A, C)", "Q(not A, C)"]
    settings = {"reading": "conjunction", "divergence": divergence}
    (new_a, new_c, new_p, both, other), (a, p, q, k) = two(f.CONDITIONAL, questions, **settings)
    c = a * p + (1 - a) * q
    close(new_a, f.up(a, k))  # whatever p and q
    close(new_c, f.up(c, k))
    close(new_p, p + (1 - p) * k / f.up(a, k))  # whatever q
    close(other, (1 - k) * (1 - a) * q)
    for after, before in [(new_a, a), (new_c, c), (new_p, p)]:
        assert (after > before).all() and rises(after)
    assert rises(-new_p, axis=0)
    # "In the same proportion" is true of the gaps to 1, and not of the ratios.
    close((new_a - a) / (1 - a), (both - a * p) / (1 - a * p))
    assert (both / (a * p) > new_a / a).all()
    converse = ifthen.parse(f.TWO + "learn if C then A with strength k").solve(**settings)
    close(converse.table(), ifthen.parse(f.CONDITIONAL).solve(**settings).table())


def test_hartmann_hahn_proposition_3_slope():
    (new_p,), (a, p, *_) = two(f.CONDITIONAL, ["Q(C | A)"], k=[0.49999, 0.50001], reading="conjunction")
    assert_allclose(np.diff(new_p) / 2e-5, (a * (1 - p) / f.up(a, 0.5) ** 2)[..., :1], rtol=1e-6)


class TestHartmannHahnProposition2:
    @pytest.mark.parametrize("divergence", FINITE)
    def test_posterior(self, divergence):
        (exam, trip), (e, p1, q1, p2, q2, k) = ski(["Q(E)", "Q(S | not E)"], divergence=divergence)
        close(exam, f.exam(e, p1, q1, p2, q2, k, divergence))
        close(trip, q1 * p2 / f.ski_masses(p1, q1, p2, q2)[2])

    def test_a_strict_conditional_is_conditioning_on_the_material_one(self):
        (exam, conditioned), (e, *rest, _) = ski(["Q(E)", "P(E | B and (not E or S))"], k=[1])
        u, _, w = f.ski_masses(*rest)
        close(exam, conditioned)
        close(exam, e / (e + (1 - e) * w / u))
        assert ((exam > e) == (w < u)).all()

    def test_erratum_the_peak_is_where_the_conditional_adds_nothing(self):
        text = f.CHAIN + "learn B; learn Q(S | E) = k"
        u, v, _ = f.ski_masses(0.4, 0.1, 0.8, 0.2)
        ((place, height),) = curve(text, "Q(E)").peaks()
        assert place == pytest.approx(u / (u + v), abs=1e-5) == pytest.approx(0.7273, abs=5e-5)
        close(height, ifthen.parse(text).solve().ask("P(E | B)"))
        assert u * np.exp(v) / (u * np.exp(v) + v * np.exp(u)) == pytest.approx(0.6859, abs=5e-5)
        (exam, most), _ = ski(["Q(E)", "P(E | B)"], text)
        assert (exam < most).all()

    def test_erratum_the_peak_in_the_strength_is_interior_only_if_the_trip_favours_the_outfit(self):
        (exam,), (*_, p2, q2, _) = ski(["Q(E)"], k=[0, 1e-6, 1 - 1e-9, 1])
        assert ((exam[..., 1] > exam[..., 0]) == (p2 > q2)[..., 0]).all()
        assert (exam[..., 3] < exam[..., 2]).all()
        falling = curve(f.SKI, "Q(E)", p2=0.2, q2=0.8).y
        assert rises(-falling)
        assert_allclose(falling[[0, -1]], [0.2102, 0.0443], atol=5e-5)

    def test_erratum_the_outfit_alone_raises_the_exam(self):
        (exam,), (e, p1, q1, p2, q2, _) = ski(["Q(E)"], f.CHAIN + "learn B", k=[0])
        assert ((exam > e) == ((p1 - q1) * (p2 - q2) > 0)).all()
        assert (
            curve(f.SKI, "Q(E)", q1=0.3).y[0] < 0.3 < ifthen.parse(f.SKI).solve({"q1": 0.3}).ask("P(E | B)")
        )

    def test_erratum_a_strong_conditional_may_leave_the_exam_less_likely(self):
        assert curve(f.SKI, "Q(E)", q1=0.3).y[-1] == pytest.approx(0.2652, abs=5e-5)

    @pytest.mark.parametrize(
        ("q1", "height"), [(0.1, 0.4203821656), (0.2, 0.3707865169), (0.3, 0.3316582915)]
    )
    def test_figure_3(self, q1, height):
        ((x, y),) = curve(f.SKI, "Q(E)", q1=q1).peaks()
        assert x == pytest.approx(6 / 11, abs=1e-5)
        close(y, height)


class TestHartmannHahnProposition4:
    @pytest.mark.parametrize("divergence", FINITE)
    def test_posterior_and_parts(self, divergence):
        questions = ["Q(E)", "Q(S | E)", "Q(S | not E)", "Q(B | not S)"]
        answers, (e, p1, q1, p2, q2, k) = ski(questions, reading="conjunction", divergence=divergence)
        exam, trip, otherwise, outfit = answers
        (_, v, w), t = f.ski_masses(p1, q1, p2, q2), f.up(e * p1, k)
        close(exam, (e * v + (1 - e) * w * t) / (e * v + (1 - e) * w))
        close(trip, t / exam)
        close(otherwise, q1 * p2 / w)
        assert ((exam > e) == (k > e * (1 - p1) * q1 * (p2 - q2) / ((1 - e * p1) * w))).all()
        assert (trip > p1)[p2 > q2].all()
        assert rises(exam) and rises(trip)
        assert ((otherwise > q1) == (p2 > q2)).all()
        close(outfit, 1)  # erratum: so the printed condition on it can only mean the prior

    @staticmethod
    def critical(**parameters):
        (place,) = curve(f.SKI + "; reading conjunction", "Q(E) - P(E)", **parameters).flips()
        return place

    def test_the_critical_strength_for_a_small_prior(self):
        assert self.critical(e=0.01, q2=1e-5) == pytest.approx(0.01 * 0.6, rel=0.01)

    def test_erratum_the_critical_strength_grows_with_e_but_falls_with_q2(self):
        assert self.critical(e=0.2) < self.critical(e=0.3) < self.critical(e=0.6)
        assert_allclose([self.critical(q2=0.2), self.critical(q2=0.4)], [0.0472, 0.0186], atol=5e-5)


@pytest.mark.parametrize(("divergence", "kept"), [("kl", True), ("hellinger", False), ("inverse-kl", False)])
def test_only_kl_keeps_the_chain_when_the_outfit_is_uncertain(divergence, kept):
    result = ifthen.parse(f.CHAIN).learn("Q(B) = 0.9", "Q(S | E) = 0.9").solve(divergence=divergence)
    assert (abs(result.ask("Q(B | E, S) - Q(B | not E, S)")) < 1e-9) == kept


class TestEvaHartmannSingmann:
    @pytest.mark.parametrize("divergence", FINITE)
    def test_proposition_1_and_the_six_differences(self, divergence):
        pairs = [f"{first} - {second}" for first, second in combinations(NAMES, 2)]
        answers, (a, p, q, k) = two(f.INFERENCES, NAMES + pairs, k=[0.01, 0.5, 0.9, 1], divergence=divergence)
        c, lead, rest = a * p + (1 - a) * q, a * p - (1 - a) * (1 - q), a * (1 - p) + (1 - a) * q
        differences = [
            k * q + (1 - k) * (2 * (a + (1 - a) * q) - 1),
            k * (1 - a) * q / c + (1 - k) * rest,
            (1 - k) * lead,
            -lead * (k * q / c + 1 - k),
            -k * q - (1 - k) * rest,
            -k * (1 - a) * q / c + (1 - k) * (2 * a * p - 1),
        ]
        close(answers, [*f.endorsements(a, p, q, k), *differences])

    def test_proposition_2(self):
        (mp, da, ac, mt), (a, p, q, _) = two(f.INFERENCES, NAMES)
        ahead = a * p > (1 - a) * (1 - q)
        assert (mp > ac).all() and (mt > da).all()
        assert (mp > da)[a >= 0.5].all() and (mp > da)[a + (1 - a) * q >= 0.5].all()
        assert (mt > ac)[a * p <= 0.5].all()
        for holds in (mp > mt, ac > da, mp + da < ac + mt):  # (iv), which is necessary too; and so (vi)
            assert (holds == ahead).all()

    def test_erratum_part_iv_has_ties(self):
        tied = inferences(0.5, 0.6, 0.4, 0.5)
        assert tied.order == "MP = MT > DA = AC" and not tied.mp_beats_mt

    def test_erratum_part_vi_fails_at_full_strength(self):
        found = inferences(0.7, 0.6, 0.2, 1)
        assert found.order == "MP = MT > AC > DA"
        close(list(found.endorsements.values()), [1, 0.8, 0.875, 1])

    def test_the_gap_shrinks_with_the_strength_and_grows_with_p(self):
        (gap,), (a, p, q, _) = two(f.INFERENCES, ["MP - MT"])
        assert rises(-gap[(a * p > (1 - a) * (1 - q))[..., 0]]) and rises(gap, axis=1)

    def test_erratum_the_printed_condition_fails_both_ways(self):
        assert inferences(0.5, 0.6, 0.1, 0.5).differences["MP - MT"] < 0
        assert inferences(0.4, 0.9, 0.5, 0.5).mp_beats_mt

    def test_erratum_total_variation_has_many_minimisers(self):
        model = ifthen.parse(f.TWO).learn("if A then C", "A with strength 0.5", "Q(C) = k")
        prior = ifthen.parse(f.TWO).solve({"a": 0.7}).table()
        distances = [
            np.abs(model.solve({"a": 0.7, "k": x}).table() - prior).sum() / 2
            for x in (0.85, 0.88, 0.91, 0.92)
        ]
        close(distances, [0.43, 0.43, 0.43, 0.44])

    def test_erratum_the_limit_of_inverse_kl_depends_on_the_route(self):
        def both(**settings):
            found = inferences(0.5, 0.5, 0.45, 0.5, **settings).endorsements
            return found["MP"], found["MT"]

        close(both(), (0.8625, 0.875))
        assert_allclose(both(divergence="inverse-kl", major=1 - 1e-9), (0.8625, 0.8362), atol=5e-5)
        shrinking = ifthen.parse(f.TWO).learn("Q(A, not C) = 1e-10", "not C with strength 0.5")
        result = shrinking.solve({"a": 0.5, "p": 0.5, "q": 0.45}, divergence="inverse-kl")
        assert result.ask("Q(not A)") == pytest.approx(0.875, abs=1e-8)
        text = f.TWO + "learn if A then C with probability 1 - 1e-10; minor premise with strength k"
        (ac, mt), (a, p, q, k) = two(text, ["AC", "MT"], divergence="inverse-kl")
        c, share = a * p + (1 - a) * q, a / (a + (1 - a) * q)
        assert_allclose([ac, 1 - mt], [f.up(c, k) * share, (1 - k) * c * share], atol=1e-6)

    def test_with_an_uncertain_conditional_only_ac_and_mt_depend_on_the_divergence(self):
        found = [
            inferences(0.7, 0.6, 0.2, 0.5, major="probability 0.9", divergence=name) for name in f.POWERS
        ]
        spread = np.ptp([list(each.endorsements.values()) for each in found], axis=0)
        assert (spread[:2] < 1e-9).all() and (spread[2:] > 1e-3).all()

    def test_figure_2(self):
        (ac_mt,) = curve(f.INFERENCES, "AC - MT", a=0.7, p=0.9, q=0.2).flips()
        (mp_da,) = curve(f.INFERENCES, "MP - DA", a=0.3, p=0.9, q=0.1).flips()
        assert_allclose([ac_mt, mp_da], [0.7494, 0.7222], atol=5e-5)


class TestFreeDisabler:
    PRIOR = """
    let a = 0.9; let d = 0.2; let al = 0.01; let be = 0.9; let k = 0.5
    P(A) = a; P(D) = d; P(C | A, D) = al; P(C | A, not D) = be; P(C | not A) = 0
    """

    @pytest.mark.parametrize("divergence", FINITE)
    def test_posterior(self, divergence):
        text = self.PRIOR + "learn not C; learn if A and not D then C"
        questions = ["Q(A)", "Q(D)", "Q(D | A)"]
        (key, broken, implied), (a, d, al, *_) = swept(
            text, questions, ["a", "d", "al", "be"], k=[1], divergence=divergence
        )
        total = 1 - a + a * d * (1 - al)
        close(key, a * d * (1 - al) / total)
        close(broken, d * (1 - a * al) / total)
        close(implied, 1)

    def test_a_positive_antecedent_is_infeasible_and_the_vacuous_reading_is_the_limit(self):
        model = ifthen.parse(self.PRIOR)
        with pytest.raises(ifthen.Conflict):
            model.learn("not C", "Q(C | A, not D) = 0.95").solve()
        vacuous = model.learn("not C", "Q(C, A, not D) = 0.95 * Q(A, not D)").solve()
        close(vacuous.divergence, -np.log(0.1 + 0.9 * 0.2 * 0.99))
        assert vacuous.divergence < min(-np.log(0.1), -np.log(0.2 * (1 - 0.9 * 0.01)))
        nearly = model.learn("Q(C) = 1e-10", "Q(C | A, not D) = 0.95").solve()
        assert_allclose(nearly.table(), vacuous.table(), atol=1e-8)
