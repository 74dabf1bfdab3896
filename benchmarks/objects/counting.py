"""How well and how fast a few dabs count an image's objects."""

from functools import partial

import numpy as np
from scipy import ndimage
from skimage.segmentation import clear_border

import napari_egsis as egsis
from benchmarks.common import print_table, seconds
from benchmarks.objects.fields import KINDS, Field, fields, textbook_for
from napari_egsis.engine.classifier.classifier import examples_of
from napari_egsis.engine.classifier.fitting.examples import Example
from napari_egsis.engine.classifier.fitting.learning import learn
from napari_egsis.engine.instances.finding import Fit
from training.shapes import lay_out

_PLATES = ("crowded", "dim", "slide")


def _row(name, ours, theirs):
    """From pairs of found and true objects."""
    ours, theirs = ([egsis.score_objects(*pair) for pair in pairs] for pairs in (ours, theirs))
    figures = [(s.f1, s.precision, s.recall, s.by_iou[0.7].f1, s.panoptic_quality) for s in ours]
    figures = [*np.mean(figures, axis=0), np.mean([score.f1 for score in theirs])]
    return [f"`{name}`", len(ours), *(f"{value:.3f}" for value in figures)]


def objects():
    rows = []
    for name in ("cells", "tissue", *(f"kinds/{kind}" for kind in KINDS)):
        ours = [(egsis.segment_objects(f.image, f.seeds), f.truth) for f in fields(name)]
        rows.append(_row(name, ours, [(textbook_for(f)(f.image), f.truth) for f in fields(name)]))
    for name in (f"plates/{plate}" for plate in _PLATES):
        first, *others = fields(name)
        methods = egsis.fit([first.image], [first.seeds]).predict_objects, textbook_for(first)
        rows.append(_row(name, *([(count(f.image), f.truth) for f in others] for count in methods)))
    header = ["Set", "Images", "F1", "Precision", "Recall", "F1 at 0.7", "PQ", "Textbook's F1"]
    print_table("Objects", header, rows)


def _changed(classifier, image, shift):
    """How many objects lack a match once `shift` is cut off the image, and how many there are.

    Objects at the image's edges are left out, since the cut itself changes those.
    """
    cut = tuple(slice(n, None) for n in shift)
    pair = classifier.predict_objects(image)[cut], classifier.predict_objects(image[cut])
    counts = np.zeros(2)
    for ours, theirs in (pair, pair[::-1]):
        score = egsis.score_objects(clear_border(ours, buffer_size=1), theirs)
        counts += score.false, score.false + score.matched
    return counts


def shifts():
    rows = []
    for name in ("cells", "tissue", *(f"plates/{plate}" for plate in _PLATES)):
        counts, classifier = np.zeros(2), None
        for field in fields(name):
            if field.seeds is not None:
                classifier = egsis.fit([field.image], [field.seeds])
            counts += sum(_changed(classifier, field.image, shift) for shift in ((1, 2), (3, 5)))
        rows.append([f"`{name}`", f"{counts[0] / counts[1]:.1%}"])
    print_table("Objects that change with a shift", ["Set", "Share"], rows)


def _crowd(radius, side=512, count=200):
    """Generated nuclei, half of which touch another, with five dabs and two background strokes."""
    random = np.random.default_rng(0)
    _, truth = lay_out(random, side, radius, "blob", 0.4, 0.5)
    truth[truth > count] = 0
    image = ndimage.gaussian_filter(np.append(0, random.uniform(0.6, 1, count))[truth], 1)
    image = (3000 * (image + random.normal(0.3, 0.04, image.shape))).astype(np.uint16)
    seeds = np.zeros(truth.shape, np.uint8)
    seeds[100:103] = seeds[:, 300:303] = 1
    seeds[ndimage.binary_dilation(truth, iterations=3)] = 0
    for number in range(1, 6):
        seeds[ndimage.binary_erosion(truth == number, iterations=radius // 3)] = 2
    return Field(image, seeds, truth)


def objects_speed():
    for radius in (10, 6):
        _speed(radius)


def _speed(radius):
    field, settings = _crowd(radius), egsis.Settings()
    (example,), domain = examples_of([field.image], [field.seeds], None, None)
    model = learn([example], domain, settings)

    def update():
        """As in the dock: the image's features are kept, and all else is done again."""
        painted = Example(example.image, example.seeds)
        return Fit(learn([painted], domain, settings)).detect_all(painted.image, painted.seeds)

    calls = {
        "Threshold, distance map and watershed": partial(textbook_for(field), field.image),
        "An update after a stroke": update,
        "An update of the parting or the least size": partial(
            Fit(model).detect_all, example.image, example.seeds
        ),
        "`segment_objects`, from the bare image": partial(
            egsis.segment_objects, field.image, field.seeds
        ),
    }
    times = np.min([[seconds(call) for call in calls.values()] for _ in range(20)], axis=0)
    rows = [
        [name, f"{1000 * time:.0f}", f"{time / times[0]:.2f}"]
        for name, time in zip(calls, times, strict=True)
    ]
    title = f"512² with {len(np.unique(field.truth)) - 1} objects of radius {radius}"
    print_table(title, ["", "ms", "Ratio"], rows)
