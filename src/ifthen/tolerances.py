"""The tolerances of the numerics, each with its reason. All are relative to the terms of a sum."""

TOLERANCE = 1e-9  # of every answer's constraints and optimality conditions: the accuracy that is promised
