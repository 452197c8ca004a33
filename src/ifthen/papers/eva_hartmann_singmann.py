"""The report on Eva, Hartmann and Singmann (2019)."""

from collections.abc import Mapping

from ifthen.compiler.expressions import INFERENCES
from ifthen.papers import figures as drawn
from ifthen.papers.blocks import claims, command, erratum, listing, para, picture, wide, worked
from ifthen.papers.checking import Verdicts
from ifthen.papers.models import model, saved_as
from ifthen.studies.sweep_landmarks import Curve
from ifthen.views.markup import Content
from ifthen.views.plots.style import Figure
from ifthen.views.report import ReportTable
from ifthen.views.wording import column_number, number

TITLE = "Eva, Hartmann and Singmann (2019): modus ponens and modus tollens"

_CERTAIN, _UNCERTAIN, _CAR = "2019-proposition-1", "2019-uncertain-conditional", "2019-disabler"


def sections(verdicts: Verdicts, figures: Mapping[str, Figure]) -> dict[str, Content]:
    first, second, third = (figures[f"eva-hartmann-singmann-2019-figure-{number}"] for number in (1, 2, 3))
    return {
        "Proposition 1: the four inferences": _proposition_1(verdicts, first),
        "Proposition 2: their order": _proposition_2(verdicts),
        "Figure 2, and when MP beats MT": _asymmetry(verdicts, second),
        "Other divergences": _divergences(),
        "The disabler": _disabler(verdicts, third),
    }


def _proposition_1(verdicts: Verdicts, network: Figure) -> Content:
    return [
        para(
            "The agent learns “if A then C” for certain, together with a minor premise of strength `k`: A for "
            "modus ponens (MP), not A for denying the antecedent (DA), C for affirming the consequent (AC), and "
            "not C for modus tollens (MT). An inference’s endorsement is the new probability of its conclusion."
        ),
        picture(network, "Figure 1", "The network of antecedent and consequent."),
        claims(verdicts, _CERTAIN),
        erratum(
            "Misprints that change no result",
            "Equation 11 reads q′ = 1 / (q + (1 − q) x), with x = exp(λ). The opening list of inferences "
            "has MP and DA conclude about B, and the description of the model has AC learn ¬A.",
            "The numerator is q, and x is the exponential of the Lagrange multiplier μ. With x = 1 the constraint "
            "does nothing, and q′ must be q. MP and DA conclude about C. AC learns C, and it is DA that learns ¬A.",
        ),
    ]


def _proposition_2(verdicts: Verdicts) -> Content:
    return [
        para("Here `K` is `P(A and C) - P(not A and not C)`, which is also `P(A) + P(C) - 1`."),
        claims(verdicts, "2019-proposition-2"),
        erratum(
            "Part (iv), at its edges",
            "If `K >= 0`, then MP > MT, AC > DA and MP + DA < AC + MT. The condition is called only sufficient.",
            "At `K = 0` all three are ties, and at strength 1 so is the first. With `K > 0`, and for the first "
            "`k < 1`, the result is stronger than claimed: the condition is necessary as well.",
            worked(
                "2019-proposition-2",
                ["K", *INFERENCES],
                {"a": 0.5, "p": 0.6, "q": 0.4, "k": 0.5},
                {"a": 0.7, "p": 0.6, "q": 0.2, "k": 1},
            ),
        ),
        erratum(
            "Part (vi), at strength 1",
            "MP > MT if and only if AC > DA.",
            "This holds for `k < 1`. At `k = 1`, MP and MT are both 1, while AC and DA may still differ.",
            worked(_CERTAIN, INFERENCES, {"a": 0.7, "p": 0.6, "q": 0.2, "k": 1}),
        ),
    ]


def _asymmetry(verdicts: Verdicts, panels: Figure) -> Content:
    def crossing(panel: str, difference: str) -> str:
        (place,) = Curve(drawn.panel(panel, (difference,)), difference).flips()
        return number(place)

    return [
        picture(
            panels,
            "Figure 2",
            "The endorsements as the minor premise grows stronger. The priors are ours, since the paper’s text "
            "gives none; we chose them to fit its description of the panels. MP beats MT on the left, and MT "
            f"beats MP on the right. In (c), AC crosses MT at {crossing('c', 'AC - MT')}. In (d), MP crosses DA "
            f"at {crossing('d', 'MP - DA')}.",
        ),
        command("arguments", saved_as(_CERTAIN), "--set", "p=0.9", "--over", "k=0:1", "--plot", "mine.pdf"),
        claims(verdicts, "2019-prose-gap"),
        claims(verdicts, "2019-prose-ponens-tollens"),
        erratum(
            "The condition for the asymmetry",
            "MP beats MT if a and p are at least 0.5. Otherwise, and notably for a below 0.5, MT beats MP.",
            "The paper’s own formula for MP − MT gives the exact condition: `k < 1` and `P(A) + P(C) > 1`. It "
            "depends on q too, so the printed rule can fail in either direction.",
            worked(
                _CERTAIN,
                ["P(A) + P(C)", "MP", "MT"],
                {"a": 0.5, "p": 0.6, "q": 0.1},
                {"a": 0.4, "p": 0.9, "q": 0.5},
            ),
        ),
        picture(
            drawn.flip_map(), "Where the asymmetry flips", "The boundary is the same at any strength below 1."
        ),
        command(
            "arguments",
            saved_as(_CERTAIN),
            "--over",
            "a",
            "--over",
            "p",
            "--over",
            "q=0.1,0.5",
            "--plot",
            "mine.pdf",
        ),
    ]


def _divergences() -> Content:
    def under(*names: str) -> list[dict[str, str]]:
        return [{"divergence": name} for name in names]

    return [
        erratum(
            "Whether every f-divergence agrees",
            "The results hold for any f-divergence.",
            "They hold for those that are strictly convex and stay finite when a possibility is ruled out, such "
            "as KL, Hellinger and χ².",
            worked(_CERTAIN, INFERENCES, *under("kl", "hellinger", "chi2")),
            para(
                "Total variation is not strictly convex, and picks no single posterior. For the same prior, a "
                "whole range of endorsements of MP is equally close."
            ),
            listing("2019-total-variation"),
            worked(
                "2019-total-variation", ["total_variation"], *({"x": x} for x in (0.85, 0.88, 0.91, 0.93))
            ),
            para(
                "Inverse KL is infinite for a certain conditional, so the answer depends on how that is "
                "approached. Ruling out “A and not C” first, as ifthen does, agrees with KL. Letting `Q(C | A)` "
                "tend to 1 does not, and can reverse the order. Here a = p = 0.5 and q = 0.45, and s is the "
                "strength of the conditional."
            ),
            listing(_UNCERTAIN),
            worked(
                _UNCERTAIN,
                ["MP", "MT"],
                *({"divergence": name, "s": s} for name in ("inverse-kl", "kl") for s in (0.999999, 1)),
                a=0.5,
                p=0.5,
                q=0.45,
            ),
        ),
        para(
            "The paper adds that the divergences part ways once the conditional is less than certain. They do, "
            "for AC and MT only. The premises of MP and DA fix the masses of a partition, and Jeffrey’s rule "
            "follows under each. Here `Q(C | A)` is 0.9."
        ),
        worked(_UNCERTAIN, INFERENCES, *under("kl", "inverse-kl", "hellinger", "chi2")),
    ]


def _disabler(verdicts: Verdicts, network: Figure) -> Content:
    small = {"a": 0.8, "d": 0.1}
    branches = model(_CAR).solve(small).branches
    rows = [[branch.description, column_number(branch.divergence)] for branch in branches]
    sides = ["a * (1 - alpha)", "a * d * (1 - alpha)", "(1 - a) * (1 - d)", "Q(A)", "Q(D)"]
    return [
        para(
            "The car does not start (C), although it should if the key is turned (A) and nothing is broken (D). "
            "Together these rule out “A and not D”, so the conditional holds vacuously, and β plays no part. "
            "The paper keeps A and D independent. That leaves two branches: the key was not turned, or the car "
            "is broken."
        ),
        picture(network, "Figure 3", "The network with a disabler."),
        claims(verdicts, _CAR),
        erratum(
            "When the car is taken to be broken",
            "The broken car is closer to the prior if `a * (1 - alpha) > (1 - a) * (1 - d)`, and d does not "
            "matter much, so long as it is not very low. The inference to avoid is said to be ¬C.",
            "The inequality just before that one is right; in simplifying it, a factor d was lost on the left. "
            "So d matters more than that. This prior passes the printed test, and yet the agent infers that the "
            "key was not turned. That, ¬A, is the inference to avoid.",
            worked(_CAR, sides, small),
            wide(ReportTable(["Branch", "KL divergence"], rows).html()),
        ),
        picture(
            drawn.disabler_jump(),
            "The jump",
            "With the structure kept, the answer jumps from one branch to the other at "
            "`d = (1 - a) / (1 - a * alpha)`; here a = 0.9 and alpha = 0.01. The minimum over all distributions "
            "is continuous and closer to the prior, but it makes A imply D.",
        ),
        command(
            "sweep",
            saved_as(_CAR),
            "--over",
            "d=0.005:0.5",
            "--ask",
            "Q(A)",
            "--ask",
            "Q(D)",
            "--plot",
            "mine.pdf",
        ),
    ]
