"""Loading and saving the 24 bnlearn networks, against pyAgrum. Each time is a geometric mean over them."""

import gzip
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory, mkdtemp

import pyagrum
from harness import SHARED, Row, best_time

from ifthen.errors import InputError
from ifthen.formats import read_network, write_network
from ifthen.formats.libraries import from_pyagrum, to_pyagrum
from ifthen.priors.origin import NO_ORIGIN

FORMATS = {"BIF": "bif", "XMLBIF": "bifxml", "NET": "net", "XDSL": "xdsl"}


def difference(ours, theirs):
    return max(
        abs(
            theirs.tables[name].transpose(*map(theirs.parents[name].index, parents), -1) - ours.tables[name]
        ).max()
        for name, parents in ours.parents.items()
    )


def load(path, repeats):
    """Both times, or None if pyAgrum cannot parse the file."""
    ours, network = best_time(partial(read_network, path), repeats)
    try:
        theirs, model = best_time(partial(pyagrum.loadBN, str(path)), repeats)
    except pyagrum.FatalError:
        return None
    assert difference(network, from_pyagrum(model)) < 1e-6  # it holds BIF and NET numbers in float32
    return ours, theirs


def save(network, path, repeats, over):
    """Both times, to new files or `over` old ones, or None if either side cannot hold a name."""
    path = Path(mkdtemp(dir=path.parent), path.name)

    def names(stem):
        return (str(path.with_stem(stem + str(0 if over else number))) for number in count())

    mine, others = names("ours"), names("theirs")
    try:
        model = to_pyagrum(network)
        for _ in range(over):
            write_network(network, next(mine))
            pyagrum.saveBN(model, next(others))
        ours, _ = best_time(lambda: write_network(network, next(mine)), repeats)
        theirs, _ = best_time(lambda: pyagrum.saveBN(model, next(others)), repeats)
    except (InputError, pyagrum.FatalError):
        return None
    assert difference(network, read_network(path.with_stem("ours0"))) < 1e-15
    return ours, theirs


def summary(work, times, target="", note=""):
    times = {name: pair for name, pair in times.items() if pair}
    ratios = {name: theirs / ours for name, (ours, theirs) in times.items()}
    ends = [
        f"{ratios[name]:.1f}x on {name}"
        for name in (min(ratios, key=ratios.get), max(ratios, key=ratios.get))
    ]
    ours, theirs = map(geometric_mean, zip(*times.values(), strict=True))
    return Row(
        work, ours, "pyAgrum", theirs, target, f"{len(times)} networks; from {' to '.join(ends)}{note}"
    )


def rows():
    with TemporaryDirectory() as folder:
        files = {}
        for packed in sorted((SHARED / "networks").glob("*.bif.gz")):
            path = Path(folder, packed.stem)
            path.write_bytes(gzip.decompress(packed.read_bytes()))
            files[path] = 10 if path.stat().st_size < 10**5 else 2
        yield summary("Load BIF", {path.stem: load(path, repeats) for path, repeats in files.items()}, "1x")
        # Without its origin a network is written afresh, not copied from the text that was read.
        networks = {path: replace(read_network(path), origin=NO_ORIGIN) for path in files}
        for title, suffix in FORMATS.items():
            saved, replaced, loaded = {}, {}, {}
            for path, repeats in files.items():
                copy = path.with_name(f"copy.{suffix}")
                saved[path.stem] = save(networks[path], copy, repeats, over=False)
                if title == "NET":
                    replaced[path.stem] = save(networks[path], copy, repeats, over=True)
                # BIF is timed above, and pyAgrum misreads the order of an XDSL table.
                if saved[path.stem] and title in ("XMLBIF", "NET"):
                    write_network(networks[path], copy)
                    loaded[path.stem] = load(copy, repeats)
            if loaded:
                yield summary(f"Load {title}", loaded, "1x")
            yield summary(f"Save {title}", saved, "1x")
            if replaced:
                yield summary(f"Save {title} over a file", replaced, note="; ours waits for the disk first")
