"""Right numbers on plates: dose series, empty wells, mixed sizes, odd images and uncertainty."""

import warnings
from collections import Counter, defaultdict

import numpy as np
from scipy import ndimage
from scipy.stats import spearmanr

import napari_egsis as egsis
from benchmarks.common import print_table
from benchmarks.objects.fields import fields, grey
from benchmarks.plates import PLATES, plate
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.prediction import uncertainty
from napari_egsis.engine.instances.finding import find_objects
from training.shapes import lay_out

_FIRST_SEED = 7000
"""The design saw only scenes of lower seeds."""
_SHARES = (0, 0.05, 0.5, 0.95, 1)
_KINDS = tuple(f"kinds/{name}" for name in ("bacteria", "cornea", "hela", "pebbles", "worms"))
_COUNTED = ("plates/crowded", "plates/dim", "plates/slide", *_KINDS)


def assays():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        for part in (_doses, _empty, _sizes, _odd, _uncertainty):
            part()


def _prediction(classifier, image):
    pixels = np.moveaxis(np.atleast_3d(image), -1, 0)[:, None]
    prediction = ClassifierImage(pixels, None).prediction(model_of(classifier))
    return prediction, Window.whole(prediction.scene.native_shape)


def _clouds(random, shape, width):
    values = ndimage.gaussian_filter(random.normal(size=shape), width)
    return values / values.std()


def _cells(random, side, radius, cover):
    """Nuclei of much the same size, of which some touch."""
    while True:
        labels = lay_out(random, side, radius, "blob", cover, 0.2)[1]
        if (areas := np.bincount(labels.ravel())[1:]).std() < 0.4 * areas.mean():
            return labels


def _imaged(random, labels, levels):
    """With texture, blur, glow, a vignette, shot noise and a camera's offset."""
    dye = np.append(0, levels)[labels] * (1 + 0.1 * _clouds(random, labels.shape, 1.5))
    light = ndimage.gaussian_filter(dye, 1.2) + 0.1 * ndimage.gaussian_filter(dye, 8) + 100
    light *= 1 - np.square(np.indices(labels.shape) / len(labels) - 0.5).sum(axis=0) / 2
    return 2 * random.poisson(light / 2) + random.normal(200, 8, labels.shape)


def _dabs(labels, ids):
    """A cross of background, and a dab in the core of each object that `ids` gives a class."""
    seeds = np.zeros(labels.shape, np.uint8)
    seeds[60:63] = seeds[:, 150:153] = 1
    seeds[ndimage.binary_dilation(labels > 0, iterations=3)] = 0
    for number, label in ids.items():
        depth = ndimage.distance_transform_edt(np.pad(labels == number, 1))[1:-1, 1:-1]
        seeds[depth > 0.55 * depth.max()] = label
    return seeds


def _well(random, share, ratio, *, dna):
    labels = _cells(random, 256, 9, 0.2)
    count = labels.max()
    positive = random.permutation(count) < round(share * count)
    stains = [1000 * random.lognormal(0, 0.25, count) * random.uniform(0.7, 1.4)] * dna
    stains.append(np.where(positive, 1500, 1500 / ratio) * random.lognormal(0, 0.08, count))
    return np.dstack([_imaged(random, labels, levels) for levels in stains]), labels, positive


def _doses():
    rows = []
    for dna, ratio in ((True, 10), (True, 2), (False, 5), (False, 2)):
        errors, scores = defaultdict(list), []
        for seed, painted in enumerate((0.15, 0.3, 0.5, 0.7, 0.85), _FIRST_SEED):
            random = np.random.default_rng(seed)
            image, labels, positive = _well(random, painted, ratio, dna=dna)
            whole = np.bincount(labels.ravel())[1:] > 150
            ids = {
                n + 1: 2 + k for k in (0, 1) for n in np.flatnonzero(whole & (positive == k))[:4]
            }
            classifier = egsis.fit([image], [_dabs(labels, ids)])
            for share in _SHARES:
                image, labels, positive = _well(random, share, ratio, dna=dna)
                found = find_objects(*_prediction(classifier, image))
                errors[share].append(abs(np.mean(found.classes[1:] == 2) - positive.mean()))
                scores.append(egsis.score_objects(found.labels[0], labels).f1)
        name = f"{'A marker beside DNA' if dna else 'One stain'}, {ratio} times as bright"
        means = (f"{100 * np.mean(errors[share]):.1f}" for share in _SHARES)
        rows.append([name, *means, f"{np.mean(scores):.3f}"])
    header = ["Positive cells have", *(f"{share:.0%}" for share in _SHARES), "F1"]
    print_table("The error in the share of positive cells, in points", header, rows)


def empty_wells(name, image, truth):
    """An image's own level and noise, with faults of light in units of the plate's contrast."""
    (first, seeds, _), random = plate(name), np.random.default_rng(_FIRST_SEED)
    contrast = np.median(first[seeds == 2]) - np.median(first[seeds == 1])
    smooth, (y, x) = ndimage.gaussian_filter(1.0 * image, 2), np.indices(image.shape)
    flat = random.normal(np.median(image[truth == 1]), (image - smooth)[truth == 1].std(), y.shape)
    faults = {
        "Haze of 2%": 0.02 * (2 + _clouds(random, y.shape, 10)),
        "Haze of 10%": 0.1 * (2 + _clouds(random, y.shape, 12)),
        "A vignette of 50%": 0.5 - np.hypot(y / len(y) - 0.5, x / x.shape[1] - 0.5) ** 2,
        "Banding of 10%": 0.1 * random.normal(2, 1, (len(y), 1)),
    }
    return {kind: flat + contrast * fault for kind, fault in faults.items()}


def _without_objects(image, truth):
    """The objects are painted over with the background around them."""
    hidden, random = ndimage.binary_dilation(truth == 2, iterations=4), np.random.default_rng(0)
    sums = [
        ndimage.gaussian_filter(1.0 * one * ~hidden, 20) for one in (image, np.ones(truth.shape))
    ]
    noise = (image - ndimage.gaussian_filter(1.0 * image, 2))[~hidden].clip(-3, 3).std()
    smooth = random.normal(sums[0] / sums[1].clip(1e-9), noise)
    return {
        "Its background, smoothed": smooth,
        "Its objects erased": np.where(hidden, smooth, image),
    }


def _empty():
    counts, names = defaultdict(lambda: defaultdict(list)), ("crowded", "dim", "uneven")
    for name in names:
        image, seeds, others = plate(name)
        classifier = egsis.fit([image], [seeds])
        for other in others:
            for kind, empty in (empty_wells(name, *other) | _without_objects(*other)).items():
                counts[kind][name].append(classifier.predict_objects(empty).max())
    rows = [
        [kind, *(f"{np.median(own[name]):.0f}; {max(own[name])}" for name in names)]
        for kind, own in counts.items()
    ]
    print_table("Objects per empty well: median; most", ["", *(f"`{n}`" for n in names)], rows)


def _mixed(random, ratio):
    radius = random.uniform(4, 6)
    side = int(max(320, 9 * radius * ratio))
    large, small = _cells(random, side, radius * ratio, 0.2), _cells(random, side, radius, 0.07)
    small[np.isin(small, small[large > 0])] = 0
    labels = np.where(small, small + large.max(), large)
    return _imaged(random, labels, random.uniform(700, 1300, labels.max())), labels


def _on_both_sizes(image, labels):
    """The F1 from dabs on the three largest objects, and on three of the smaller half."""
    ids, areas = np.unique(labels[labels > 0], return_counts=True)
    ids = ids[np.argsort(-areas)]
    chosen = [*ids[:3], *ids[np.multiply(len(ids), (0.55, 0.7, 0.85)).astype(int)]]
    found = egsis.segment_objects(image, _dabs(labels, dict.fromkeys(chosen, 2)))
    return egsis.score_objects(found, labels).f1


def _sizes():
    random = np.random.default_rng(_FIRST_SEED)
    sets = {f"{r}-fold": [_mixed(random, r) for _ in range(6)] for r in (3, 5, 10)}
    sets["`kinds/pebbles`"] = [(field.image, field.truth) for field in fields("kinds/pebbles")]
    means = [f"{np.mean([_on_both_sizes(*case) for case in own]):.3f}" for own in sets.values()]
    print_table("F1 on objects of mixed sizes", list(sets), [means])


def _odd():
    sets = {name: fields(name) for name in _KINDS}
    sets = {
        name: (own[0].image, own[0].seeds, [f.image for f in own[1:]]) for name, own in sets.items()
    }
    sets |= {n: (*plate(n)[:2], [image for image, _ in plate(n)[2]]) for n in PLATES}
    nuclei, named, tried = {"crowded", "dim", "uneven"}, Counter(), Counter()
    for name, (first, seeds, own) in sets.items():
        classifier = egsis.fit([first], [seeds])
        others = [grey(sets[n][0]) for n in sets if n != name and not {n, name} <= nuclei]
        others = [np.dstack([one] * 3) if first.ndim == 3 else one for one in others]
        inverted = [image.max() - image for image in own]
        for kind, images in (("Its own", own), ("Inverted", inverted), ("Another kind", others)):
            named[kind] += sum(bool(_prediction(classifier, one)[0].warning) for one in images)
            tried[kind] += len(images)
    print_table(
        "Images that are named", list(tried), [[f"{named[k]} of {tried[k]}" for k in tried]]
    )


def _uncertainty():
    sets = defaultdict(list)
    for name in _COUNTED:
        for first in [field for field in fields(name) if field.seeds is not None][:3]:
            classifier, pairs = egsis.fit([first.image], [first.seeds]), []
            for field in fields(name):
                found = find_objects(*_prediction(classifier, field.image))
                error = 1 - egsis.score_objects(found.labels[0], field.truth).f1
                pairs.append((uncertainty([found.doubt]), error))
            sets["Objects, against 1 − F1"].append(pairs)
    for name in PLATES:
        classifier, pairs = egsis.fit(*([one] for one in plate(name)[:2])), []
        for image, truth in plate(name)[2]:
            prediction, whole = _prediction(classifier, image)
            tile = prediction.tile(whole)
            error = 1 - egsis.score(tile.classes[0] + 1, truth, truth_background=1).iou
            pairs.append((uncertainty([tile.doubt()]), error))
        sets["Classes, against 1 − IoU"].append(pairs)
    rows = []
    for kind, own in sets.items():
        varied = [pairs for pairs in own if len(pairs) > 2 and np.ptp(pairs, axis=0).all()]
        within = np.mean([spearmanr(pairs).statistic for pairs in varied])
        pooled = np.concatenate(own)
        rows.append([kind, len(pooled), f"{spearmanr(pooled).statistic:.2f}", f"{within:.2f}"])
    print_table(
        "Rank correlation of the uncertainty", ["", "Images", "Over all", "In one set"], rows
    )
