"""Time, as ratios to OpenCV's GrabCut on the same cases in the same run."""

import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from scipy import ndimage
from skimage.draw import disk

import napari_egsis as egsis
from benchmarks import peers
from benchmarks.common import print_table, seconds
from benchmarks.scale import photograph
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
    return _after(segment, seeds, one_more_stroke(seeds))


def _after(segment, before, after):
    """Every repeat starts from the earlier seeds, so that nothing of the update is remembered."""
    return min((segment(before), seconds(segment, after))[1] for _ in range(_REPEATS))


def _long_stroke(sample):
    """The object's strokes grow by a pixel, so that all must be solved again."""
    segment, seeds = sample.recipe.for_new_seeds(sample.inputs), sample.inputs.seeds
    return _after(segment, seeds, np.where(ndimage.binary_dilation(seeds == 2), 2, seeds))


def _correction(segment, seeds, place):
    """The time for a dab that contradicts the result, and the share of the pixels it changes."""
    labels, dabbed = segment(seeds), seeds.copy()
    dabbed[disk(place, 4, shape=seeds.shape)] = 3 - labels[*place]
    return _after(segment, seeds, dabbed), np.mean(segment(dabbed) != labels)


def _times(sample):
    inputs, recipe = sample.inputs, sample.recipe
    start, unknown = peers.grabcut_start(inputs.seeds), np.argwhere(inputs.seeds == 0)
    middle = unknown[np.linalg.norm(unknown - np.divide(start.shape, 2), axis=1).argmin()]
    return {
        _GRABCUT: seconds(peers.grabcut_from, inputs, start, repeats=2),
        "First `segment`": seconds(recipe.apply, inputs, repeats=_REPEATS),
        "After one more stroke": _update(sample),
        "After a correction": _correction(recipe.for_new_seeds(inputs), inputs.seeds, middle)[0],
        "After a long stroke": _long_stroke(sample),
    }


def _other_times(sample):
    inputs, times = sample.inputs, {}
    times[_GRABCUT] = seconds(peers.grabcut_from, inputs, peers.grabcut_start(inputs.seeds))
    for features in ("comatrix", "gabor"):
        thesis = replace(sample.recipe, settings=egsis.Settings.thesis(features=features))
        times[f"Thesis preset, {features}"] = seconds(thesis.apply, inputs, repeats=_REPEATS)
    if find_spec("transformers"):
        deep = sample.with_settings(features="dinov2")
        times["First `segment`, dinov2"] = seconds(deep.recipe.apply, inputs)
        times["After one more stroke, dinov2"] = _update(deep)
    return times


def _report(measure, name, samples):
    warmup.warm_up()
    times = [measure(sample) for sample in samples]
    rows = [
        [
            kind,
            f"{1000 * np.median([t[kind] for t in times]):.1f}",
            f"{np.median([t[_GRABCUT] / t[kind] for t in times]):.1f}",
        ]
        for kind in times[0]
    ]
    print_table(f"Medians over {name}", ["", "ms", "Times faster than GrabCut"], rows)


def speed():
    _report(_times, "the lasso cases", load("lasso"))
    _report(_times, "the odd sparse cases", load("sparse")[1::2])


def speed_of_others():
    _report(_other_times, "the odd lasso cases", load("lasso")[1::2])


def updates():
    """Corrections at the same places of one photograph in two sizes."""
    warmup.warm_up()
    rows, places = [], np.random.default_rng(0).uniform(0.1, 0.9, (15, 2))
    for megapixels in (0.24, 24):
        image, seeds = photograph(megapixels)
        segment = egsis.Segmenter(image).segment
        found = np.array([_correction(segment, seeds, np.intp(p * seeds.shape)) for p in places])
        times, shares = 1000 * found[found[:, 1].argsort(), 0], found[:, 1]
        parts = (f"{np.median(part):.1f}" for part in (times, times[:5], times[-5:]))
        agreeing = f"{1000 * _after(segment, seeds, seeds):.1f}"
        rows.append([megapixels, f"{np.median(shares):.2%}", *parts, agreeing])
    header = ["Megapixels", "Pixels changed", "All", "Smallest third", "Largest third", "No change"]
    print_table("Median ms of a correction", header, rows)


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
