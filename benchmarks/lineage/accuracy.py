"""TRA and the F1 of divisions beside LapTrack's, both by the py-ctcmetrics package."""

import contextlib
import io
import os
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from ctc_metrics import evaluate_sequence
from laptrack import LapTrack
from skimage.measure import regionprops_table

import napari_egsis as egsis
from benchmarks.common import print_table
from benchmarks.lineage.families import CULTURES, family, segmented

SEEDS = (101, 102, 103)
"""The linker was designed on seed 0."""
FAULTS = 0.02


def laptrack_table(objects, spacing):
    """LapTrack on centroids. It links, closes gaps and splits within three median radii."""
    tables = []
    for time in range(objects.shape[0]):
        own = regionprops_table(
            np.asarray(objects[time]), None, ("label", "centroid", "area"), spacing=spacing
        )
        tables.append(pd.DataFrame(own).assign(frame=time))
    table, ndim = pd.concat(tables, ignore_index=True), len(spacing)
    radius = (table["area"].median() / (np.pi if ndim == 2 else 4 * np.pi / 3)) ** (1 / ndim)
    reach = float(3 * radius) ** 2
    tracker = LapTrack(cutoff=reach, gap_closing_cutoff=reach, splitting_cutoff=reach)
    return tracker.predict_dataframe(table, [f"centroid-{n}" for n in range(ndim)])[:2]


def laptrack(objects, spacing):
    table, splits = laptrack_table(objects, spacing)
    labels = np.zeros(objects.shape, np.uint32)
    for time, own in table.groupby("frame"):
        lookup = np.zeros(int(objects[time].max()) + 1, np.uint32)
        lookup[own["label"]] = own["track_id"] + 1
        labels[time] = lookup[objects[time]]
    pairs = splits[["child_track_id", "parent_track_id"]].to_numpy() + 1 if len(splits) else []
    return as_lineage(labels, dict(map(tuple, pairs)))


def as_lineage(labels, mothers):
    ids = np.unique(labels[labels > 0])
    return egsis.Lineage(
        labels, pd.DataFrame({"id": ids, "parent": [mothers.get(n, 0) for n in ids]})
    )


def scores(lineage, truth):
    """The cost of the errors and of having no result, and the divisions in their exact frames."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        found, true = Path(folder, "01_RES"), Path(folder, "TRA")
        lineage.export(found)
        truth.export(Path(folder, "truth.ctc"))
        Path(folder, "truth.ctc").rename(true)
        (true / "res_track.txt").rename(true / "man_track.txt")
        for mask in true.glob("mask*.tif"):
            mask.rename(true / mask.name.replace("mask", "man_track"))
        own = evaluate_sequence(str(found), folder, ["TRA", "BC"], threads=1)
    names = {"cost": "AOGM", "blank": "AOGM_0"} | {n: f"{n}_div(0)" for n in ("tp", "fp", "fn")}
    return Counter({name: own[key] for name, key in names.items()})


def _cell(tally):
    wrong, tra = tally["fp"] + tally["fn"], 1 - tally["cost"] / tally["blank"]
    if not tally["tp"] + tally["fn"]:
        return f"{tra:.3f}; {tally['fp']} false"
    return f"{tra:.3f}; {2 * tally['tp'] / (2 * tally['tp'] + wrong):.2f}"


def _both(objects, images, truth, spacing):
    ours = egsis.link_lineage(objects, images, spacing=spacing)
    return [scores(ours, truth), scores(laptrack(objects, spacing), truth)]


def lineage():
    rows, totals = [], [Counter() for _ in range(4)]
    for name, culture in CULTURES.items():
        tallies = [Counter() for _ in totals]
        for seed in SEEDS:
            images, labels, mothers = family(culture, seed)
            truth, found = as_lineage(labels, mothers), []
            for faults in (0, FAULTS):
                found += _both(segmented(labels, seed, faults), images, truth, culture.spacing)
            for own, tally, total in zip(found, tallies, totals, strict=True):
                tally.update(own)
                total.update(own)
        rows.append([name, tallies[0]["tp"] + tallies[0]["fn"], *map(_cell, tallies)])
    rows.append(["All", totals[0]["tp"] + totals[0]["fn"], *map(_cell, totals)])
    header = ["Culture", "Divisions", "True masks", "LapTrack", "Faulty masks", "LapTrack"]
    print_table("Lineage: TRA; F1 of divisions", header, rows)


def lineage_real():
    """The time-lapses in the folder EGSIS_FILMS, whose figures may not be free to publish.

    Each has frames.tif, markers.tif, lineage.txt, seeds.tif for frame 0, and perhaps masks.tif.
    """
    rows = []
    for folder in sorted(Path(os.environ["EGSIS_FILMS"]).iterdir()):
        images, markers, seeds = (
            tifffile.imread(folder / f"{n}.tif") for n in ("frames", "markers", "seeds")
        )
        truth = as_lineage(markers, dict(np.loadtxt(folder / "lineage.txt", int)[:, [0, 3]]))
        models, routes = {"five dabs": egsis.fit([images[0]], [seeds])}, {}
        if (folder / "masks.tif").exists():
            masks = routes["given masks"] = tifffile.imread(folder / "masks.tif")
            three = np.linspace(0, len(masks) - 1, 3).astype(int)
            models["a network from three frames"] = egsis.train([*images[three]], [*masks[three]])
        routes |= {n: np.array(list(map(x.predict_objects, images))) for n, x in models.items()}
        for route, objects in routes.items():
            rows.append([folder.name, route, *map(_cell, _both(objects, images, truth, (1, 1)))])
    print_table("Lineage: TRA; F1 of divisions", ["Sequence", "Objects", "Ours", "LapTrack"], rows)
