"""Random claims, and a judge of them in 250 digits that shares no code with ifthen.

A story is a model as data. It writes its own text for ifthen, and works its claim out in mpmath: each update by
Newton's method on the dual, over the full table of worlds.
"""

import itertools
import random
import re
from dataclasses import dataclass, field, replace
from fractions import Fraction

import mpmath

mp = mpmath.mp.clone()
mp.dps = 250
TIE = mp.mpf("1e-190")
POWERS = {"kl": 1, "inverse-kl": 0, "hellinger": "1/2", "chi2": 2, "neyman": -1, "alpha(1/3)": "1/3"}
SIGNS = {"<": [-1], "<=": [-1, 0], "=": [0], "!=": [-1, 1], ">=": [0, 1], ">": [1]}
FUNCTIONS = {"log": mp.log, "exp": mp.exp, "sqrt": mp.sqrt, "abs": abs, "min": min, "max": max, "N": mp.mpf}


class NoValue(Exception):
    """The claim has no value at this point, or the judge cannot find it."""


def value(text, names):
    """One of this file's own texts, translated into Python."""
    parts = re.split(r"((?:\w+est )?[PQ](?:\[[^\]]*\])?\([^()]*\))", text)
    parts[1::2] = [f"term({part!r})" for part in parts[1::2]]
    parts[::2] = [re.sub(r"(?<![\w.])\d[\d.]*(e-?\d+)?", r"N('\g<0>')", part) for part in parts[::2]]
    try:
        found = eval("".join(parts).replace("^", "**"), FUNCTIONS | names)
    except ZeroDivisionError:
        raise NoValue from None
    if not isinstance(found, mp.mpf) or not mp.isfinite(found):
        raise NoValue
    return found


@dataclass(frozen=True)
class Said:
    """Q(event), in a relation to a target. An event may have a condition."""

    event: str
    target: str
    relation: str = "="
    confidence: str = ""

    def __str__(self):
        trust = f" with confidence {self.confidence}" if self.confidence else ""
        return f"Q({self.event}) {self.relation} {self.target}{trust}"


@dataclass(frozen=True)
class Story:
    """`rows` are a network's lines, or "any" or "any regular". `claim` has the antecedents, then the conclusion."""

    variables: str
    rows: dict | str
    ranges: dict
    claim: list
    stages: list = field(default_factory=list)
    fixed: dict = field(default_factory=dict)
    divergence: str = "kl"
    keeps_structure: bool = False

    def __str__(self):
        lines = [f"let {name} = {text} in [-1e6, 1e6]" for name, text in self.fixed.items()]
        for name, (opens, low, high, closes) in self.ranges.items():
            lines.append(f"let {name} = ({low} + {high}) / 2 in {opens}{low}, {high}{closes}")
        if isinstance(self.rows, str):
            lines += [f"var {name}" for name in self.variables] + [f"prior {self.rows}"]
        else:
            lines += [f"P({row}) = {text}" for row, text in self.rows.items()]
        for number, stage in enumerate(self.stages):
            lines += [f"{'then ' * (number > 0 == place)}learn {said}" for place, said in enumerate(stage)]
        *antecedents, conclusion = (" ".join(comparison) for comparison in self.claim)
        claim = " implies ".join(filter(None, [" and ".join(antecedents), conclusion]))
        return "\n".join(
            [
                *lines,
                *["keep structure"] * self.keeps_structure,
                f"divergence {self.divergence}",
                f"claim {claim}",
            ]
        )

    @property
    def worlds(self):
        states = itertools.product([True, False], repeat=len(self.variables))
        return [dict(zip(self.variables, each, strict=True)) for each in states]

    def indicators(self, event):
        """Where the event and its condition both hold, and where the condition does."""
        event, _, given = event.partition(" | ")
        condition = [int(eval(given or "True", dict(world))) for world in self.worlds]
        return [
            c * eval(event, dict(world)) for c, world in zip(condition, self.worlds, strict=True)
        ], condition

    def probability(self, event, masses):
        top, bottom = (mp.fdot(each, masses) for each in self.indicators(event))
        if not bottom:
            raise NoValue
        return top / bottom

    def truths(self, point, prior=None, tie=TIE):
        """Whether each comparison holds, at the free parameters' values and, under `prior any`, these masses."""
        names = point | {name: value(text, {}) for name, text in self.fixed.items()}
        outcomes = {}
        if not isinstance(self.rows, str):
            prior = [self.mass(world, names) for world in self.worlds]

        def after(stages, divergence):
            if stages and (stages, divergence) not in outcomes:
                before = after(stages - 1, divergence)
                outcomes[stages, divergence] = self.updated(
                    before, self.stages[stages - 1], names, divergence
                )
            return outcomes[stages, divergence] if stages else prior

        def term(text):
            if end := re.fullmatch(r"(low|high)est Q\((.*)\)", text):
                return {"low": min, "high": max}[end[1]](self.at_vertices(end[2], names))
            side, variant, event = re.fullmatch(r"(.)(?:\[(.*)\])?\((.*)\)", text).groups("")
            stages = 0 if side == "P" else int(variant) if variant.isdigit() else len(self.stages)
            return self.probability(event, after(stages, variant if variant in POWERS else self.divergence))

        gaps = [value(f"({left}) - ({right})", names | {"term": term}) for left, _, right in self.claim]
        signs = [mp.sign(gap) * (abs(gap) > tie) for gap in gaps]
        return [sign in SIGNS[relation] for sign, (_, relation, _) in zip(signs, self.claim, strict=True)]

    def mass(self, world, names):
        mass = mp.one
        for row, text in self.rows.items():
            head, _, given = row.partition(" | ")
            if eval(given or "True", dict(world)):
                mass *= value(text, names) if world[head] else 1 - value(text, names)
        return mass

    def updated(self, masses, stage, names, divergence):
        if self.keeps_structure:
            return self.nearest_independent(masses)
        targets = [value(said.target, names) for said in stage]
        if stage[0].confidence:  # on one quantity: the linear pool
            confidences = [value(said.confidence, names) for said in stage]
            if (
                not all(0 < c < 1 for c in confidences)
                or not 0 < self.probability(stage[0].event, masses) < 1
            ):
                raise NoValue
            weights = [c / (1 - c) for c in confidences]
            pool = (self.probability(stage[0].event, masses) + mp.fdot(weights, targets)) / (1 + sum(weights))
            stage, targets = stage[:1], [pool]
        rows = []
        for said, target in zip(stage, targets, strict=True):
            sign = -1 if said.relation == "<=" else 1
            rows.append(
                [
                    sign * (top - target * given)
                    for top, given in zip(*self.indicators(said.event), strict=True)
                ]
            )
        equalities = [row for row, said in zip(rows, stage, strict=True) if said.relation == "="]
        power = value(str(POWERS[divergence]), {})
        found = closest(masses, equalities, power)
        if any(mp.fdot(row, found) < -TIE for row in rows):  # a story has one bound at most
            found = closest(masses, rows, power)
        for said, target in zip(stage, targets, strict=True):
            if 0 < target < 1 and not mp.fdot(self.indicators(said.event)[1], found) > TIE:
                raise NoValue
        return found

    def at_vertices(self, event, names):
        """A probability at each vertex of the masses that meet the statements, scaled to give its condition 1."""
        top, bottom = self.indicators(event)
        rows = [bottom]
        for said in self.stages[-1]:
            target = value(said.target, names)
            rows.append([x - target * given for x, given in zip(*self.indicators(said.event), strict=True)])
        columns = dict.fromkeys(zip(top, *rows, strict=True))
        for basis in itertools.combinations(columns, len(rows)):
            gains, *matrix = zip(*basis, strict=True)
            if abs(determinant := cross(matrix)) > TIE:  # Cramer's rule, for the right side (1, 0, 0)
                unit = [[int(i == j) for i in range(3)] for j in range(3)]
                masses = [cross([each, *matrix[1:]]) / determinant for each in unit]
                if min(masses) > -TIE:
                    yield mp.fdot(gains, masses)

    def nearest_independent(self, masses):
        """The car that does not start: either its key was not turned, or it is broken."""
        branches = [self.indicators(f"not C and {event}")[0] for event in ("not A", "B")]
        one, other = (mp.fdot(branch, masses) for branch in branches)
        if abs(one - other) < TIE:
            raise NoValue
        return [x * mass / max(one, other) for x, mass in zip(branches[other > one], masses, strict=True)]

    def points(self, draw, count):
        """Settings of round numbers, with ends and ties among them, each with a prior if any will do."""
        for _ in range(count):
            point = {}
            for name, (opens, low, high, closes) in self.ranges.items():
                steps = draw.choice([2, 4, 4, 10, 1000])
                share = mp.mpf(draw.randint(opens == "(", steps - (closes == ")"))) / steps
                point[name] = value(low, {}) * (1 - share) + value(high, {}) * share
            weights = [draw.choice([self.rows != "any", 1, 1, 2, 5]) for _ in self.worlds]
            yield (
                point,
                [mp.mpf(w) / sum(weights) for w in weights]
                if isinstance(self.rows, str) and any(weights)
                else None,
            )


def cross(rows):
    """The determinant of three rows."""
    one, two, three = rows
    return sum(one[i] * (two[i - 2] * three[i - 1] - two[i - 1] * three[i - 2]) for i in range(3))


def closest(masses, rows, power):
    """The masses nearest under alpha(power) on which each row has mean 0. Certainties are conditioned on first."""
    alive = [mass > 0 for mass in masses]
    for row in rows * len(rows):
        entries = list(itertools.compress(row, alive))
        if entries and (min(entries) >= 0 or max(entries) <= 0):
            alive = [is_alive and entry == 0 for is_alive, entry in zip(alive, row, strict=True)]
    if not any(alive):
        raise NoValue
    prior = [mass * is_alive for mass, is_alive in zip(masses, alive, strict=True)]
    prior = [mass / sum(prior) for mass in prior]
    rows = [[1] * len(prior)] + [row for row in rows if any(itertools.compress(row, alive))]

    def state(multipliers):
        """The dual's value and gradient, the masses, and their derivatives in their slopes."""
        dual, found, bends = -multipliers[0], [], []
        for mass, column in zip(prior, zip(*rows, strict=True), strict=True):
            slope = mp.fdot(multipliers, column)
            base = 1 + (power - 1) * slope
            if mass and base <= 0 and power < 1:
                return mp.inf, None, None, None
            ratio = 0 if not mass or base <= 0 else mp.exp(slope) if power == 1 else base ** (1 / (power - 1))
            dual += mass and mass * (ratio * base / power if power else -mp.log(base))
            found.append(mass * ratio)
            bends.append(ratio and mass * ratio / base)
        return dual, [mp.fdot(row, found) - (row is rows[0]) for row in rows], found, bends

    multipliers = [mp.zero] * len(rows)
    for _ in range(60):
        dual, gradient, found, bends = state(multipliers)
        if max(map(abs, gradient)) < TIE * mp.mpf("1e-30"):
            return found
        hessian = [[mp.fdot(map(mp.fmul, one, other), bends) for one in rows] for other in rows]
        try:
            step = mp.lu_solve(hessian, gradient)
        except ZeroDivisionError:
            break
        for halvings in range(60):
            tried = [m - each / 2**halvings for m, each in zip(multipliers, step, strict=True)]
            if state(tried)[0] <= dual + TIE:
                break
        else:
            break
        multipliers = tried
    raise NoValue


def number(given):
    """A number of a counterexample, in all the digits that ifthen gives."""
    fraction = getattr(given, "fraction", Fraction(given))
    return value(given.text, {}) if fraction is None else mp.mpf(fraction.numerator) / fraction.denominator


OPEN = ("(", "0", "1", ")")
ENDS = [OPEN] * 4 + [("[", "0", "1", "]"), ("(", "0", "1", "]"), ("[", "1/3", "0.5", "]")]
TWO = {"A": "a", "C | A": "p", "C | not A": "q"}
CHAIN = {"A": "a", "B | A": "p", "B | not A": "0.2", "C | B": "0.7", "C | not B": "q"}
TINY = [
    "1e-9",
    "1e-17",
    "1e-40",
    "1e-90",
    "exp(-40)",
    "exp(-200)",
    "(1e-20 * a)^3",
    "(1 + 1e-20)^2 - 1 - 2e-20",
]


def _constants(draw):
    """Irrational, tiny and long constants, as values, as range ends and in statements."""
    n, tiny = draw.choice([2, 43, 7, 4, 1234567]), draw.choice(TINY[:6])
    c, pairs = draw.choice(
        [
            (f"sqrt({n})", [("c * c", str(n)), ("c", repr(n**0.5)), ("c^4", f"{n * n}")]),
            (f"1 / (1 + {tiny})", [("c", "1"), ("c + a", "1 + a"), ("1 - c", tiny)]),
            (f"log({n})", [("exp(c)", str(n)), ("c", str(float(mp.log(n)))), ("2 * c", f"log({n * n})")]),
            ("0." + "3" * draw.choice([15, 16, 17, 40, 100]), [("3 * c", "1"), ("c", "1/3")]),
            (f"0.5 + {tiny}", [("c", "0.5"), ("c * a", "a / 2")]),
        ]
    )
    story = Story("AC", TWO, dict.fromkeys("apq", OPEN), [draw.choice(pairs)], fixed={"c": c})
    if 0 < value(c, {}) < 1 and draw.random() < 0.6:
        pairs = [
            ("Q(C | A)", "1"),
            ("Q(C | A)", "c"),
            ("Q(A)", "a"),
            ("Q(A and not C)", "0"),
            ("Q(C | A)", "1/3"),
        ]
        return replace(story, stages=[[Said("C | A", "c")]], claim=[draw.choice(pairs)])
    if draw.random() < 0.3:
        ends = (draw.choice("[("), c, f"{c} + 1", "]")
        return replace(
            story, ranges=story.ranges | {"x": ends}, claim=[("x", story.claim[0][1])], fixed={"c": c}
        )
    return story


def _two_variables(draw):
    stages = draw.choice(
        [
            [[Said("C | A", "x")]],
            [[Said("C | A", "1"), Said("C", "x")]],
            [[Said("C | A", "x", draw.choice(["<=", ">="]))]],
            [[Said("A", "x"), Said("C", "y")]],
            [[Said("C | A", "x"), Said("not C", "y")]],
            [[Said("C | A", "x")], [Said("C", "y")]],
            [
                [
                    Said(event := draw.choice(["A", "C | A"]), "x", confidence="y"),
                    Said(event, "0.9", confidence="0.5"),
                ]
            ],
            [[Said("C | A", "x", confidence="y")]],
        ]
    )
    events = ["A", "C", "A and C", "C | A", "A | C", "C | not A"]
    event, said = draw.choice(events), draw.choice(stages[-1])
    pairs = [
        (f"Q({event})", draw.choice([f"P({event})", "0", "x", f"Q({draw.choice(events)})"])),
        (f"Q({said.event})", said.target),
        ("Q(C | not A)", "q"),
        (
            f"Q[{draw.choice(['1', 'hellinger', 'inverse-kl'])}]({event})",
            draw.choice([f"Q({event})", f"P({event})"]),
        ),
        ("Q(A and C)", draw.choice(["x + y - 1", "min(x, y)", "x * y"])),
        ("Q(A)", "1 - max((1 - x - y) / (1 - x), (x + y - 1) / x)"),
        ("Q(A and C) * Q(not A and not C) * (1 - p) * q", "Q(A and not C) * Q(not A and C) * p * (1 - q)"),
        ("Q(C | A)", "p + y * (x - p)"),
    ]
    return Story("AC", TWO, {name: draw.choice(ENDS) for name in "apqxy"}, [draw.choice(pairs)], stages)


def _three_variables(draw):
    chain, marginals = [Said("B | A", "x"), Said("C | B", "y")], [Said("A", "x"), Said("B", "y")]
    rows, stage = draw.choice(
        [(CHAIN, chain), ({"A": "a", "B": "p", "C | A": "q", "C | not A": "0.5"}, marginals)]
    )
    pairs = [
        ("Q(C | A)", "x * y + (1 - x) * q"),
        ("Q(A and B)", "x * y"),
        ("Q(A)", "a"),
        ("Q(C | not B)", "q"),
    ]
    return Story("ABC", rows, dict.fromkeys("apqxy", OPEN), [draw.choice(pairs)], [stage])


def _any_prior(draw):
    events = [
        "A",
        "B",
        "A and B",
        "B | A",
        "A | B",
        "C | A",
        "C | A and B",
        "B and C | A",
        "C | A or B",
        "C | B",
    ]
    one, other, third = (f"P({event})" for event in draw.sample(events, 3))
    claim = draw.choice(
        [
            [(one, other)],
            [(one, draw.choice(list(SIGNS)), other), (third, draw.choice([one, "0", "1"]))],
            [("P(B | A)", ">", "P(B)"), ("P(A | B)", "P(A)")],
            [("P(B and C | A)", draw.choice(["P(B | A) + P(C | A) - 1", "P(B | A) * P(C | A and B)"]))],
            [("P(B | A)", ">=", "x"), ("P(C | A and B)", ">=", "x"), ("P(C | A)", draw.choice(["x^2", "x"]))],
            [("Q(A | B)", "P(A | B)")],
        ]
    )
    stages = [[Said(draw.choice(["B", "B | A"]), "x")]] if "Q" in str(claim) else []
    return Story("ABC", draw.choice(["any", "any regular"]), {"x": draw.choice(ENDS)}, claim, stages)


def _ranges(draw):
    first, second = draw.choice([("C | A", "A"), ("C | A", "C"), ("B | A", "C | A"), ("C | A", "C | B")])
    event = draw.choice(["C", "A", "not A", "B and C | A", "C | A and B", "C | A or B", "A | C"])
    bound = draw.choice(["0", "1", "x * y", "min(x, y)", "x + y - 1", "y / x", "x * y / (x + y - x * y)"])
    claim = [(f"{draw.choice(['lowest', 'highest'])} Q({event})", bound)]
    return Story(
        "ABC", "any regular", dict.fromkeys("xy", OPEN), claim, [[Said(first, "x"), Said(second, "y")]]
    )


def _logarithms(draw):
    one, other = draw.sample(["a", "p", "(1 - q)", "P(C)", "P(A | C)", "(a + p)", "2", "(q - a)^2"], 2)
    claim = draw.choice(
        [
            [(f"log({one} * {other})", f"log({one}) {draw.choice('+-')} log({other})")],
            [(f"q * log({one}^2 / {other})", f"2 * q * log({one}) - q * log({other})")],
            [(one, draw.choice("<>"), other), (f"log({one})", f"log({other})")],
            [(one, draw.choice("<>"), other), (f"exp({one}) + a", f"exp({other}) + a")],
            [(f"log({one}) / log({other})", "0")],
            [(f"log({one})", f"{one} - 1")],
        ]
    )
    return Story("AC", TWO, {name: draw.choice(ENDS) for name in "apq"}, claim)


def _disabler(draw):
    rows = {"A": "a", "B": "p", "C | A and B": "q", "C | A and not B": "0.9", "C | not A": "0"}
    lead = ("a * p * (1 - q)", draw.choice("<>"), draw.choice(["(1 - a) * (1 - p)", "1 - a"]))
    claim = [lead, draw.choice([("Q(B)", "1"), ("Q(B)", "p"), ("Q(A)", "0"), ("Q(A)", "a")])]
    stage = [Said("C", "0"), Said("C | A and not B", "1")]
    return Story("ABC", rows, dict.fromkeys("apq", OPEN), claim, [stage], keeps_structure=True)


KINDS = [
    _constants,
    _two_variables,
    _any_prior,
    _logarithms,
    _constants,
    _two_variables,
    _three_variables,
    _disabler,
    _ranges,
]


def random_story(seed):
    """A story whose conclusion gets a relation by chance, and now and then a term too small for floats to see."""
    draw = random.Random(seed)
    story = KINDS[seed % len(KINDS)](draw)
    *antecedents, (left, right) = story.claim
    if draw.random() < 0.25:
        right += f" {draw.choice('+-')} ({draw.choice(TINY if 'a' in story.ranges else TINY[:6])})"
    relation = draw.choice([*SIGNS, "=", "<=", ">="])
    divergence = "kl" if story.keeps_structure else draw.choice([*POWERS, "kl", "kl", "kl"])
    return replace(story, claim=[*antecedents, (left, relation, right)], divergence=divergence)
