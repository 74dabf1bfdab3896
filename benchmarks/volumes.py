"""Objects followed from a few marked slices, beside the volume's graph in the same run."""

import time
from itertools import product

import numpy as np
from scipy import ndimage

from benchmarks.common import print_table
from benchmarks.sets import load
from benchmarks.solids import SOLIDS, marked
from napari_egsis import Settings
from napari_egsis.engine.image.layout import layout_for
from napari_egsis.engine.progress import silent
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.engine.seeds import read_seeds
from napari_egsis.engine.warmup import warm_up

_ROUNDS = 3
_LOSS = 0.02


def _cases(name, seeds_of=lambda seeds, _truth: seeds):
    return [
        (np.asarray(s.inputs.image), seeds_of(s.inputs.seeds, s.truth), s.truth, s.inputs.spacing)
        for s in load(name)
    ]


def _kept_on(slices):
    def seeds_of(seeds, _truth):
        kept = np.zeros_like(seeds)
        kept[slices(len(seeds))] = seeds[slices(len(seeds))]
        return kept

    return seeds_of


def _simulated(truth, index, *, core):
    """On one slice: a loop around the object, and a line or a `core` in it."""
    seeds, depth = marked(truth, index), ndimage.distance_transform_edt(truth[index] > 1)
    seeds[index][core & (depth > 0.45 * depth.max())] = 2
    return seeds


def _markable(truth):
    areas = (truth > 1).sum(axis=(1, 2))
    return np.flatnonzero(areas > 0.4 * areas.max())


def _elsewhere(_seeds, truth):
    """Marks on a slice two thirds of the way through the object."""
    slices = _markable(truth)
    return _simulated(truth, slices[int(0.7 * (len(slices) - 1))], core=True)


def _from_every_slice(image, _seeds, truth, spacing):
    return [
        (image, _simulated(truth, z, core=z % 2 == 0), truth, spacing) for z in _markable(truth)
    ]


def _iou(labels, truth):
    pairs = ((labels == own, truth == own) for own in np.unique(truth[truth > 1]))
    return np.mean([(found & true).sum() / (found | true).sum() for found, true in pairs])


def _prepared(image, seeds, spacing, settings=None):
    return Prepared(image, layout_for(image, seeds, None, None, spacing), settings or Settings())


def _by_graph(prepared, seeds):
    read = read_seeds(seeds, seeds.shape)
    return prepared.method.decide(read, None, prepared.settings, silent).labels


def _copied(seeds, truth):
    """The true outline of the nearest marked slice, which never looks at the image."""
    slices = np.flatnonzero(seeds.any(axis=(1, 2)))
    return truth[slices[abs(np.arange(len(truth))[:, None] - slices).argmin(axis=1)]]


def _scores(cases):
    """(case, method): followed, by the graph, and copied. Cases in a row may share an image."""
    scores, last = [], None
    for image, seeds, truth, spacing in cases:
        if image is not last:
            prepared, last = _prepared(image, seeds, spacing), image
        results = prepared.solve(seeds).labels, _by_graph(prepared, seeds), _copied(seeds, truth)
        scores.append([_iou(labels, truth) for labels in results])
    return np.array(scores)


def _halves(scores):
    return [f"{part.mean():.3f}" for part in (scores, scores[::2], scores[1::2])]


def _accuracy():
    sets = {
        "organelles": _cases("organelles"),
        "cardiac, middle slice": _cases("cardiac", _kept_on(lambda count: count // 2)),
        "cardiac, every third slice": _cases("cardiac", _kept_on(lambda _: slice(1, None, 3))),
        "cardiac": _cases("cardiac"),
    }
    every = [_scores(_from_every_slice(*case)).mean(axis=0) for case in sets["organelles"]]
    scores = {"organelles, from every slice": np.array(every)}
    rows = []
    for name, own in (scores | {name: _scores(cases) for name, cases in sets.items()}).items():
        found, graph, copied = own.T
        rows.append([name, *_halves(found), f"{graph.mean():.3f}", f"{copied.mean():.3f}"])
    header = ["Set", "segment", "Even cases", "Odd cases", "3D graph", "True outline, copied"]
    print_table("Mean IoU of volumes", header, rows)


def _solids():
    rows = []
    for name, make in SOLIDS.items():
        scores = _scores([make(np.random.default_rng(seed)) for seed in (1, 2)])
        rows.append([name, *(f"{mean:.3f}" for mean in scores.mean(axis=0)[:2])])
    print_table("Mean IoU of generated volumes", ["Kind", "segment", "3D graph"], rows)


def _with_correction(seeds, labels, truth, index):
    """A dab in the middle of the slice's thickest error, or on one pixel if it has none."""
    missed, extra = (truth[index] > labels[index]), (truth[index] < labels[index])
    depth = max(map(ndimage.distance_transform_edt, (missed, extra)), key=np.max)
    y, x = np.indices(depth.shape) - np.reshape(divmod(depth.argmax(), depth.shape[1]), (2, 1, 1))
    seeds, dab = seeds.copy(), np.hypot(y, x) < np.clip(depth.max(), 1, 4)
    seeds[index][dab] = truth[index][dab]
    return seeds


def _corrections():
    """Chance picks among the unmarked slices on which the result or the truth has the object."""
    errors, scores = {"doubt": [], "chance": []}, {"doubt": [], "chance": []}
    random = np.random.default_rng(0)
    for image, given, truth, spacing in _cases("organelles") + _cases("organelles", _elsewhere):
        prepared = _prepared(image, given, spacing)
        for pointer in errors:
            seeds, found = given, prepared.solve(given)
            scores[pointer].append([_iou(found.labels, truth)])
            for turn in range(_ROUNDS):
                either = ((found.labels > 1) | (truth > 1)).sum(axis=(1, 2))
                wrong = (found.labels != truth).sum(axis=(1, 2)) / np.maximum(either, 1)
                slices = np.flatnonzero(either * ~seeds.any(axis=(1, 2)))
                index = (
                    found.slice_uncertainty.argmax()
                    if pointer == "doubt"
                    else random.choice(slices)
                )
                if turn == 0:
                    errors[pointer].append(wrong[index if pointer == "doubt" else slices].mean())
                seeds = _with_correction(seeds, found.labels, truth, index)
                found = prepared.solve(seeds)
                scores[pointer][-1].append(_iou(found.labels, truth))
    rows = []
    for name, ious in scores.items():
        means = (f"{mean:.3f}" for mean in (np.mean(errors[name]), *np.mean(ious, 0)))
        rows.append([name, *means, f"{np.mean(np.diff(ious) < -_LOSS):.1%}"])
    header = ["Slice chosen by", "Its 1 - IoU", *(f"{n} dabs" for n in range(_ROUNDS + 1))]
    header.append(f"Dabs that lose over {_LOSS}")
    print_table("Correcting organelles, from both starts", header, rows)


def _partial_strokes():
    """Correct strokes of some classes, two slices above or below the marked middle slice."""
    kinds = {
        "Objects, no background": [(2, 3, 4), (2,), (3,), (4,)],
        "Background and some objects": [(1, 3), (1, 4), (1, 2, 4)],
        "All objects, a dab of background": [(1, 2, 3, 4)],
    }
    changes = {name: [] for name in kinds}
    for image, strokes, truth, spacing in _cases("cardiac"):
        given = _kept_on(lambda count: count // 2)(strokes, truth)
        prepared = _prepared(image, given, spacing)
        before = prepared.solve(given).labels
        for name, subsets in kinds.items():
            for subset, index in product(subsets, len(truth) // 2 + np.array([-2, 2])):
                seeds = given.copy()
                seeds[index] = strokes[index] * np.isin(strokes[index], subset)
                if len(subset) == 4:
                    seeds[index].flat[np.flatnonzero(seeds[index] == 1)[25:]] = 0
                after = prepared.solve(seeds).labels
                growth = [(after == own).sum() / (before == own).sum() - 1 for own in (2, 3, 4)]
                changes[name].append(
                    [_iou(after, truth) - _iou(before, truth), max(np.abs(growth))]
                )
    rows = []
    for name, pairs in changes.items():
        ious, volumes = np.transpose(pairs)
        figures = (
            f"{ious.mean():+.3f}",
            f"{ious.min():+.3f}",
            f"{volumes.mean():.0%}",
            f"{volumes.max():.0%}",
        )
        rows.append([name, len(pairs), *figures])
    header = ["Strokes", "Trials", "Mean IoU change", "Worst", "Mean volume change", "Largest"]
    print_table("Partial strokes on a second slice of cardiac", header, rows)


def _ends():
    """How often a correction is asked for, at the slices just past an organelle's result."""
    asked = {True: [], False: []}
    for case in _cases("organelles"):
        prepared = _prepared(*case[:2], case[3])
        for _, seeds, truth, _ in _from_every_slice(*case):
            found = prepared.solve(seeds)
            reached = (found.labels > 1).any(axis=(1, 2))
            for index in np.flatnonzero(ndimage.binary_dilation(reached) & ~reached):
                asked[bool((truth[index] > 1).any())].append(found.slice_uncertainty[index] == 1)
    rows = [["Too early" if early else "Other", len(own), sum(own)] for early, own in asked.items()]
    print_table("Ends of organelles, from every slice", ["End", "Count", "Asked about"], rows)


def _times(image, seeds, truth, spacing):
    """(stroke, what): seconds to the first slice, to the whole, and to the graph's whole."""
    prepared, times = _prepared(image, seeds, spacing), []
    for _ in range(2):
        start, shown = time.process_time(), []
        found = prepared.solve(seeds, watch=lambda *_, at=shown: at.append(time.process_time()))
        followed = time.process_time()
        _by_graph(prepared, seeds)
        times.append([shown[0] - start, followed - start, time.process_time() - followed])
        errors = (found.labels != truth).sum(axis=(1, 2)) * ~seeds.any(axis=(1, 2))
        seeds = _with_correction(seeds, found.labels, truth, errors.argmax())
    return times


def _speed():
    cases = _cases("organelles")
    image, seeds, truth, spacing = cases[-1]
    room = [(0, 40), *((0, 1024 - side) for side in image.shape[1:])]
    large = np.pad(image, room, "symmetric"), np.pad(seeds, room), np.pad(truth - 1, room) + 1
    _times(*cases[0])  # Loads the libraries.
    rows = []
    for name, group in (("organelles", cases), ("60 × 1024 × 1024", [(*large, spacing)])):
        medians = np.median([_times(*case) for case in group], axis=0)
        for stroke, (first, whole, graph) in zip(("first", "correction"), medians, strict=True):
            ratios = (f"{one:.2f} (×{one / graph:.2f})" for one in (first, whole))
            rows.append([name, stroke, *ratios, f"{graph:.2f}"])
    header = ["Volume", "Strokes", "First slice", "All slices", "3D graph"]
    print_table("Median seconds of the processor", header, rows)


def volumes():
    warm_up(("refined",))
    for part in (_accuracy, _solids, _corrections, _partial_strokes, _ends, _speed):
        part()


def volumes_deep():
    """The networks outline the marked slice, and the object is followed as without them."""
    rows, cases = [], _cases("organelles")
    for name, settings in (
        ("DINOv2", Settings(features="dinov2")),
        ("SAM", Settings(prior="sam2")),
    ):
        scores = [
            _iou(_prepared(image, seeds, spacing, settings).solve(seeds).labels, truth)
            for image, seeds, truth, spacing in cases
        ]
        rows.append([name, *_halves(np.array(scores))])
    print_table("Mean IoU of organelles", ["With", "All", "Even cases", "Odd cases"], rows)
