"""The tolerances of the convex solver, each with its reason.

A miss is always relative to the terms of its own sum, so that a rare antecedent counts as much as a common one.
"""

TOLERANCE = 1e-9  # of every answer's constraints and optimality conditions: the accuracy that is promised
SURE = 1e-11  # a greater miss may be a fine contradiction, so the linear program must look before it passes
AIM = 1e-12  # the miss at which iteration stops, where a further step would cost a pass over many worlds
ROUNDING = 1e-13  # what float64 leaves of a sum that is truly 0, with room for some hundreds of terms
LAST_BITS = 4e-15  # a miss that a further Newton step would not mend
DECIMAL_ROUNDING = 1e-55  # the same in 80 digits, of which pivoting may use up 25
REFUTED = 1e-10  # by how much prices must show every world to fail, to prove a conflict without the simplex

SMALL_PIVOT = 1e-6  # a row with less of its variance to itself may be forcing a zero
NO_PIVOT = 1e-12  # a row with less merely repeats the others
FLAT = 1e-8  # an eigenvalue of the rows' correlations that a forced zero could cause
AMPLIFIED = 1e5  # the factor on a slope's rounding, in its cell's mass, past which floats cannot be trusted

NEGLIGIBLE = 1e-14  # a mass or a change that only the last digit of a target, as in 0.1666666666666667, makes
NO_MULTIPLIER = 1e-100  # one so small that it moves no mass, and need not be found
UNDERFLOW = 1e-290  # a mass below this has lost digits, and counts as 0 in the check
LEAST = 5e-324  # the least positive float: a divisor where 0 / 0 is to be 0

# By which < or > must be able to hold: a quick try, and then the least that counts.
STRICT_ROOM = (1e-5, 1e-10)
LAST_DIGITS = 1e-14  # by which a target near 1 may be off, if it was printed from a float
NEAR_ONE = 1e-2  # below this, 1 less such a target has too few digits to agree with other targets to ROUNDING
