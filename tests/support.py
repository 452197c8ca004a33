"""Inputs that many tests share."""

from pathlib import Path

import pytest

import ifthen

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data in ../shared")

T = "P(A) = 0.4\nP(C | A) = 0.6\nP(C | not A) = 0.2\n"
DIVERGENCES = ["kl", "inverse-kl", "hellinger", "chi2", "neyman", "jensen-shannon"]


def as_network(prior):
    """A prior over X, among enough other variables that KL goes to the solver for networks."""
    states, masses = (", ".join(map(str, items)) for items in (range(len(prior)), map(float, prior)))
    return ifthen.parse(f"var X: {states}; P(X) = ({masses})" + "".join(f"; P({v}) = 0.5" for v in "ABCD"))
