"""How many wrong links a simulated user removes by following 'Next uncertain link'."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import napari_egsis as egsis
from benchmarks.common import print_table
from benchmarks.lineage.accuracy import FAULTS, SEEDS
from benchmarks.lineage.families import CULTURES, family, segmented

_STEPS, _MOST_LOOKS = 20, 60
_CULTURES = {
    name: CULTURES[name] for name in ("nuclei", "jittering", "touching cells", "unequal sisters")
}
_CULTURES["jittering, half as fast again"] = replace(CULTURES["jittering"], speed=0.9)


def _earlier(present, mothers, number, time):
    """The last (id, frame) before a time that a track or else its mother has."""
    while number:
        for frame in range(time - 1, -1, -1):
            if (number, frame) in present:
                return number, frame
        number = mothers.get(number, 0)
    return None


class _User:
    """Objects are named by a pixel. One is a true cell if it holds most of that cell."""

    def __init__(self, objects, truth, mothers):
        self.objects, labels, cells = objects, objects.labels, {}
        for time, (own, true) in enumerate(zip(labels, truth, strict=True)):
            for cell in np.unique(true[true > 0]):
                under = np.bincount(own[true == cell])
                if under.argmax() and 2 * under.max() > under.sum():
                    pixel = np.argwhere((true == cell) & (own == under.argmax()))[0]
                    cells[under.argmax(), time] = cell, (time, *pixel.tolist())
        pixels = {(cell, pixel[0]): pixel for cell, pixel in cells.values()}
        self.true = {p: pixels.get(_earlier(pixels, mothers, *key)) for key, p in pixels.items()}

    def errors(self):
        """For each cell that is linked to the wrong earlier one, all objects that this concerns."""
        labels, records = self.objects.labels, self.objects.records
        mothers = dict(zip(records["id"], records["predecessor"], strict=True))
        cells, wrong = {(labels[pixel], pixel[0]): pixel for pixel in self.true}, {}
        for (number, time), pixel in cells.items():
            before = _earlier(cells, mothers, number, time)
            if cells.get(before) != (true := self.true[pixel]):
                wrong[pixel] = {(number, time), before, true and (labels[true], true[0])}
        return wrong

    def look_at(self, link):
        """Correct one wrong link of the objects that are shown, and say whether there was one."""
        labels = self.objects.labels
        shown = {(labels[point], point[0]) for point in (link.point, *link.others)}
        for pixel, concerned in self.errors().items():
            if concerned & shown:
                sisters = [one for one, true in self.true.items() if true == self.true[pixel]]
                if not self.true[pixel]:
                    self.objects.disconnect(pixel)
                elif len(sisters) == 2 and labels[sisters[0]] == labels[sisters[1]]:
                    self.objects.disconnect(max(sisters))
                elif len(sisters) == 2:
                    self.objects.mark_division(self.true[pixel], *sisters)
                else:
                    self.objects.connect(self.true[pixel], pixel)
                return True
        return False


def _corrected(culture, seed):
    """The errors at first, after some looks and after as many corrections, and all looks."""
    images, truth, mothers = family(culture, seed)
    project = egsis.open_project()
    objects = project.objects(project.add_image(images, axes="TYX"))
    with tempfile.TemporaryDirectory() as folder:
        lineage = egsis.link_lineage(segmented(truth, seed, FAULTS), images)
        lineage.export(path := Path(folder, "tracks.tif"))
        objects.import_labels(path)
    user, seen, edits = _User(objects, truth, mothers), set(), 0
    counts, links = [len(user.errors())], objects.uncertain_links()
    while edits < _STEPS and len(seen) < _MOST_LOOKS:
        link = next(
            (one for one in links.itertuples() if (one.point, one.others) not in seen), None
        )
        if link is None:
            break
        seen.add((link.point, link.others))
        if user.look_at(link):
            edits, links = edits + 1, objects.uncertain_links()
        if len(seen) == _STEPS:
            counts.append(len(user.errors()))
    left = len(user.errors())
    return [counts[0], counts[1] if counts[1:] else left, left, len(seen)]


def lineage_corrections(seeds=SEEDS):
    rows = {
        name: np.mean([_corrected(own, n) for n in seeds], 0) for name, own in _CULTURES.items()
    }
    header = [
        "Culture",
        "Wrong links",
        f"After {_STEPS} looks",
        f"After {_STEPS} corrections",
        "Looks",
    ]
    rows["All"] = np.mean(list(rows.values()), axis=0)
    print_table("Correcting links", header, [[n, *own.round(1)] for n, own in rows.items()])
