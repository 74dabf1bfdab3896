"""What one correct dab on an error does to the result."""

import numpy as np
from scipy import ndimage
from skimage.draw import disk

from benchmarks.common import over_sets, print_table

_DABS = 24
_HARM = 0.02


def _changes(sample):
    """Each dab of 13 pixels is tried alone, on a random wrong pixel where all of it is right."""
    seeds, truth = sample.inputs.seeds, sample.truth
    if truth.max() == 255:
        truth = np.select([truth == 0, truth == 255], [1, 2])
    segment = sample.recipe.for_new_seeds(sample.inputs)
    labels = segment(seeds)
    pure = ndimage.minimum_filter(truth, 5) == ndimage.maximum_filter(truth, 5)
    wrong = np.argwhere(pure & (truth > 0) & (labels != truth) & (seeds == 0))
    before, changes = sample.iou(labels), []
    for place in np.random.default_rng(0).permutation(wrong)[:_DABS]:
        dabbed = seeds.copy()
        dabbed[disk(place, 2.01, shape=seeds.shape)] = truth[tuple(place)]
        changes.append(sample.iou(segment(dabbed)) - before)
    return changes


def corrections():
    rows = []
    for (name,), found in over_sets(_changes, zip(["objects", "photos", "sparse"])).items():
        for title, cases in ((name, found), (f"{name}, odd cases", found[1::2])):
            changes = np.concatenate(cases)
            shares = (f"{np.mean(sign * changes > _HARM):.1%}" for sign in (-1, 1))
            ends = f"{changes.mean():+.3f}", f"{changes.min():+.2f}"
            rows.append([title, len(changes), *shares, *ends])
    header = ["Set", "Dabs", f"Lose over {_HARM}", f"Gain over {_HARM}", "Mean change", "Worst"]
    print_table("Change in IoU from one correct dab", header, rows)
