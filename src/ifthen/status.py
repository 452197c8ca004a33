"""How one point of a batch ended. A single update raises an error instead."""

from enum import IntEnum


class Status(IntEnum):
    SOLVED = 0
    CONFLICT = 1  # no beliefs satisfy the statements
    UNDEFINED = 2  # a probability given an impossible event, or a division by 0
    INVALID = 3  # a number outside its range, such as a probability of 1.2
    UNSOLVED = 4  # the solver's answer failed its check
