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
from benchmarks.objects.proofreading import overlaps
from benchmarks.sets import DATA
from napari_egsis.engine.training.arrays import labelled_arrays
from napari_egsis.engine.training.rounds import Plan, rounds
from napari_egsis.io.labels import open_image, open_labels

_CLASSES = ("thin/retina", "plates/mitochondria", "plates/membranes")
_ACTIONS, _TRAININGS = 60, 2
_LOOKS_RIGHT = 0.75
"""An object looks right to the simulated user if its IoU with the true one is above this."""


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


def _loop(careful):
    """The F1 on the other images at first, and after each training with its estimate."""
    first, *others = fields("kinds/hela")
    project, random = egsis.open_project(), np.random.default_rng(0)
    cells = project.objects(project.add_image(first.image))
    cells.choose(job="find")
    cells.paint(first.seeds)
    row = [f"{_f1(project.classifier(), others):.3f}"]
    for _ in range(_TRAININGS):
        ious, records = _ious(cells.labels, first.truth), cells.records
        ids = records.id[records.status == "predicted"].to_numpy()
        ids = (
            ids[np.argsort(-ious[ids])]
            if careful
            else random.permutation(ids[ious[ids] > _LOOKS_RIGHT])
        )
        cells.accept(ids[: _ACTIONS // _TRAININGS - 1].tolist())
        trained = cells.train()
        row.append(f"{_f1(trained, others):.3f} ({trained.validation.score:.2f})")
    return row


def training_loop():
    """A simulated user accepts objects on the first image of `hela`, with one click for each."""
    rows = [["The best outlines", *_loop(True)], ["Any that look right", *_loop(False)]]
    print_table(
        "F1 on `hela` (estimate)", ["Accepted", "Five dabs", "30 actions", "60 actions"], rows
    )
