"""Divisions are found in their exact frame, and faulty masks are mended."""

from dataclasses import replace

import dask.array
import numpy as np
import pytest
from scipy import linalg, sparse
from skimage.measure import label

import napari_egsis as egsis
from benchmarks.lineage import families
from benchmarks.lineage.accuracy import as_lineage, scores
from napari_egsis.core.objects import Detections
from napari_egsis.engine.lineage import solver
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.workflows import linking
from tests.films import family, film, left, right
from tests.support import disc

FAMILY = [[1, 0, 3, 0], [2, 4, 9, 1], [3, 4, 9, 1]]
PAIR = [[1, 0, 9, 0], [2, 0, 9, 0]]
SMALL = replace(families.CULTURES["nuclei"], cells=12, shape=(160, 160), cycle=14)


def pieces(truth):
    return np.array([label(frame > 0) for frame in truth])


def rows(lineage):
    return lineage.tracks[["id", "first_frame", "last_frame", "parent"]].to_numpy().tolist()


def slow(time):
    return 20, 30 + 2 * time


def still(_time):
    return 46, 100


@pytest.mark.parametrize("with_image", [False, True])
@pytest.mark.parametrize(
    ("options", "spacing"),
    [
        ({}, (1, 1)),
        ({"leap": 8.0, "speed": 0.5}, (1, 1)),
        ({"leap": 20.0, "speed": 1.0, "direction": (0, 1)}, (1, 1)),
        ({"direction": (1, 0, 0), "shape": (30, 40, 48), "speed": 1.0}, (2, 1, 1)),
    ],
)
def test_a_mother_ends_and_two_daughters_begin(options, spacing, with_image):
    images, truth = family(**options, spacing=spacing)
    lineage = egsis.link_lineage(pieces(truth), images if with_image else None, spacing=spacing)
    assert rows(lineage) == FAMILY
    np.testing.assert_array_equal(lineage.labels > 0, truth > 0)
    np.testing.assert_array_equal(
        egsis.link_objects(pieces(truth), spacing=spacing), lineage.labels
    )


@pytest.mark.parametrize("zoom", [0.4, 4])
def test_no_distance_is_needed_at_any_magnification(zoom):
    steps = np.round(np.arange(0, 80, 1 / zoom)).astype(int).clip(max=79)
    assert rows(egsis.link_lineage(pieces(family()[1][:, steps][:, :, steps]))) == FAMILY


def test_a_false_object_beside_a_cell_is_dropped_and_makes_no_division():
    found = pieces(film(slow, still)[1])
    found[5][disc(found.shape[1:], (20, 57), 6)] = 9
    lineage = egsis.link_lineage(found)
    assert rows(lineage) == PAIR
    np.testing.assert_array_equal(lineage.labels > 0, (found > 0) & (found != 9))
    kept = egsis.link_objects(found)
    assert [np.unique(kept[found == n]).tolist() for n in (1, 2, 9)] == [[1], [2], [3]]


@pytest.mark.parametrize("with_image", [False, True])
def test_a_missed_cell_is_filled_in(with_image):
    images, truth = film(right, left)
    found = pieces(truth)
    found[4:6][truth[4:6] == 2] = 0
    lineage = egsis.link_lineage(found, images if with_image else None)
    assert rows(lineage) == PAIR
    assert egsis.score(lineage.labels[4:6] == 1, truth[4:6] == 2).iou > 0.9
    assert not egsis.link_objects(found)[4:6][truth[4:6] == 2].any()


def test_a_cell_that_the_image_does_not_show_is_not_made_up():
    images, truth = film(lambda t: slow(t) if t not in (4, 8, 9) else None, still)
    lineage = egsis.link_lineage(pieces(truth), images)
    assert rows(lineage) == [[1, 0, 7, 0], [2, 0, 9, 0]]
    np.testing.assert_array_equal(lineage.labels > 0, truth > 0)


@pytest.mark.parametrize("dark", [False, True])
def test_a_lost_cell_is_followed_for_as_long_as_the_image_shows_it(dark):
    images, truth = film(lambda t: slow(t) if t < 12 else None, still, frames=14)
    found = pieces(truth)
    found[4:9][truth[4:9] == 2] = found[10:][truth[10:] == 2] = 0
    lineage = egsis.link_lineage(found, 255 - images if dark else images)
    assert rows(lineage) == [[1, 0, 11, 0], [2, 0, 13, 0]]
    assert egsis.score(lineage.labels == 1, truth == 2).iou > 0.9


@pytest.mark.parametrize("frames", [[4], [4, 5]])
def test_a_cell_that_is_briefly_cut_in_two_does_not_divide(frames):
    truth = film(slow, still)[1]
    found = pieces(truth)
    for time in frames:
        found[time, :20][truth[time, :20] == 2] = 7
    lineage = egsis.link_lineage(found)
    assert rows(lineage) == PAIR
    np.testing.assert_array_equal(lineage.labels, truth - (truth > 0))


def test_cells_that_merge_and_part_again_do_not_divide():
    truth = film(lambda t: (30, 50 - 3 * abs(t - 5)), lambda t: (30, 65 + 3 * abs(t - 5)))[1]
    assert pieces(truth)[5].max() == 1
    assert rows(egsis.link_lineage(pieces(truth))) == PAIR


def test_a_cell_that_passes_from_one_neighbors_mask_to_anothers_keeps_its_id():
    truth = film(*(lambda t, x=x: (30, x + t) for x in (30, 45, 60)))[1]
    found = truth.copy()
    found[3:5][truth[3:5] == 3], found[5:7][truth[5:7] == 3] = 2, 4
    assert np.mean(egsis.link_objects(found)[truth > 0] == truth[truth > 0] - 1) > 0.98


def rosette(frames=12):
    """Four cells that touch, and six others, which all move slowly."""
    places = [(20, 20), (20, 32), (32, 20), (32, 32), *((60, 12 + 18 * n) for n in range(6))]
    truth = np.zeros((frames, 72, 128), np.uint16)
    for time, frame in enumerate(truth):
        for number, (y, x) in enumerate(places, 1):
            frame[disc(frame.shape, (y, x + time), 7)] = number
    return truth


@pytest.mark.parametrize("frames", [slice(5, 6), slice(4, 8)])
def test_four_cells_that_fall_into_one_mask_at_once_keep_their_ids(frames):
    found = (truth := rosette()).copy()
    found[frames][np.isin(truth[frames], (2, 3, 4))] = 1
    linked = egsis.link_objects(found)
    np.testing.assert_array_equal(linked > 0, found > 0)
    assert linked.max() == 10
    assert np.mean((linked == truth)[frames][truth[frames] > 0]) > 0.97


@pytest.mark.parametrize("frames", [slice(3, 4), slice(2, 4)])
def test_a_large_cell_that_was_briefly_in_four_pieces_is_whole_again(frames):
    found = (truth := rosette()).copy()
    found[np.isin(truth, (2, 3, 4))] = 1
    found[frames] = truth[frames]
    linked = egsis.link_objects(found)
    assert all(len(np.unique(linked[t][found[t] == 1])) == 1 for t in range(4, 12))


@pytest.mark.parametrize("side", [1, -1])
def test_the_larger_piece_of_a_cell_that_is_cut_in_two_keeps_its_id(side):
    found = rosette()
    found[5][(found[5] == 7) & (side * (np.arange(128) - 53) > 1)] = 11
    assert np.unique(egsis.link_objects(found)[found == 7]).size == 1


def test_the_objects_of_unrelated_frames_all_stay_and_are_not_linked():
    rng, found = np.random.default_rng(0), np.zeros((8, 200, 200), int)
    for frame in found:
        for number, centre in enumerate(rng.uniform(10, 190, (6, 2)), 1):
            frame[disc(frame.shape, centre, 3)] = number
    with pytest.warns(UserWarning, match="Nothing was linked"):
        lineage = egsis.link_lineage(found)
    assert lineage.labels[found > 0].all()
    assert (lineage.tracks["detections"] == 1).all()


def test_a_jump_of_the_stage_changes_no_link():
    truth = families.family(replace(SMALL, cycle=0, deaths=0, speed=0.1), 1, 6).truth
    moved = np.array(
        [np.pad(x, ((40 * (t > 2), 40 * (t <= 2)), (0, 0))) for t, x in enumerate(truth)]
    )
    linked = egsis.link_objects(families.segmented(moved, 0))
    pairs = np.unique(np.c_[moved[moved > 0], linked[moved > 0]], axis=0)
    assert len(pairs) == len(np.unique(moved)) - 1 == linked.max()


def test_a_cell_that_changes_its_class_goes_on_as_its_own_only_child():
    found = pieces(family()[1])
    frames = [(0, Detections(x, np.full(3, 3 if t in (1, 3) else 2))) for t, x in enumerate(found)]
    linked = list(link_frames(frames, None, mending=True))
    assert [np.unique(x.labels)[1:].tolist() for x in linked[:5]] == [[1], [2], [3], [4], [5, 6]]
    assert linked[0].classes.tolist() == [0, 2, 3, 2, 3, 2, 2]
    assert linked[0].predecessors.tolist() == [0, 0, 1, 2, 3, 4, 4]


def test_daughters_that_were_missed_at_first_are_found_and_not_covered_by_their_mother():
    images, truth = family()
    found = pieces(truth)
    found[4] = 0
    lineage = egsis.link_lineage(found, images)
    assert rows(lineage) == FAMILY
    assert egsis.score(lineage.labels[4] > 0, truth[4] > 0).iou > 0.85


def test_a_missed_cell_is_outlined_as_generously_as_in_its_other_frames():
    y, x = np.mgrid[:48, :64]
    glow = np.array([np.exp(-((y - 24) ** 2 + (x - 24 - t) ** 2) / 40) for t in range(8)])
    images = glow + np.random.default_rng(0).normal(0, 0.005, glow.shape)
    found = 1 * (glow > 0.08)
    size, found[4] = found[4].sum(), 0
    added = egsis.link_lineage(found, images).labels[4]
    assert np.count_nonzero(added) == pytest.approx(size, rel=0.2)


def test_only_link_lineage_estimates_a_mask_and_leaves_it_out_of_the_means():
    found = pieces(film(slow, still)[1])
    found[3][found[3] == 1], found[2, :17][found[2, :17] == 1] = 0, 0
    lineage = egsis.link_lineage(found)
    assert (lineage.labels[3] == 1).any()
    assert lineage.tracks["mean_area"][0] == pytest.approx(np.count_nonzero(found == 1) / 9)
    linked = list(link_frames(((0, Detections.of(x)) for x in found), None, mending=True))
    assert not (linked[3].labels == 1).any()


def test_the_pieces_of_a_dying_cell_are_no_daughters():
    truth = family(frames=12)[1]
    truth[7:] = 0
    truth[:, 2:12, 2:12] = 9
    assert not egsis.link_lineage(truth).tracks["parent"].any()


def test_a_colony_is_linked_well_by_the_challenges_own_scores():
    images, truth, mothers = families.family(SMALL, 7, 16)
    true = as_lineage(truth, mothers)
    exact = scores(egsis.link_lineage(families.segmented(truth, 7), images), true)
    assert len(mothers) > 20
    assert exact["fp"] + exact["fn"] <= 1
    found = families.segmented(truth, 7, 0.02)
    mended = scores(egsis.link_lineage(found, images), true)
    assert mended["cost"] < scores(as_lineage(egsis.link_objects(found), {}), true)["cost"] / 2


def test_choices_that_the_relaxation_halves_are_decided_whole():
    ring = np.eye(3) + np.roll(np.eye(3), 1, axis=0)  # Three pairs of three tracklets.
    matrix = sparse.csc_array(linalg.block_diag(np.hstack([ring, np.eye(3)]), [[1, 1]]))
    costs, once = np.array([1, 1.1, 1.2, 5, 5, 5, 2, 1]), np.ones(4)
    taken = solver._cheapest(matrix, once, once, costs, np.arange(4))
    assert np.flatnonzero(taken).tolist() == [0, 5, 7]


def test_solving_in_windows_gives_the_same_lineage(monkeypatch):
    culture = replace(SMALL, cells=6, cycle=40)
    found = families.segmented(families.family(culture, 3, 70).truth, 3, 0.02)
    whole = egsis.link_lineage(found)
    monkeypatch.setattr(solver, "_AT_ONCE", 1)
    np.testing.assert_array_equal(egsis.link_lineage(found).labels, whole.labels)


@pytest.mark.filterwarnings("ignore:Nothing was linked")
@pytest.mark.parametrize("seed", range(12))
def test_any_masks_give_a_valid_lineage(seed):
    rng = np.random.default_rng(seed)
    shape = (rng.integers(1, 9), *rng.integers(1, 9, 2 + seed % 3 // 2))
    coarse = rng.integers(0, 9, shape) * (rng.random(shape) < rng.random() * 0.6)
    found = np.kron(coarse, np.ones((1,) * (len(shape) - 2) + (4, 4), int))
    np.testing.assert_array_equal(egsis.link_objects(found) > 0, found > 0)
    lineage = egsis.link_lineage(found, (found > 0) + rng.normal(0, 0.1, found.shape))
    tracks = lineage.tracks.set_index("id")
    assert tracks.index.tolist() == list(range(1, lineage.labels.max() + 1))
    for mother, daughters in tracks[tracks["parent"] > 0].groupby("parent"):
        assert len(daughters) == 2
        assert daughters["first_frame"].min() > tracks.loc[mother, "last_frame"]


def test_lazy_labels_give_lazy_labels_and_the_same_tracks(monkeypatch):
    images, truth = family()
    monkeypatch.setattr(linking, "_IN_MEMORY", 0)
    lineage = egsis.link_lineage(*(dask.array.from_array(x, (1, 32, 32)) for x in (truth, images)))
    assert isinstance(lineage.labels, dask.array.Array)
    np.testing.assert_array_equal(lineage.labels, egsis.link_lineage(truth, images).labels)
    assert rows(lineage) == FAMILY


def test_the_tracks_are_measured_in_real_units_and_uneven_times():
    images, truth = film(right, frames=4)
    options = {"spacing": (0.5, 0.5), "units": "um", "times": [5, 15, 25, 65]}
    (track,) = egsis.link_lineage(
        truth, np.stack([images, 0 * images]), channel_axis=0, **options
    ).tracks.itertuples()
    assert (track.start_time, track.duration, track.time_unit) == (5, 60, "second")
    assert (track.displacement, track.speed, track.unit) == (10.5, 10.5 / 60, "micrometer")
    assert track.mean_intensity_mean_1 == pytest.approx(images[truth > 0].mean())
    even = egsis.link_lineage(truth, spacing=(2, 1, 1), units=("min", "um", "um"))
    assert even.tracks["duration"].tolist() == [360]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": np.zeros((10, 5, 5))}, "shape"),
        ({"image": np.zeros((10, 80, 96), complex)}, "real numbers"),
        ({"times": range(9)}, "10 increasing"),
        ({"times": [0] * 10}, "10 increasing"),
    ],
)
def test_what_does_not_fit_the_objects_is_refused(options, message):
    with pytest.raises(egsis.InputError, match=message):
        egsis.link_lineage(family()[1], **options)
