"""The classifier on plates: fitted to the first image's strokes, and scored on the others."""

from dataclasses import asdict, replace
from functools import cache, partial

import numpy as np
from skimage.feature import multiscale_basic_features
from skimage.filters import threshold_otsu
from sklearn.ensemble import RandomForestClassifier

import napari_egsis as egsis
from benchmarks.common import print_table, seconds
from benchmarks.sets import DATA
from napari_egsis.engine.classifier.features import resampled as scene
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage, Example
from napari_egsis.engine.classifier.fitting.learning import Tuning, learn
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.io.cases import load_inputs
from napari_egsis.io.datasets import find_cases
from napari_egsis.io.labels import open_image, open_labels

PLATES = ("crowded", "dim", "membranes", "mitochondria", "slide", "uneven")


@cache
def plate(name):
    first, *others = find_cases(DATA / "plates" / name)
    inputs = load_inputs(first)
    pairs = [(open_image(c.image).read(), open_labels(c.truths[0]).read()) for c in others]
    return inputs.image, inputs.seeds, pairs


def _iou(name, predict):
    masks = ((predict(image) == 2, truth == 2) for image, truth in plate(name)[2])
    return np.mean([(ours & theirs).sum() / (ours | theirs).sum() for ours, theirs in masks])


def _ours(image, seeds, **settings):
    return egsis.fit([image], [seeds], settings=egsis.Settings(**settings)).predict


def _otsu(image, seeds):
    """The seeds say only which side of the threshold is the object."""

    def grey(pixels):
        return pixels.mean(axis=-1) if pixels.ndim == 3 else pixels

    bright = grey(image)[seeds == 2].mean() > grey(image)[seeds == 1].mean()
    return lambda other: 1 + ((grey(other) > threshold_otsu(grey(other))) == bright)


def _forest(image, seeds):
    """scikit-learn's, with 50 trees of depth 10. Filters and trees may use all cores."""
    describe = partial(multiscale_basic_features, channel_axis=-1 if image.ndim == 3 else None)
    forest = RandomForestClassifier(50, max_depth=10, n_jobs=-1, random_state=0)
    forest.fit(describe(image)[seeds > 0], seeds[seeds > 0])

    def predict(other):
        features = describe(other)
        return forest.predict(features.reshape(-1, features.shape[-1])).reshape(other.shape[:2])

    return predict


def _accuracy(title, methods):
    rows = []
    for method, make in methods.items():
        scores = [_iou(name, make(*plate(name)[:2])) for name in PLATES]
        rows.append([method, *(f"{score:.3f}" for score in (*scores, np.mean(scores)))])
    print_table(title, ["", *(f"`{name}`" for name in PLATES), "Mean"], rows)


def _tiled(predict, image):
    usual, scene._PLANE_TILE = scene._PLANE_TILE, (1, 128, 128)
    try:
        return predict(image)
    finally:
        scene._PLANE_TILE = usual


def plates():
    methods = {"Classifier": _ours, "Without the cut": partial(_ours, refine=False)}
    _accuracy("Plates", methods | {"Otsu": _otsu, "Random forest": _forest})
    speeds, refits, agreements = [], [], []
    for name in PLATES:
        image, seeds, pairs = plate(name)
        ours, peer = _ours(image, seeds), _forest(image, seeds)
        times = [sum(seconds(f, other, repeats=3) for other, _ in pairs) for f in (peer, ours)]
        speeds.append(f"{times[0] / times[1]:.1f}")
        refit = [
            seconds(lambda make=make, x=image, y=seeds: make(x, y)(x), repeats=3)
            for make in (_forest, _ours)
        ]
        refits.append(f"{refit[0] / refit[1]:.1f} ({1000 * refit[1]:.0f} ms)")
        agreements.append(f"{min((_tiled(ours, x) == ours(x)).mean() for x, _ in pairs):.3%}")
    rows = [
        ["`predict`, times as fast as the forest", *speeds],
        ["`fit` and `predict` of the first image", *refits],
        ["Least agreement of 128² tiles with the whole", *agreements],
    ]
    print_table("Speed and seams", ["", *(f"`{name}`" for name in PLATES)], rows)


def plates_deep():
    _accuracy("Plates with DINOv2", {"Classifier": partial(_ours, features="dinov2")})


def plates_fit():
    """Each constant is halved and doubled. Five plates choose a variant, which the sixth scores."""
    shipped = Tuning()
    variants = {"shipped": shipped} | {
        f"{name} × {factor}": replace(shipped, **{name: value * factor})
        for name, value in asdict(shipped).items()
        for factor in (0.5, 2)
        if name != "token_ridge"
    }
    scores = np.array([[_tuned(name, k) for name in PLATES] for k in variants.values()])
    chosen = (scores.sum(axis=1, keepdims=True) - scores).argmax(axis=0)
    held = scores[chosen, range(len(PLATES))]
    rows = [
        ["Shipped", *(f"{score:.3f}" for score in (*scores[0], scores[0].mean()))],
        ["Chosen by the others", *(list(variants)[n] for n in chosen), ""],
        ["Its score", *(f"{score:.3f}" for score in (*held, held.mean()))],
    ]
    print_table("One plate left out", ["", *(f"`{name}`" for name in PLATES), "Mean"], rows)
    print(f"\nThe variants' means run from {min(scores.mean(1)):.3f} to {max(scores.mean(1)):.3f}.")


def _tuned(name, k):
    image, seeds, _ = plate(name)
    pixels = np.moveaxis(np.atleast_3d(image), -1, 0)[:, None]
    domain = Domain(2, len(pixels), channel_axis=-1 if image.ndim == 3 else None)
    model = learn(
        [Example(ClassifierImage(pixels, None), seeds[None])], domain, egsis.Settings(), k=k
    )
    return _iou(name, egsis.Classifier(model).predict)
