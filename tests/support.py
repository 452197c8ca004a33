"""Inputs that many tests share."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="needs the data in ../shared")

T = "P(A) = 0.4\nP(C | A) = 0.6\nP(C | not A) = 0.2\n"
DIVERGENCES = ["kl", "inverse-kl", "hellinger", "chi2", "neyman", "jensen-shannon"]
