"""IoU beside the peers, the worth of each stage, DINOv2, and clicks."""

from dataclasses import replace

import numpy as np

import napari_egsis as egsis
from benchmarks import peers
from benchmarks.common import over_sets, print_table
from benchmarks.sets import SETS, Variants
from napari_egsis.engine.image.masks import bounds
from napari_egsis.engine.seeded.constants import Constants
from napari_egsis.scoring.clicks import GOALS, MAX_CLICKS

_THESIS = "Thesis preset"
_PEERS = {
    "Nearest seed": peers.nearest_seed,
    "GrabCut": peers.grabcut,
    "Random walker": peers.random_walker,
    "Random forest": peers.random_forest,
}
_ONLY = {
    **dict.fromkeys(("rect", "narrow", "narrow photos", "uneven", "hull"), ("GrabCut",)),
    **dict.fromkeys(("cells", "tissue"), (_THESIS, "Random forest")),
    "photos": (_THESIS, "GrabCut"),
    "cardiac": (_THESIS, "Random walker", "Random forest"),
    "organelles": (_THESIS,),
}
"""Where not every peer is run, mostly to save time. On organelles, GrabCut and the walker cannot
be: they work slice by slice, and one slice is marked."""
_ABLATIONS = {
    "The default": ({}, {}),
    "No edges between look-alikes": ({"neighbors": 0}, {}),
    "Competition λ = 1": ({"competition": 1}, {}),
    "No appearance in the score": ({}, {"likelihood": 0}),
    "No births on look-alikes": ({}, {"births": 0}),
    "No births on the frame": ({}, {"border_births": 0}),
    "No shortest paths": ({}, {"nearness": 0}),
    "No cut of the graph": ({}, {"graph_smoothing": 0}),
    "No pixel refinement": ({"refine": False}, {}),
}
_MARGINS = {"tight": 0, "loose": 0.15}
"""Of a box, on each side, as a share of the object's extent."""
_SHORT = 0.25
"""A result stops short if it misses this share of the object's extent at one side."""
_BOXES = [("rect", "as drawn"), *((n, kind) for n in ("objects", "photos") for kind in _MARGINS)]


def _applies(method, name):
    return method in ("EGSIS", "Nearest seed", *_ONLY.get(name, (_THESIS, *_PEERS)))


def _scores(sample, method):
    inputs, recipe = sample.inputs, sample.recipe
    if method == _THESIS:
        recipe = replace(recipe, settings=egsis.Settings.thesis())
    labels = _PEERS[method](inputs, inputs.spacing) if method in _PEERS else recipe.apply(inputs)
    found = egsis.score(labels, sample.truth, seeds=inputs.seeds)
    return found.iou, found.band_error


def _halves(scores):
    return f"{np.mean(scores[0::2]):.3f}, {np.mean(scores[1::2]):.3f}"


def accuracy():
    methods = ["EGSIS", _THESIS, *_PEERS]
    found = over_sets(_scores, [(n, m) for n in SETS for m in methods if _applies(m, n)])
    rows = []
    for name in SETS:
        ours = np.array(found[name, "EGSIS"])[:, 0]
        means = [
            f"{np.mean(found[name, m], axis=0)[0]:.3f}" if _applies(m, name) else ""
            for m in methods
        ]
        rows.append([name, means[0], _halves(ours), *means[1:]])
    errors = [f"{np.mean(found['lasso', method], axis=0)[1]:.2%}" for method in methods]
    rows.append(["lasso, band error", errors[0], "", *errors[1:]])
    blind = np.array(found["lasso", "Nearest seed"])[:, 0]
    lost = [np.sum(np.array(found["lasso", method])[:, 0] < blind) for method in methods]
    rows.append(["lasso, images lost to the baseline", lost[0], "", *lost[1:]])
    print_table("Mean IoU", ["Set", "EGSIS", "Even, odd cases", *methods[1:]], rows)


def _ablated(sample):
    variants = Variants(sample)
    return [
        variants.iou(replace(Constants(), **constants), **settings)
        for settings, constants in _ABLATIONS.values()
    ]


def ablation():
    names = ["sparse", "objects", "photos", "cardiac", "cells"]
    means = np.array([np.mean(s, axis=0) for s in over_sets(_ablated, zip(names)).values()]).T
    rows = [
        [title, *(f"{change:+.3f}" for change in row - means[0])]
        for title, row in zip(_ABLATIONS, means, strict=True)
    ]
    print_table("Change in mean IoU", ["", *names], rows[1:])


def _iou(sample):
    return sample.iou(sample.recipe.apply(sample.inputs))


def size():
    names = [(f"{name}{zoom}",) for name in ("lasso", "photos") for zoom in ("", " ×2", " ×4")]
    means = [f"{np.mean(found):.3f}" for found in over_sets(_iou, names).values()]
    rows = [["lasso", *means[:3]], ["photos", *means[3:]]]
    print_table("Mean IoU of enlarged copies", ["Set", "As stored", "×2", "×4"], rows)


def _with_dinov2(sample):
    return _iou(sample.with_settings(features="dinov2"))


def boxed(sample, kind):
    """With the object's bounding box alone, or None if that leaves nothing outside."""
    if kind not in _MARGINS:
        return sample
    ends = [(places.min(), places.max() + 1) for places in np.nonzero(sample.truth > 1)]
    margins = [round(_MARGINS[kind] * (high - low)) for low, high in ends]
    box = np.zeros(sample.truth.shape, bool)
    box[*(slice(max(a - m, 0), b + m) for (a, b), m in zip(ends, margins, strict=True))] = True
    inputs = replace(sample.inputs, seeds=np.uint8(~box), box=box)
    return None if box.all() else replace(sample, inputs=inputs)


def _box_scores(sample, kind, features):
    """The IoU, and whether the result stops short of a side that the true object comes near."""
    if not (sample := boxed(sample, kind)):
        return None
    sample = sample.with_settings(features=features)
    labels, inside = sample.recipe.apply(sample.inputs), sample.truth == sample.truth.max()
    true, found = bounds(inside), bounds(labels == 2)
    gaps = np.subtract([found.starts, true.stops], [true.starts, found.stops]) / true.shape
    return sample.iou(labels), gaps.max() > _SHORT


def boxes(features="color"):
    rows = []
    for (name, box, _), found in over_sets(_box_scores, [(*b, features) for b in _BOXES]).items():
        ious, short = np.array([scores or (np.nan, 0) for scores in found]).T
        means = f"{np.nanmean(ious):.3f}", f"{np.nanmean(ious[1::2]):.3f}"
        rows.append([f"{name}, {box}", np.isfinite(ious).sum(), *means, int(short.sum())])
    header = ["Box", "Cases", "Mean IoU", "Odd cases", "Stop short"]
    print_table(f"A box alone, with {features} features", header, rows)


def deep():
    names = ["lasso", "sparse", "dense", "objects", "photos"]
    found = over_sets(_with_dinov2, zip(names))
    rows = [[name, f"{np.mean(found[name,]):.3f}", _halves(found[name,])] for name in names]
    print_table("Mean IoU", ["Set", "dinov2", "Even, odd cases"], rows)
    boxes("dinov2")


def _clicks(sample, method):
    def grabcut(seeds):
        return peers.grabcut(sample.with_seeds(seeds).inputs)

    segment = grabcut if method == "GrabCut" else sample.recipe.for_new_seeds(sample.inputs)
    return list(egsis.count_clicks(segment, sample.truth).values())


def clicks():
    rows = []
    for (_, method), counts in over_sets(
        _clicks, [("lasso", "GrabCut"), ("lasso", "EGSIS")]
    ).items():
        cells = [
            f"{np.mean([n or MAX_CLICKS for n in goal]):.2f} ({goal.count(None)})"
            for goal in zip(*counts, strict=True)
        ]
        rows.append([method, *cells])
    header = ["", *(f"IoU {goal:.2f}" for goal in GOALS)]
    print_table("Mean clicks (and cases that 20 clicks did not settle)", header, rows)
