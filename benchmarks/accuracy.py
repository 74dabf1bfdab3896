"""IoU beside the peers, the worth of each stage, DINOv2, and clicks."""

from dataclasses import replace

import numpy as np

import napari_egsis as egsis
from benchmarks import peers
from benchmarks.common import over_sets, print_table
from benchmarks.sets import SETS
from napari_egsis.engine.image.layout import layout_for
from napari_egsis.engine.prepared import Prepared
from napari_egsis.engine.tuning import tuning_for
from napari_egsis.scoring.clicks import GOALS, MAX_CLICKS

_THESIS = "Thesis preset"
_PEERS = {
    "Nearest seed": peers.nearest_seed,
    "GrabCut": peers.grabcut,
    "Random walker": peers.random_walker,
    "Random forest": peers.random_forest,
}
_ABLATIONS = {
    "The default": ({}, {}),
    "200 superpixels": ({"superpixels": 200}, {}),
    "No edges between look-alikes": ({"neighbors": 0}, {}),
    "Competition λ = 1": ({"competition": 1}, {}),
    "No model of looks": ({}, {"looks": 0, "looks_edges": 0, "looks_inflow": 0}),
    "No second round": ({}, {"rounds": 1}),
    "No shortest paths": ({}, {"path": 0}),
    "No births on the frame": ({}, {"frame_inflow": 0}),
    "No cut of the graph": ({}, {"smoothing": 0}),
    "Parts without seeds stay": ({}, {"prune": False}),
    "No use of a trimap's band": ({}, {"band": 0, "band_shift": 0}),
    "No pixel refinement": ({"refine": False}, {}),
}


def _applies(method, name):
    if name == "rect":
        return method in ("EGSIS", "Nearest seed", "GrabCut")
    return (name, method) != ("cardiac", "GrabCut")


def _scores(sample, method):
    inputs, recipe = sample.inputs, sample.recipe
    if method == _THESIS:
        recipe = replace(recipe, settings=egsis.Settings.thesis())
    labels = _PEERS[method](inputs, recipe.spacing) if method in _PEERS else recipe.apply(inputs)
    found = egsis.score(labels, sample.truth, seeds=inputs.seeds)
    return found.iou, found.band_error


def accuracy():
    methods = ["EGSIS", _THESIS, *_PEERS]
    found = over_sets(_scores, [(n, m) for n in SETS for m in methods if _applies(m, n)])
    rows = []
    for name in SETS:
        ours = np.array(found[name, "EGSIS"])[:, 0]
        halves = f"{ours[0::2].mean():.3f}, {ours[1::2].mean():.3f}"
        means = [
            f"{np.mean(found[name, m], axis=0)[0]:.3f}" if _applies(m, name) else ""
            for m in methods
        ]
        rows.append([name, means[0], halves, *means[1:]])
    errors = [f"{np.mean(found['lasso', method], axis=0)[1]:.2%}" for method in methods]
    rows.append(["lasso, band error", errors[0], "", *errors[1:]])
    print_table("Mean IoU", ["Set", "EGSIS", "Fitted, check half", *methods[1:]], rows)


def _ablated(sample, title):
    (settings, constants), inputs = _ABLATIONS[title], sample.inputs
    recipe = sample.with_settings(**settings).recipe
    layout = layout_for(inputs.image, inputs.seeds, None, inputs.channel_axis, recipe.spacing)
    tuning = replace(tuning_for(recipe.settings), **constants)
    prepared = Prepared(inputs.image, layout, recipe.settings, tuning=tuning)
    return sample.iou(prepared.solve(inputs.seeds).labels)


def ablation():
    names = ["lasso", "lopsided", "sparse", "dense", "objects", "cardiac", "nuclei"]
    found = over_sets(_ablated, [(name, title) for name in names for title in _ABLATIONS])
    default, *others = _ABLATIONS
    rows = [
        [title, *(f"{np.mean(found[n, title]) - np.mean(found[n, default]):+.3f}" for n in names)]
        for title in others
    ]
    print_table("Change in mean IoU", ["", *names], rows)


def _with_features(sample, features):
    return sample.iou(sample.with_settings(features=features).recipe.apply(sample.inputs))


def deep():
    names = ["lasso", "sparse", "dense", "objects", "rect"]
    found = over_sets(_with_features, [(n, f) for n in names for f in ("color", "dinov2")])
    rows = []
    for name in names:
        color, dinov2 = (np.array(found[name, features]) for features in ("color", "dinov2"))
        halves = f"{dinov2[0::2].mean():.3f}, {dinov2[1::2].mean():.3f}"
        rows.append([name, f"{color.mean():.3f}", f"{dinov2.mean():.3f}", halves])
    print_table("Mean IoU by features", ["Set", "color", "dinov2", "Fitted, check half"], rows)


def _clicks(sample, method):
    def grabcut(seeds):
        return peers.grabcut(sample.with_seeds(seeds).inputs)

    segment = grabcut if method == "GrabCut" else sample.recipe.segmenter(sample.inputs).segment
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
