"""How many cells keep their id through 50 frames, beside lent seeds and a plain overlap linker."""

import time
from collections import Counter

import numpy as np

import napari_egsis as egsis
from benchmarks.common import print_table
from benchmarks.films import KINDS, film, strokes

SEEDS = (101, 103, 105)
"""The methods were designed on even seeds below 100, and without the real nuclei."""


def whole(truth):
    """(frame, id): whether the cell is there, and clear of the frame's edge."""
    there = np.array([np.bincount(one.ravel(), minlength=truth.max() + 1) > 0 for one in truth])
    for row, one in zip(there, truth, strict=True):
        row[np.concatenate([one[0], one[-1], one[:, 0], one[:, -1], [0]])] = False
    return there


def judge(objects, truth, cells):
    """A cell keeps its id if no other cell ever has it, and it has no other id nor three gaps.

    An object is on the cell that holds most of it, and has it if their IoU is above a third.
    """
    size = int(truth.max()) + 1
    ids, objects = np.unique(np.append(0, objects), return_inverse=True)
    objects = objects[1:].reshape(truth.shape)
    common = np.array(
        [
            np.bincount((t.astype(int) * len(ids) + o).ravel(), minlength=size * len(ids))
            for t, o in zip(truth, objects, strict=True)
        ]
    ).reshape(-1, size, len(ids))
    areas, found = common.sum(axis=2), common.sum(axis=1)
    iou = common / np.maximum(areas[:, :, None] + found[:, None] - common, 1)
    iou[:, :, 0] = 0
    holder = np.where(found > 0, common.argmax(axis=1), 0)
    counts, inside, tally = np.arange(len(truth)), whole(truth), Counter()
    for cell in cells:
        times = counts[inside[:, cell]]
        best = np.where(iou[times, cell].max(axis=1) > 1 / 3, iou[times, cell].argmax(axis=1), 0)
        own = best[best > 0][0] if best.any() else 0
        strayed = ~np.isin(holder[:, own], [0, cell]) & bool(own)
        kept = own and set(best) <= {0, own} and np.sum(best == 0) < 3 and not strayed.any()
        last = counts[areas[:, cell] > 0].max()
        tally.update(cells=1, kept=int(bool(kept)), iou=iou[times, cell, own].mean())
        tally.update(ended=int(last < counts[-1]), jumped=int(strayed[last + 1 :].any()))
    return tally


def overlap_linker(objects):
    """Each object takes the id of the last frame's that it overlaps most, if that is free."""
    linked, count = np.zeros(objects.shape, np.uint32), 0
    for now, before, own in zip(linked, [linked[-1], *linked[:-1]], objects, strict=True):
        both = (own > 0) & (before > 0)
        lookup = np.zeros(own.max() + 1, np.uint32)
        for (number, old), _ in Counter(zip(own[both], before[both], strict=True)).most_common():
            if not lookup[number] and old not in lookup:
                lookup[number] = old
        new = np.flatnonzero(lookup == 0)[1:]
        lookup[new], count = count + 1 + np.arange(len(new)), count + len(new)
        now[:] = lookup[own]
    return linked


def marked_cells(truth):
    """Those that vanish, and every other one of the rest. The others are unmarked look-alikes."""
    first = np.flatnonzero(whole(truth)[0])
    return [cell for cell in first if cell % 2 or cell not in truth[-1]]


def outlined(images, truth):
    cells = marked_cells(truth)
    seeds = strokes(truth[0], cells)
    return cells, {
        "Lent seeds": lambda: np.array([egsis.segment(one, seeds) for one in images]) - 1,
        "Followed": lambda: egsis.track(images, {0: seeds}),
        "Followed, one class": lambda: egsis.track(images, {0: np.minimum(seeds, 2)}),
    }


def detections(images, truth):
    seeds = strokes(truth[0], np.flatnonzero(whole(truth)[0])[:5], one_id=True)
    classifier = egsis.fit([images[0]], [seeds])
    return np.array([classifier.predict_objects(one) for one in images])


def found(images, truth):
    objects = detections(images, truth)
    return np.flatnonzero(whole(truth).sum(axis=0) >= 5), {
        "Overlap linker": lambda: overlap_linker(objects),
        "Linked": lambda: egsis.link_objects(objects),
    }


def _cell(tally):
    kept, iou = tally["kept"] / tally["cells"], tally["iou"] / tally["cells"]
    return f"{kept:.1%}, {tally['jumped']} of {tally['ended']}, {iou:.2f}"


def tracking(seeds=SEEDS):
    for title, route in (("Outlined objects", outlined), ("Found objects", found)):
        rows, totals = [], {}
        for name, kind in KINDS.items():
            tallies = {}
            for seed in seeds:
                images, truth = film(kind, seed)
                cells, methods = route(images, truth)
                for method, run in methods.items():
                    start = time.process_time()
                    objects = run()
                    tally = Counter(seconds=time.process_time() - start)
                    tally.update(judge(objects, truth, cells))
                    for sums in (tallies, totals):
                        sums.setdefault(method, Counter()).update(tally)
            rows.append([name, tallies[method]["cells"], *map(_cell, tallies.values())])
        rows.append(["All", totals[method]["cells"], *map(_cell, totals.values())])
        times = np.array([one["seconds"] for one in totals.values()])
        rows.append(["Time, relative", "", *(f"{one:.2f}" for one in times / times[0])])
        heading = f"{title}: ids kept, jumps after ending, IoU"
        print_table(heading, ["Film", "Cells", *totals], rows)
