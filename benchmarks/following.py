"""How the time to follow outlined cells grows with their number, and how divisions are found."""

import time
from collections import Counter

import numpy as np
from scipy import ndimage

import napari_egsis as egsis
from benchmarks.common import print_table
from benchmarks.lineage.families import CULTURES, family
from napari_egsis.engine.tracking.arrays import follow
from napari_egsis.engine.tracking.following import Marked
from napari_egsis.engine.tracking.numbering import MOTHER, numbered

COUNTS = (125, 500, 2000)
SEEDS = (101, 103)
"""The method was designed on even seeds below 100."""


def field(count, frames=4, speed=3.0):
    """The images of `count` wandering discs at a fixed density, and a dab in each on the first."""
    rng, across = np.random.default_rng(0), int(np.ceil(np.sqrt(count)))
    places = 32.0 * (np.column_stack(np.divmod(np.arange(count), across)) + 1)
    places += rng.uniform(-4, 4, places.shape)
    images = np.zeros((frames, 32 * across + 32, 32 * across + 32), np.float32)
    seeds = np.zeros(images.shape[1:], np.uint8)
    seeds[16::64] = 1
    for frame, image in enumerate(images):
        away = np.ones(image.shape, bool)
        away[*np.rint(places).astype(int).T] = False
        distance = ndimage.distance_transform_edt(away)
        image[:] = ndimage.gaussian_filter(1.0 * (distance < 8), 0.8)
        image += rng.normal(0, 0.05, image.shape)
        if not frame:
            seeds[distance < 4] = 2
        places += rng.normal(0, speed / 2, places.shape)
    return images, seeds


def scaling():
    rows, first = [], None
    for count in (9, *COUNTS):  # The smallest field only compiles the kernels.
        images, seeds = field(count)
        start = time.process_time()
        objects = egsis.track(images, {0: seeds})
        each = (time.process_time() - start) / (count * len(images))
        if count in COUNTS:
            first = first or each
            rows.append([count, len(np.unique(objects[-1])) - 1, f"{each / first:.2f}"])
    header = ["Cells", "Followed to the end", "Time per cell and frame, relative"]
    print_table("Following outlined cells", header, rows)


def dabbed(truth):
    """Every other cell of a frame that is clear of its edge, and seeds with a dab in each."""
    cut = np.append(truth[..., [0, -1], :], truth[..., [0, -1]])
    seeds, cells = np.zeros(truth.shape, np.uint16), np.setdiff1d(truth, cut)[::2].tolist()
    seeds[..., ::48, :] = 1
    seeds[ndimage.binary_dilation(truth > 0, iterations=4)] = 0
    for cell in cells:
        depth = ndimage.distance_transform_edt(truth == cell)
        seeds[depth > 0.6 * depth.max()] = cell + 1
    return cells, seeds


def divisions_in(images, marks, spacing):
    """Each found division: its first frame, and the pixels of the mother and of each daughter."""
    marked = {(time,): Marked(seeds) for time, seeds in marks.items()}
    last = {one.place: one for one in follow(images, marked, egsis.Settings(), None, spacing)}
    frames = [(last[place].objects, last[place].divisions) for place in sorted(last)]
    mothers, tracks = np.divmod(numbered(frames, images.shape[1:]).astype(np.int64), MOTHER)
    for mother in np.unique(mothers[mothers > 0]):
        born = np.nonzero(mothers == mother)[0].min()
        daughters = np.unique(tracks[born][mothers[born] == mother])
        ended = np.nonzero(tracks == mother)[0].max()
        yield born, (ended, tracks[ended] == mother), [tracks[born] == n for n in daughters]


def _cell_under(truth, mask):
    return np.bincount(truth[mask & (truth > 0)], minlength=1).argmax()


def judge(culture, seed, backwards):
    """A division is right in its exact frame, with the true mother and her own daughters.

    The wanted ones are those of the marked cells and their offspring or, going back, ancestors.
    """
    images, truth, mothers = family(culture, seed, 24)
    start = len(truth) - 1 if backwards else 0
    cells, seeds = dabbed(truth[start])
    kin = set(cells)
    for daughter, mother in sorted(mothers.items(), reverse=backwards):
        if (daughter if backwards else mother) in kin:
            kin |= {daughter, mother}
    wanted, right, found = {mothers[n] for n in kin if n in mothers}, set(), 0
    for born, (ended, mother), daughters in divisions_in(images, {start: seeds}, culture.spacing):
        cell, found = _cell_under(truth[ended], mother), found + 1
        own = {_cell_under(truth[born], one) for one in daughters}
        true = len(own) == len(daughters) and all(mothers.get(n) == cell for n in own)
        if true and cell in truth[born - 1]:
            right.add(cell)
    return Counter(wanted=len(wanted), right=len(right & wanted), false=found - len(right))


def _score(tally):
    wanted, right, false = (tally[name] for name in ("wanted", "right", "false"))
    score = f"{2 * right / (wanted + right + false):.2f}" if wanted else "-"
    return f"{score} ({right} of {wanted}, {false} wrong)"


def divisions(seeds=SEEDS):
    rows, totals = [], (Counter(), Counter())
    for name, culture in CULTURES.items():
        tallies = [
            sum((judge(culture, seed, backwards) for seed in seeds), Counter())
            for backwards in (False, True)
        ]
        for total, tally in zip(totals, tallies, strict=True):
            total.update(tally)
        rows.append([name, *map(_score, tallies)])
    header = ["Culture", "Marked on the first frame", "Marked on the last frame"]
    print_table("Divisions of outlined cells: F1", header, [*rows, ["All", *map(_score, totals)]])


def following():
    scaling()
    divisions()
