"""The limits that several layers share. docs/limits.md lists every limit for users."""

from ifthen.errors import LimitError

MODEL_BYTES = 64 * 2**20  # a model's text
FILE_BYTES = 256 * 2**20  # a network file, after decompression
NESTING = 60  # brackets and operators inside one another
TABLE_ENTRIES = 2**26  # any one array of probabilities
AXES = 31  # variables of any one array: NumPy broadcasts 32 axes, and a batch takes one
CELLS = 2**24  # kinds of world that one stage's statements tell apart
COEFFICIENTS = 2**28  # cells times constraints
CONSTRAINTS = 2000  # in one stage, apart from whole distributions
LEVELS = 2**22  # of one distribution, over all its groups


def require(amount: float, limit: int, what: str, hint: str = "") -> None:
    """Refuse a job before it takes memory or time. `what` completes "Too many ..."."""
    if amount > limit:
        shown = f"{amount:,.0f}" if amount < 10**15 else "more than 10^15"
        raise LimitError(f"Too many {what}: {shown}, and the limit is {limit:,}.", hint=hint)
