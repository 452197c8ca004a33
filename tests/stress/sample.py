"""A large sample: `make stress SEED=n` prints the table of docs/limits.md, and names every seed that fails."""

import argparse
import sys
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor

import ifthen
from stress import compromises, ranges, trusted, updates
from stress.routes import FORCED, forced

KINDS = {"updates": updates, "ranges": ranges, "trusted": trusted, "compromises": compromises}
_GENERAL = FORCED.keys() - {"packed rows", "sampled rows"}  # the others are short cuts for exact statements
SHARES = {  # thousands of problems for each kind and route
    "updates": dict.fromkeys(FORCED, 5)
    | {"table": 57, "network": 20, "tree alone": 10, "rows": 10, "margins": 10},
    "ranges": dict.fromkeys(_GENERAL, 3) | {"table": 16},
    "trusted": dict.fromkeys(_GENERAL, 1) | {"table": 5, "network": 3},
    "compromises": dict.fromkeys(_GENERAL, 1) | {"table": 2},
}
ROUTES = [(kind, route) for kind in SHARES for route in FORCED if route in SHARES[kind]]
_PIECE = 100


def outcome(kind, route, seed):
    """What came of one problem, and the worst relative error of a cell."""
    with forced(route):
        return KINDS[kind].examine(seed, route)


def tally(kind, route, seeds):
    counts = Counter()
    for seed in seeds:
        try:
            counts[outcome(kind, route, seed)[0]] += 1
        except Exception as error:
            counts["error" if isinstance(error, ifthen.Error) else "objection"] += 1
            print(f"{kind}, {route}, {seed}: {error!r:.100}", file=sys.stderr, flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int, help="the first; each problem has its own")
    parser.add_argument("--scale", type=float, default=1, help="times the usual number of problems")
    parser.add_argument("--only", default="", help="a part of the name, such as 'ranges, tree'")
    parser.add_argument("--processes", type=int)
    options = parser.parse_args()
    first, pieces = options.seed, defaultdict(list)
    with ProcessPoolExecutor(options.processes) as pool:
        for kind, route in ROUTES:
            seeds = range(first, first := first + round(1000 * options.scale * SHARES[kind][route]))
            for start in range(0, len(seeds), _PIECE) if options.only in f"{kind}, {route}" else ():
                pieces[kind, route].append(pool.submit(tally, kind, route, seeds[start : start + _PIECE]))
        failed = 0
        for (kind, route), own in pieces.items():
            counts = sum((piece.result() for piece in own), Counter())
            failed += counts["error"] + counts["objection"]
            print(f"{kind}, {route}: {counts.total():,} {dict(counts.most_common())}", flush=True)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
