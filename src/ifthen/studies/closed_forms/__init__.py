"""Closed forms of a model's questions, found by running the engine on rational functions."""

from ifthen.studies.closed_forms.deriving import derive
from ifthen.studies.closed_forms.domain import Domain
from ifthen.studies.closed_forms.formula import ClosedForm, Piece

__all__ = ["ClosedForm", "Domain", "Piece", "derive"]
