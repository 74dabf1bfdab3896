"""The trained network beside the classifier that is fitted to the same examples."""

import time
import warnings
from dataclasses import replace
from functools import partial

import numpy as np
from skimage.segmentation import find_boundaries

import napari_egsis as egsis
from benchmarks.common import in_fresh_process, peak_mebibytes, print_table, seconds
from benchmarks.objects.fields import KINDS, fields, grey
from benchmarks.objects.proofreading import errors_in, middle, overlaps
from benchmarks.sets import DATA
from napari_egsis.engine.training.arrays import labelled_arrays
from napari_egsis.engine.training.rounds import Plan, rounds
from napari_egsis.io.labels import open_image, open_labels

_CLASSES = ("thin/retina", "plates/mitochondria", "plates/membranes")
_ACTIONS, _TRAININGS = 60, 3
_LOOKS_RIGHT = 0.75
"""The simulated user accepts an object whose IoU with the true one is above this."""


def _examples(kind, *, whole=False):
    """The arguments of `train`, and the fields that gave no example."""
    paths = sorted((DATA / "kinds" / kind / "examples").iterdir())
    taught, others = fields(f"kinds/{kind}")[: len(paths)], fields(f"kinds/{kind}")[len(paths) :]
    images = [one.image for one in taught]
    if whole:
        return (images, [one.truth for one in taught], None), others
    return (
        images,
        [open_labels(path).read() for path in paths],
        [one.seeds for one in taught],
    ), others


def _fitted(images, objects, seeds):
    """The classifier without training. Objects are its strokes, and their borders background."""
    strokes = []
    for own, painted in zip(objects, seeds or [own == 0 for own in objects], strict=True):
        inside = np.where(find_boundaries(own, mode="inner"), 1, 2)
        strokes.append(np.where(own, inside, painted).astype(np.uint8))
    return egsis.fit(images, strokes)


def _f1(classifier, others):
    with warnings.catch_warnings(action="ignore"):
        pairs = [(classifier.predict_objects(one.image), one.truth) for one in others]
    return np.mean([egsis.score_objects(*pair).f1 for pair in pairs])


def _print(title, names, columns):
    """`columns` has a (fitted, trained, estimated) score for each name."""
    rows = [
        [name, *(f"{score:.3f}" for score in (*scores, np.mean(scores)))]
        for name, scores in zip(
            ("`fit`", "`train`", "Its estimate"), np.transpose(columns), strict=True
        )
    ]
    print_table(title, ["", *(f"`{name}`" for name in names), "Mean"], rows)


def _object_scores(arguments, others):
    trained = egsis.train(*arguments)
    return _f1(_fitted(*arguments), others), _f1(trained, others), trained.validation.score


def training():
    for title, whole in (("F1 from 30 objects", False), ("F1 from whole images", True)):
        _print(title, KINDS, [_object_scores(*_examples(kind, whole=whole)) for kind in KINDS])


def training_classes():
    columns = []
    for name in _CLASSES:
        images, truths = (sorted((DATA / name / role).iterdir()) for role in ("images", "truth"))
        images, truths = (
            [open_image(p).read() for p in images],
            [open_labels(p).read() for p in truths],
        )
        both = egsis.fit(images[:1], truths[:1]), egsis.train(images[:1], seeds=truths[:1])
        scores = [np.mean(list(map(partial(_iou, one), images[1:], truths[1:]))) for one in both]
        columns.append((*scores, both[1].validation.score))
    _print("IoU from the first image's truth", _CLASSES, columns)


def _iou(classifier, image, truth):
    ours, theirs = (classifier.predict(image) == 2) & (truth > 0), truth == 2
    return (ours & theirs).sum() / (ours | theirs).sum()


def training_nuclei():
    """One network learns from every other image of a set, and is scored on the rest."""
    rows = []
    for name in ("cells", "tissue"):
        taught, others = fields(name)[::2], fields(name)[1::2]
        dabbed = [
            egsis.score_objects(egsis.segment_objects(f.image, f.seeds), f.truth).f1 for f in others
        ]
        if len({one.image.ndim for one in fields(name)}) > 1:
            taught, others = (
                [replace(f, image=grey(f.image)) for f in own] for own in (taught, others)
            )
        trained = egsis.train([one.image for one in taught], [one.truth for one in taught])
        rows.append([f"`{name}`", f"{np.mean(dabbed):.3f}", f"{_f1(trained, others):.3f}"])
    print_table("F1 on nuclei", ["Set", "Dabs on each image", "One trained network"], rows)


def _times(kind):
    """In a fresh process, so that loading PyTorch counts."""
    arguments, others = _examples(kind)
    start, ends = time.perf_counter(), []
    for model in rounds(*labelled_arrays(*arguments, None, None), egsis.Settings(), Plan()):
        ends.append((time.perf_counter() - start, egsis.Classifier(model)))
    peak, final, image = peak_mebibytes(), ends[-1][1], others[0].image
    further = seconds(partial(egsis.train, *_examples(kind, whole=True)[0], start=final))
    peer = egsis.fit([image], [others[0].seeds])
    ours, theirs = (seconds(one.predict_objects, image, repeats=5) for one in (final, peer))
    first = f"{ends[0][0]:.0f} s ({_f1(ends[0][1], others):.2f})"
    return [
        f"`{kind}`",
        first,
        f"{ends[-1][0]:.0f} s",
        f"{further:.0f} s",
        f"{peak:.0f}",
        f"{ours / theirs:.2f}",
    ]


def training_speed():
    header = [
        "Set",
        "First model (F1)",
        "Last model",
        "Further training",
        "MiB",
        "Predicting, relative to `fit`",
    ]
    print_table(
        "Training on 30 objects",
        header,
        [in_fresh_process(_times, kind) for kind in ("bacteria", "hela", "pebbles")],
    )


def _ious(found, truth):
    """Each found object's IoU with the true one that fits it best."""
    shared, _ = overlaps(found, truth)
    unions = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / unions.clip(1))[:, 1:].max(axis=1)


def _accept(cells, truth, random):
    records, right = cells.records, np.flatnonzero(_ious(cells.labels, truth) > _LOOKS_RIGHT)
    cells.accept(
        int(random.choice(np.intersect1d(right, records.id[records.status == "predicted"])))
    )


def _correct(project, cells, truth, tried):
    """Merge or split an error, and undo that if it does not look right. Return the actions."""
    found = cells.labels
    errors = [
        (tool, masks) for (tool, _), masks in errors_in(found, truth) if tool in ("merge", "split")
    ]
    for tool, masks in sorted(errors, key=lambda error: error[0]):
        places = [middle(mask)[1:] for mask in masks]
        if (key := int(truth[places[0]])) not in tried:
            tried.add(key)
            if tool == "merge":
                cells.merge([int(found[place]) for place in places])
            else:
                cells.split(*places[:2])
            if all(_ious(after := cells.labels, truth)[after[at]] > _LOOKS_RIGHT for at in places):
                return 1
            project.undo()
            return 2
    return 0


def training_loop():
    """A simulated user works on the first image of `hela`, and is scored on the others."""
    first, *others = fields("kinds/hela")
    project, random, tried = egsis.open_project(), np.random.default_rng(0), set()
    cells = project.objects(project.add_image(first.image))
    cells.choose(job="find")
    cells.paint(first.seeds)
    rows, each = [[0, f"{_f1(project.classifier(), others):.3f}", ""]], _ACTIONS // _TRAININGS
    for number in range(1, _TRAININGS + 1):
        left = each - 1  # Once there is a network, half of the actions correct its errors.
        while (
            number > 1
            and left > each // 2
            and (cost := _correct(project, cells, first.truth, tried))
        ):
            left -= cost
        for _ in range(left):
            _accept(cells, first.truth, random)
        trained = cells.train()
        rows.append(
            [number * each, f"{_f1(trained, others):.3f}", f"{trained.validation.score:.2f}"]
        )
    print_table("From five dabs on `hela`", ["Actions", "F1", "Its estimate"], rows)
