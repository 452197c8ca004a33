"""Deciding claims: a search for a counterexample, its confirmation in decimals, and proofs by z3."""

from ifthen.studies.claims.checking import check
from ifthen.studies.claims.finding import find
from ifthen.studies.claims.verdict import Finding, Tally, Verdict, Witness

__all__ = ["Finding", "Tally", "Verdict", "Witness", "check", "find"]
