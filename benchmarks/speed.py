"""Time, as ratios to OpenCV's GrabCut on the same cases in the same run."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

import napari_egsis as egsis
from benchmarks import peers
from benchmarks.common import print_table, seconds
from benchmarks.sets import load
from napari_egsis.engine import warmup

_REPEATS = 3
_GRABCUT = "OpenCV GrabCut"


def one_more_stroke(seeds):
    """A dab of the object's class on the unlabelled pixel that comes midway in the image."""
    open_pixels = np.argwhere(seeds == 0)
    y, x = open_pixels[len(open_pixels) // 2]
    changed = seeds.copy()
    changed[y : y + 5, x : x + 15] = 2
    return changed


def _update(sample):
    segment, seeds = sample.recipe.for_new_seeds(sample.inputs), sample.inputs.seeds
    segment(seeds)
    return seconds(segment, one_more_stroke(seeds), repeats=_REPEATS)


def _times(sample):
    inputs, recipe = sample.inputs, sample.recipe
    start = peers.grabcut_start(inputs.seeds)
    times = {
        _GRABCUT: seconds(peers.grabcut_from, inputs, start, repeats=_REPEATS),
        "First `segment`": seconds(recipe.apply, inputs, repeats=_REPEATS),
        "After one more stroke": _update(sample),
    }
    for features in ("comatrix", "gabor"):
        thesis = replace(recipe, settings=egsis.Settings.thesis(features=features))
        times[f"Thesis preset, {features}"] = seconds(thesis.apply, inputs, repeats=_REPEATS)
    if find_spec("transformers"):
        deep = sample.with_settings(features="dinov2")
        times["First `segment`, dinov2"] = seconds(deep.recipe.apply, inputs)
        times["After one more stroke, dinov2"] = _update(deep)
    return times


def speed():
    warmup.warm_up()
    times = [_times(sample) for sample in load("lasso")]
    rows = [
        [
            name,
            f"{1000 * np.median([t[name] for t in times]):.1f}",
            f"{np.median([t[_GRABCUT] / t[name] for t in times]):.1f}",
        ]
        for name in times[0]
    ]
    print_table("Medians over the lasso cases", ["", "ms", "Times faster than GrabCut"], rows)


_FIRST_RESULT = """
import numpy as np, napari_egsis as egsis
seeds = np.zeros((300, 400), np.uint8)
seeds[150, 150:250], seeds[20, 20:380] = 2, 1
egsis.segment(np.random.default_rng(0).random((300, 400, 3)), seeds)
"""


def compiling():
    """Python's own bytecode is cached beforehand, as installing with pip does."""
    with tempfile.TemporaryDirectory() as folder:

        def process(cache):
            variables = {"NUMBA_CACHE_DIR": f"{folder}/{cache}", "PYTHONDONTWRITEBYTECODE": ""}
            variables |= {"PYTHONPYCACHEPREFIX": f"{folder}/bytecode"}
            command = [sys.executable, "-c", _FIRST_RESULT]
            subprocess.run(command, env=os.environ | variables, check=True)

        process("unused")
        first, later = np.min([[seconds(process, n), seconds(process, n)] for n in range(3)], 0)
    rows = [[f"{first:.1f}", f"{later:.1f}", f"{first / later:.1f}"]]
    print_table("From starting Python to a result", ["First process, s", "Later, s", "Ratio"], rows)
