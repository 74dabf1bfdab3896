"""A simulated user, who sees the true objects and tells the tools only where it clicks."""

import numpy as np
from scipy import ndimage
from skimage.draw import line
from skimage.metrics import contingency_table

import napari_egsis as egsis
from benchmarks.common import print_table
from benchmarks.objects.fields import fields, textbook_for
from napari_egsis.engine.classifier.classifier import examples_of
from napari_egsis.engine.instances.proofreading.corrections import Proofreader, delete, merge

_CORRECTIONS, _DOUBTS = (0, 5, 10, 20), 5


def _middle(mask):
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    depth = ndimage.distance_transform_edt(np.pad(mask[box], 1))[1:-1, 1:-1]
    y, x = np.unravel_index(depth.argmax(), depth.shape)
    return 0, y + box[0].start, x + box[1].start


def overlaps(found, truth):
    """The pixels that each found object shares with each true one, and which of them match."""
    shared = contingency_table(found, truth).toarray()
    match = 3 * shared > shared.sum(axis=1, keepdims=True) + shared.sum(axis=0)
    match[0] = match[:, 0] = False
    return shared, match


def _errors(found, truth):
    """Each as a key, a tool and the masks to click in: fused, severed, false, missed objects."""
    shared, match = overlaps(found, truth)
    sizes, true_sizes = shared.sum(axis=1), shared.sum(axis=0)
    holds, lies_in = 2 * shared > true_sizes, 2 * shared > sizes[:, None]
    holds[:, 0] = lies_in[0] = False
    wrong = [n for n in np.argsort(-sizes) if n and sizes[n] and not match[n].any()]
    lost = [n for n in np.argsort(-true_sizes) if n and true_sizes[n] and not match[:, n].any()]
    parts = holds & (5 * shared > sizes[:, None])  # Not a sliver on a large object.
    for n in np.flatnonzero(parts[1:].sum(axis=1) > 1) + 1:
        yield ("split", n), [(found == n) & (truth == t) for t in np.flatnonzero(parts[n])]
    for t in np.flatnonzero(lies_in[:, 1:].sum(axis=0) > 1) + 1:
        yield ("merge", t), [(found == n) & (truth == t) for n in np.flatnonzero(lies_in[:, t])]
    for t in lost:
        if holds[0, t] and not any(lies_in[:, t]):
            yield ("add", t), [(truth == t) & (found == 0)]
    for n in wrong:
        yield ("delete", n), [found == n]


def _corrected(reader, objects, tool, masks):
    places, new_id = np.transpose([_middle(mask) for mask in masks]), int(objects.max()) + 1
    if tool == "merge":
        y, x = np.hstack([line(*places[1:, n], *places[1:, n + 1]) for n in range(len(masks) - 1)])
        change = merge(objects, [0 * y, y, x])
    elif tool == "delete":
        change = delete(objects, places)
    else:
        change = getattr(reader, tool)(objects, places, new_id)
    objects = objects.copy()
    objects[change.window.slices] = change.labels
    return objects


def _session(field, found):
    """The score after each correction, which did harm, and which doubts were errors."""
    objects = found[None].astype(np.uint32)
    reader = Proofreader.of(
        examples_of([field.image], [field.seeds], None, None)[0][0].image, objects
    )
    scores, tried, harmful = [egsis.score_objects(found, field.truth)], set(), []
    _, match = overlaps(found, field.truth)
    hits = []
    for doubt in reader.suspected_errors(objects)[:_DOUBTS]:
        true = field.truth[doubt.place[1:]]
        missed = true and not match[:, true].any()
        hits.append(bool(missed or (doubt.label and not match[doubt.label].any())))
    for _ in range(_CORRECTIONS[-1]):
        errors = (error for error in _errors(objects[0], field.truth) if error[0] not in tried)
        key, masks = next(errors, (None, None))
        score = scores[-1]
        if key:
            tried.add(key)
            objects = _corrected(reader, objects, key[0], masks)
            score = egsis.score_objects(objects[0], field.truth)
            harmful.append(score.f1 < scores[-1].f1)
        scores.append(score)
    return scores, harmful, hits


def proofreading():
    """The user never undoes."""
    starts = {
        "`cells`": ("cells", lambda f: egsis.segment_objects(f.image, f.seeds)),
        "`cells`, imported from the textbook's": ("cells", lambda f: textbook_for(f)(f.image)),
        "`tissue`": ("tissue", lambda f: egsis.segment_objects(f.image, f.seeds)),
    }
    rows = []
    for title, (name, start) in starts.items():
        scores, harmful, hits = zip(*(_session(f, start(f)) for f in fields(name)), strict=True)
        f1 = np.mean([[score.f1 for score in own] for own in scores], axis=0)
        errors = np.sum([[score.false + score.missed for score in own] for own in scores], axis=0)
        harmful = np.concatenate(harmful)
        falls = [f"{-step:.4f} at {n}" for n, step in enumerate(np.diff(f1), 1) if step < 0]
        chance = 1 - np.mean([own[0].precision for own in scores])
        rows.append(
            [
                title,
                *(f"{f1[n]:.3f}" for n in _CORRECTIONS),
                ", ".join(falls) or "none",
                f"{1 - errors[10] / errors[0]:.0%} of {errors[0]}",
                f"{harmful.sum():.0f} of {len(harmful)}",
                f"{np.concatenate(hits).mean():.0%} ({chance:.0%})",
            ]
        )
    header = ["", *(f"F1 after {n}" for n in _CORRECTIONS), "Falls", "Errors gone after 10"]
    print_table("Proofreading", [*header, "Harmful", "Suspects that are errors (objects)"], rows)
