"""Classes of objects from a few examples, beside a forest on the usual measurements."""

from functools import partial

import numpy as np
import tifffile
from scipy import ndimage
from skimage import filters, measure, segmentation
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import print_table, seconds
from benchmarks.sets import DATA
from napari_egsis import Settings
from napari_egsis.engine.phenotypes.features import describe
from napari_egsis.engine.phenotypes.model import PhenotypeModel
from napari_egsis.engine.pretrained.networks import extra_is_installed
from tests.engine.phenotypes.plates import PHENOTYPES, well

_DRAWS, _SEED = 40, 1000
_USUAL = ("area", "perimeter", "eccentricity", "solidity", "axis_major_length", "axis_minor_length")
_USUAL += ("intensity_mean", "intensity_std", "intensity_min", "intensity_max")


def phenotypes():
    _accuracy()
    _speed()


def _usual(image, objects):
    """Shape, and each channel inside the object and in a ring around it."""
    table = measure.regionprops_table(objects, image, properties=_USUAL)
    rings = segmentation.expand_labels(objects, 6) * (objects == 0)
    ids = np.unique(objects)[1:]
    with np.errstate(invalid="ignore"):
        around = [ndimage.mean(channel, rings, ids) for channel in np.moveaxis(image, -1, 0)]
    return np.nan_to_num(np.column_stack([*table.values(), *around]))


def _ours(image, objects, dinov2=None):
    channels, ids = np.moveaxis(image, -1, 0)[:, None], np.unique(objects)[1:]
    return describe(objects[None], channels, ids, (1, 1, 1), dinov2=dinov2)


def _by_forest(examples, classes, rows):
    forest = RandomForestClassifier(class_weight="balanced", random_state=0)
    return forest.fit(examples, classes).predict(rows)


def _by_model(examples, classes, rows):
    model = PhenotypeModel.fit(examples, classes)
    return model.classes[model.probabilities(rows).argmax(axis=1)]


def _colon():
    for path in sorted((DATA / "classes/colon/images").glob("*.tif")):
        image, objects, classes = (
            tifffile.imread(path.parents[1] / folder / path.name)
            for folder in ("images", "instances", "classes")
        )
        yield image, objects, ndimage.median(classes, objects, np.unique(objects)[1:]).astype(int)


def _mitosis(channels):
    """A nucleus counts as mitotic if its PH3 is over twice the median, since there is no truth."""
    image = np.dstack([tifffile.imread(p) for p in sorted((DATA / "assays/mitosis").glob("*.tif"))])
    dna = filters.gaussian(image[..., 0], 1.2)
    mask = dna > filters.threshold_li(dna)
    depth = filters.gaussian(ndimage.distance_transform_edt(mask), 1.5)
    objects = segmentation.watershed(-depth, mask=mask, connectivity=2)
    marker = ndimage.mean(image[..., 1], objects, np.unique(objects)[1:])
    yield image[..., channels], objects, (marker > 2 * np.median(marker)).astype(int)


def _wells(phenotype):
    """The examples come from the first well, and the second is a control with one class."""
    for number, classes in enumerate([np.arange(225) % 7 == 0, np.zeros(225, bool)]):
        yield *well(phenotype, classes, _SEED + number, exposure=1 + number / 10), 1 * classes


def _balanced_accuracy(classify, rows, classes, offered, count):
    random, found = np.random.default_rng(_SEED), []
    for _ in range(_DRAWS):
        pools = [np.flatnonzero(classes[:offered] == own) for own in np.unique(classes)]
        taught = np.concatenate([random.choice(pool, count, replace=False) for pool in pools])
        others = np.delete(np.arange(len(classes)), taught)
        right = classify(rows[taught], classes[taught], rows[others]) == classes[others]
        found.append(np.mean(ndimage.mean(right, classes[others], np.unique(classes))))
    return f"{np.mean(found):.3f} ± {np.std(found):.3f}"


def _accuracy():
    tasks = [("colon", _colon(), (10, 3))]
    tasks += [("mitosis", _mitosis([0, 1, 2]), (3,)), ("mitosis, DNA only", _mitosis([0]), (3,))]
    tasks += [(name, _wells(name), (3,)) for name in PHENOTYPES]
    table = []
    for name, images, counts in tasks:
        cases = list(images)
        methods = [(_by_forest, _usual), (_by_model, _ours)]
        if extra_is_installed():
            methods.append((_by_model, partial(_ours, dinov2=Settings().model)))
        described = [
            (classify, np.concatenate([features(*case[:2]) for case in cases]))
            for classify, features in methods
        ]
        classes = np.concatenate([case[2] for case in cases])
        offered = len(cases[0][2]) if name in PHENOTYPES else None
        for count in counts:
            scores = [_balanced_accuracy(*one, classes, offered, count) for one in described]
            table.append([name, count, *scores])
    header = ["Objects", "Examples per class", "Forest", "Default", "DINOv2"][: len(table[0])]
    print_table(f"Balanced accuracy on the other objects, in {_DRAWS} draws", header, table)


def _speed():
    image, objects, classes = next(_colon())
    many = np.arange(10_000) % len(classes)
    taught = np.random.default_rng(_SEED).choice(len(classes), 40, replace=False)
    table = []
    for name, features, classify in (("Forest", _usual, _by_forest), ("Default", _ours, _by_model)):
        rows = features(image, objects)
        describing = seconds(features, image, objects, repeats=5) * len(many) / len(classes)
        refitting = seconds(classify, rows[taught], classes[taught], rows[many], repeats=5)
        table.append([name, f"{describing:.1f}", f"{refitting:.3f}"])
    header = ["Method", f"Features, scaled up from {len(classes)}", "Fit to 40 and classify"]
    print_table("Seconds for 10,000 nuclei", header, table)
