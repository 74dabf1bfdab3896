"""How well and how fast cells are grown around nuclei, against plain expansion."""

from unittest.mock import patch

import numpy as np
from skimage.segmentation import expand_labels

import napari_egsis as egsis
from benchmarks.common import print_table, seconds
from benchmarks.objects.cultures import Culture, culture, nuclei_in, strokes
from benchmarks.objects.fields import fields
from benchmarks.sets import DATA
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.classifier import examples_of
from napari_egsis.engine.growing import growth
from napari_egsis.engine.growing.arrays import grow_objects
from napari_egsis.engine.growing.growth import Growth
from napari_egsis.io.labels import open_labels

_DISTANCES = range(4, 33, 2)
_GENERATED = {
    "cytoplasm": {"stain": "cytoplasm", "radius": 30},
    "cytoplasm, noisy": {"stain": "cytoplasm", "crowding": 0.4, "noise": 0.4},
    "cytoplasm, confluent": {"stain": "cytoplasm", "crowding": 3, "radius": 20},
    "small nuclei": {"stain": "cytoplasm", "crowding": 0.4, "radius": 30, "nucleus": 0.25},
    "membrane": {"stain": "membrane", "crowding": 0.8},
    "membrane, confluent": {"stain": "membrane", "crowding": 3},
    "cytoplasm, 3D": {"stain": "cytoplasm", "shape": (32, 192, 192), "spacing": (2, 1, 1)},
    "membrane, 3D": {"stain": "membrane", "shape": (32, 192, 192), "spacing": (2, 1, 1)},
}


def _scores(cells, one):
    score = egsis.score_objects(cells, one.cells)
    return score.f1, score.by_iou[0.7].f1


def _expanded(one):
    """The scores at the distance with the best F1, which only the truth can tell."""
    spacing = one.spacing or 1
    return max(_scores(expand_labels(one.nuclei, d, spacing), one) for d in _DISTANCES)


def _grown(one, seeds):
    return _scores(grow_objects(one.nuclei, one.image, seeds, spacing=one.spacing), one)


def _thresholded(one, seeds):
    """The scores if a threshold on the evidence takes the random walker's place."""

    def shares(evidence, nuclei, seeds, near, *_):
        return np.float32(((evidence.odds > 0) & near) | (nuclei > 0))

    with patch.object(growth, "cell_shares", shares):
        return _grown(one, seeds)


def _row(name, pairs):
    """From cultures and their seeds."""
    found = [(_grown(*pair), _thresholded(*pair), _expanded(pair[0])) for pair in pairs]
    return [name, *(f"{low:.3f}, {high:.3f}" for low, high in np.mean(found, axis=0))]


def _plate(cultures):
    """Fit on the first culture without strokes, and score the others."""
    examples, domain = examples_of(
        [one.image for one in cultures], [0 * one.nuclei for one in cultures], None, None
    )
    first, *others = (
        (example.image, Window.whole(example.seeds.shape), one.nuclei[None], None)
        for example, one in zip(examples, cultures, strict=True)
    )
    fit = Growth.fit([first], domain, egsis.Settings())
    pairs = zip(others, cultures[1:], strict=True)
    return np.mean([_scores(fit.cells(*other)[0], one) for other, one in pairs], axis=0)


def growing():
    (field,) = fields("compartments")
    nuclei = open_labels(DATA / "compartments" / "nuclei" / "00.tif").read()
    real = Culture(np.moveaxis(field.image, np.argmin(field.image.shape), -1), nuclei, field.truth)
    rows = [_row("`compartments`, its seeds", [(real, field.seeds)])]
    for kind in ("none", "background", "scribbles", "whole cells"):
        draws = [strokes(kind, nuclei, real.cells, n) for n in range(1, 2 if kind == "none" else 4)]
        scores = np.mean([_grown(real, seeds) for seeds in draws], axis=0)
        rows.append([f"`compartments`, strokes: {kind}", "{:.3f}, {:.3f}".format(*scores), "", ""])
    random = np.random.default_rng(1)
    hela = [Culture(f.image, nuclei_in(f.truth, random), f.truth) for f in fields("kinds/hela")[2:]]
    rows.append(_row("`kinds/hela` 02 to 04, simulated nuclei", [(one, None) for one in hela]))
    scores = _plate([real._replace(image=real.image[..., 0]), *hela])
    rows.append(["The same, fitted on `compartments`", "{:.3f}, {:.3f}".format(*scores), "", ""])
    for seed, (name, options) in enumerate(_GENERATED.items(), 200):
        rows.append(_row(f"Generated: {name}", [(culture(seed=seed, **options), None)]))
    header = ["Set", "Grown", "Without the random walker", "Expanded by the best distance"]
    print_table("Cells around nuclei: F1 at an IoU of 0.5, and of 0.7", header, rows)

    ours = seconds(grow_objects, nuclei, real.image, field.seeds, repeats=3)
    theirs = seconds(expand_labels, nuclei, 16, repeats=3)
    row = ["`compartments`", f"{ours:.2f}", f"{ours / theirs:.1f}"]
    print_table("The time to fit and grow", ["Set", "Seconds", "Over `expand_labels`"], [row])
