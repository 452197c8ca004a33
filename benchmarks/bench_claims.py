"""Claims and closed forms. No other program checks claims about an update, so there is no peer."""

from collections import Counter
from pathlib import Path

from harness import Row, best_time

import ifthen
from ifthen.studies.tasks import Workers

PAPERS = Path(ifthen.__file__).parent / "papers" / "claims"
ONE_CORE = Workers(cores=1)

SKI = """
let e = 0.3; let p1 = 0.4; let q1 = 0.1; let p2 = 0.8; let q2 = 0.2; let k = 0.5
P(E) = e; P(S | E) = p1; P(S | not E) = q1; P(B | S) = p2; P(B | not S) = q2
learn B; learn if E then S with strength k
"""


RULES = {  # the premises x and y, the conclusion, and its lower bound
    "MP": ("C | A", "A", "C", "x * y"),
    "MT": ("C | A", "not C", "not A", "(x + y - 1) / x"),
    "AND": ("B | A", "C | A", "B and C | A", "x + y - 1"),
    "CUT": ("B | A", "C | A and B", "C | A", "x * y"),
    "CM": ("B | A", "C | A", "C | A and B", "(x + y - 1) / x"),
    "OR": ("C | A", "C | B", "C | A or B", "x * y / (x + y - x * y)"),
}
ANY = ifthen.parse("var A; var B; var C; prior any; let x = 0.5 in [0, 1]; let y = 0.5 in [0, 1]")


def bundled():
    return [
        verdict
        for path in sorted(PAPERS.glob("*.ifthen"))
        for verdict in ifthen.load(path).check(executor=ONE_CORE)
    ]


def rows():
    ski = ifthen.parse(SKI)
    for claim, divergence in [("Q(E) <= P(E | B)", "kl"), ("Q(S | E) increases with k", "hellinger")]:
        options = {"claims": claim, "divergence": divergence, "proof_seconds": 0, "executor": ONE_CORE}
        seconds, (verdict,) = best_time(lambda options=options: ski.check(**options))
        assert verdict.status == "unrefuted"
        remark = f"{verdict.points.decided:,} points decided, {verdict.points.skipped:,} skipped"
        yield Row(
            f"Search six parameters: {claim}, {divergence}", seconds, target="a few seconds", remark=remark
        )

    seconds, verdicts = best_time(bundled, repeats=1)
    counts = Counter(verdict.status for verdict in verdicts)
    remark = ", ".join(f"{count} {status}" for status, count in sorted(counts.items()))
    yield Row(f"Check the papers' {len(verdicts)} claims", seconds, target="under 1 min", remark=remark)

    claims = [f"P({a}) = x and P({b}) = y implies P({c}) >= {low}" for a, b, c, low in RULES.values()]
    seconds, verdicts = best_time(lambda: ANY.check(claims=claims, executor=ONE_CORE), repeats=1)
    assert {verdict.status for verdict in verdicts} == {"proved"}
    yield Row(f"Prove the lower bounds of {', '.join(RULES)}, zeros included", seconds, target="10 s each")

    models = [ANY.learn(f"Q({a}) = x", f"Q({b}) = y").ask(f"range Q({c})") for a, b, c, _ in RULES.values()]
    seconds, forms = best_time(lambda: [form for model in models for form in model.derive()], repeats=1)
    assert all(form.checked for form in forms)
    yield Row("Derive both ends of those six intervals", seconds)

    seconds, (form,) = best_time(lambda: ski.derive(ask="Q(E)"), repeats=1)
    assert form.checked
    yield Row("Derive Q(E) in six parameters", seconds, remark="with SymPy already loaded")
