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
    segmenter, seeds = sample.recipe.segmenter(sample.inputs), sample.inputs.seeds
    segmenter.segment(seeds)
    return seconds(segmenter.segment, one_more_stroke(seeds), repeats=_REPEATS)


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


def compiling():
    with tempfile.TemporaryDirectory() as cache:

        def process():
            variables = os.environ | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, "-m", warmup.__name__], env=variables, check=True)

        rows = [[name, f"{seconds(process):.1f}"] for name in ("First process", "Second process")]
    print_table("Importing, and getting every kernel ready", ["", "s"], rows)
