"""An outlined cell's track ends at her division, and both daughters are followed."""

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.engine.tracking.arrays import follow
from napari_egsis.engine.tracking.following import Marked
from napari_egsis.engine.tracking.identities import identify
from napari_egsis.engine.tracking.numbering import numbered
from tests.films import agreement, dabs, family, film
from tests.support import disc

IMAGES, TRUTH = family()


def lineage(images, marks, spacing=None):
    """The labels, and each track's first frame, last frame and mother."""
    marked = {(time,): Marked(seeds) for time, seeds in marks.items()}
    last = {one.place: one for one in follow(images, marked, egsis.Settings(), None, spacing)}
    frames = [last[place] for place in sorted(last)]
    tracks = numbered([(one.objects, one.divisions) for one in frames], images.shape[1:])
    classes = np.array([one.labels * (one.labels > 1) for one in frames])
    found = identify(classes, tracks, marks, local=True)
    times = [np.nonzero(found.labels == n)[0] for n in range(1, len(found.classes))]
    rows = zip(times, found.predecessors[1:].tolist(), strict=True)
    return found.labels, [(int(own[0]), int(own[-1]), mother) for own, mother in rows]


def id_of(objects, truth, label):
    return np.bincount(objects[truth == label]).argmax()


def test_the_mother_keeps_her_painted_id_and_the_daughters_get_higher_ones():
    objects = egsis.track(IMAGES, {0: np.where((seeds := dabs(TRUTH[0], 2)) == 2, 7, seeds)})
    ids = [id_of(objects, TRUTH, label) for label in (2, 3, 4)]
    assert (ids[0], sorted(ids[1:])) == (7, [8, 9])
    assert min(agreement(objects, TRUTH, label, n) for label, n in enumerate(ids, 2)) > 0.8
    assert sorted(egsis.link_lineage(objects).tracks["parent"] > 0) == [False, True, True]


@pytest.mark.parametrize("leap", [8, 12, 22])
def test_daughters_are_found_at_any_distance(leap):
    images, truth = family(leap, speed=1)
    assert lineage(images, {0: dabs(truth[0], 2)})[1] == [(0, 3, 0), (4, 9, 1), (4, 9, 1)]


@pytest.mark.parametrize(("start", "speed"), [(4, 3), (5, 2)])
def test_a_cell_that_pinches_in_two_divides(start, speed):
    def daughter(side):
        return lambda t: (32, 64 + side * (start + speed * (t - 2)) * (t > 1))

    images, truth = film(daughter(-1), daughter(1), radius=9)
    objects, rows = lineage(images, {0: np.minimum(dabs(truth[0], 3), 2)})
    assert [mother for *_, mother in rows] == [0, 1, 1]
    for label in (2, 3):
        assert agreement(objects[6:], truth[6:], label, id_of(objects[6:], truth[6:], label)) > 0.85


@pytest.mark.parametrize("direction", [(0, 0.6, 0.8), (1, 0, 0)])
def test_a_cell_divides_in_a_volume(direction):
    images, truth = family(11, 1, np.array(direction), (15, 40, 48), (3, 1, 1), frames=6)
    seeds = np.zeros(truth.shape[1:], np.uint8)
    seeds[7, 17:23, 17:23], seeds[7, 1:3] = 2, 1
    assert lineage(images, {0: seeds}, (3, 1, 1))[1] == [(0, 3, 0), (4, 5, 1), (4, 5, 1)]


def test_the_frames_before_a_marked_daughter_are_her_mothers():
    marks = {8: dabs(TRUTH[8], 3)}
    assert lineage(IMAGES, marks)[1] == [(4, 9, 2), (0, 3, 0)]
    objects = egsis.track(IMAGES, marks)
    assert min(agreement(objects, TRUTH, 3), agreement(objects, TRUTH, 2, 4)) > 0.8


@pytest.mark.parametrize("highest", [2, 4])
def test_two_marked_sisters_share_their_mother(highest):
    objects, rows = lineage(IMAGES, {8: np.minimum(dabs(TRUTH[8], 3, 4), highest)})
    mother = id_of(objects, TRUTH, 2)
    assert sorted(rows) == [(0, 3, 0), (4, 9, mother), (4, 9, mother)]
    assert agreement(objects, TRUTH, 2, mother) > 0.8


@pytest.mark.parametrize(
    ("time", "daughter", "kind"),
    [(2, 2, 2), (4, 3, 2), (4, 4, 2), (4, 3, 5), (5, 4, 5), (9, 3, 2), (9, 3, 5), (9, 4, 5)],
)
def test_a_further_dab_leaves_the_lineage_whole(time, daughter, kind):
    dab = kind * (dabs(TRUTH[time], daughter, background=False) > 0).astype(np.uint8)
    _, rows = lineage(IMAGES, {0: dabs(TRUTH[0], 2), time: dab})
    assert rows == [(0, 3, 0), (4, 9, 1), (4, 9, 1)]


def test_a_background_dab_on_the_mother_removes_her_daughters_too():
    marks = {0: dabs(TRUTH[0], 2), 2: dabs(TRUTH[2], 2, background=False) // 2}
    assert lineage(IMAGES, marks)[1] == [(0, 1, 0)]


def test_a_background_dab_on_a_newborn_undoes_the_division():
    found = []
    for daughter in (3, 4):
        dab = dabs(TRUTH[4], daughter, background=False) // daughter
        found.append(lineage(IMAGES, {0: dabs(TRUTH[0], 2), 4: dab})[1])
    assert found == [[(0, 9, 0)]] * 2


@pytest.mark.parametrize(("time", "cut"), [(0, [4]), (9, [4]), (0, [4, 5]), (0, [9])])
def test_a_cell_that_is_briefly_cut_in_two_does_not_divide(time, cut):
    images, truth = film(lambda t: (32, 40 + t), radius=12)
    for frame in cut:
        images[frame, :, 38 + frame : 43 + frame] = 40
    assert lineage(images, {time: dabs(truth[time], 2)})[0].max() == 1


def test_a_cell_that_stretches_does_not_divide():
    t, y, x = np.ogrid[:10, :64, :128]
    inside = np.hypot((y - 32) * 1.08**t, (x - 64) / 1.15**t) < 12
    images = inside + np.random.default_rng(0).normal(0, 0.05, inside.shape)
    assert lineage(images, {0: dabs(2 * inside[0], 2)})[1] == [(0, 9, 0)]


@pytest.mark.parametrize("time", [0, 11])
@pytest.mark.parametrize("closest", [10, 14])
def test_a_cell_that_touches_a_neighbor_does_not_divide(time, closest):
    def neighbor(t):
        return 32, 50 + closest + 4 * max(abs(t - 5.5) - 1.5, 0)

    images, truth = film(neighbor, lambda _: (32, 50), frames=12)
    objects, rows = lineage(images, {time: dabs(truth[time], 3)})
    assert rows == [(0, 11, 0)]
    assert (objects[:, disc(truth.shape[1:], (32, 48), 3)] == 1).all()
