"""Damaged files load as sound networks that can be revised and saved, or get our own error.

IFTHEN_FUZZ sets the count for each format.
"""

import os
import random
import re

import numpy as np
import pytest
from format_samples import SAMPLES, assert_same, revised
from support import SHARED

from ifthen.errors import Error
from ifthen.formats import read_network, write_network

COUNT = int(os.environ.get("IFTHEN_FUZZ", "600"))
ODD = [
    *(bytes([byte]) for byte in b"{}()[]<>\"'\\/*%#|,;=&-. \n\r\0\xff"),
    *b"0 1 -1 nan inf 1e999 1e-999 0e99999999999999999999 99999999999 /* */ // #1 @imposs INFINITY".split(),
    *b"default table property functable numstates levels FALSE subtype interval class <!-- &#0;".split(),
    *(text.encode() for text in ["²", "٣", "\u00a0", "\u2028", "ſ", "9" * 5000]),
]


def mutated(rng, words):
    words = list(words)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other = rng.randrange(len(words) + 1), rng.randrange(len(words) + 1)
        length = rng.choice([0, 1, 1, 1, 3, 20])
        copy = words[other : other + rng.choice([1, 1, 3, 40])]
        words[at : at + length] = rng.choice([[], [rng.choice(ODD)], copy])
    return b"".join(words[: rng.randrange(len(words) + 1)] if rng.random() < 0.03 else words)


@pytest.mark.parametrize("suffix", SAMPLES)
def test_damaged_files(tmp_path, suffix):
    files = sorted([*SHARED.glob(f"formats/*.{suffix}"), *SHARED.glob(f"cases/*.{suffix}")])
    real = [path.read_bytes() for path in files]
    seeds = [SAMPLES[suffix].encode()] * 3 + [content for content in real if len(content) < 7000]
    seeds = [re.findall(rb"[\w.]+|\s+|.", content) for content in seeds]
    rng, path, loaded = random.Random(0), tmp_path / f"damaged.{suffix}", 0
    for _ in range(COUNT):
        path.write_bytes(mutated(rng, rng.choice(seeds)))
        try:
            network = read_network(path)
        except Error as error:
            assert str(error)
            continue
        loaded += 1
        for name, table in network.tables.items():
            members = (*network.parents[name], name)
            assert table.shape == tuple(len(network.variables[member].states) for member in members)
            assert table.min() >= 0 and abs(table.sum(axis=-1) - 1).max() < 1e-14
        if suffix != "uai":
            network = revised(network, np.random.default_rng(loaded), arcs=loaded % 2)
            write_network(network, copy := tmp_path / f"copy.{suffix}")
            assert_same(read_network(copy), network, 1e-14)
    assert 0 < loaded < COUNT
