"""The words of the language, for the parser and for editors."""

# Words that would be misread as grammar where a variable's name is expected.
RESERVED = frozenset({"and", "or", "not", "if", "then", "with", "in", "learn", "likelihood"})

# The first word of each kind of line, except a prior's P(...).
LINE_WORDS = (
    *("let", "event", "var", "prior", "learn", "then", "targets", "minor", "observe"),
    *("ask", "claim", "find", "assume", "divergence", "reading", "keep", "change", "compromise"),
)

FUNCTIONS = ("log", "ln", "log2", "log10", "exp", "sqrt", "abs", "min", "max")

# Each statistic of a table's columns, with the number of its arguments.
STATISTICS = {"mean": 1, "sd": 1, "variance": 1, "median": 1, "quantile": 2, "corr": 2, "cov": 2}

# The spellings of the old and the new beliefs.
SIDES = {"P": "P", "Pr": "P", "Prob": "P", "Q": "Q", "P'": "Q", "Pr'": "Q", "Prob'": "Q"}

_INNER_WORDS = (
    *("implies", "iff", "given", "strength", "probability", "ratio", "confidence", "from", "cases", "by"),
    *("balance", "of", "to", "as", "range", "lowest", "highest", "increases", "decreases", "premise"),
    *("uniform", "any", "regular", "worth", "weight", "sheet", "drop", "blank"),
    *("structure", "tables", "final", "weights", "within", "only"),
)

KEYWORDS = tuple(sorted({*RESERVED, *LINE_WORDS, *FUNCTIONS, *STATISTICS, *_INNER_WORDS}))
