"""Compile the commonest kernels while the package is built, so that the first job after installing is quick.

This needs Numba and no C compiler. The code suits the machine that built it; any other compiles its own on use.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Small jobs that reach the kernels with the types that large ones have. The two lists run side by side.
FITS = """
import ifthen
from ifthen.studies.tasks import Workers

ifthen.simulate("one-step", people=3, runs=1, noise=[5, "censored"], executor=Workers(cores=1))
"""
UPDATES = """
from contextlib import suppress
import numpy as np
import ifthen
from ifthen import compiled
from ifthen.priors import findings
from ifthen.worlds.features import ALWAYS, Is

compiled.PATIENCE = 0
ifthen.load("ski-trip").solve().marginals()
result = ifthen.load("heat-pumps").solve()
result.marginals()
network = result.posterior
name, variable = next(iter(network.variables.items()))
event = Is(name, tuple(state == variable.states[0] for state in variable.states))
grid = network.worlds([event])
network.sample(1, seed=0)
network.slopes([(grid, np.ones(grid.shape))])
findings.answers(network, [name], np.zeros((1, 100), np.int32), [(event, ALWAYS)])
states = [f"s{i}" for i in range(50)]
table = ifthen.from_table(np.random.default_rng(0).dirichlet(np.ones(2500)).reshape(50, 50), {"X": states, "Y": states})
table.learn(*(f"Q({name}) = {(0.02,) * 50}" for name in "XY")).solve()
names = list("ABCDEFGHI")
ifthen.from_table(np.full((2,) * 9, 2.0**-9), names).learn(*(f"Q({name}) = 0.4" for name in names)).solve()
throat = ifthen.load("sore-throat")
for clashing in ["Abscess", "Cause = virus"], ["Q(Abscess) = 0.3", "Q(Cause = strep) = 0.2"]:
    with suppress(ifthen.Conflict):
        throat.learn(*clashing).solve()
"""


class Precompile(BuildHookInterface):
    def initialize(self, version, build_data):
        self.folder = TemporaryDirectory()
        settings = {"IFTHEN_PROGRESS": "0", "IFTHEN_CACHE_DIR": self.folder.name}
        if version == "editable":
            settings["IFTHEN_CACHE_DIR"] = str(Path(self.root, "src/ifthen/compiled/__pycache__"))
        place = {"cwd": Path(self.root, "src"), "env": os.environ | settings}
        running = [subprocess.Popen([sys.executable, "-B", "-c", jobs], **place) for jobs in (UPDATES, FITS)]
        if any([each.wait() for each in running]):  # noqa: C419 (both must end)
            self.app.display_warning("Some kernels were not compiled. They will be on first use.")
        for file in Path(self.folder.name).iterdir():
            build_data["force_include"][str(file)] = f"ifthen/compiled/built/{file.name}"

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
