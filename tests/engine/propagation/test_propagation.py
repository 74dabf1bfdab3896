"""Objects that are marked on a few slices of a volume."""

import threading

import numpy as np
import pytest
import tifffile
from scipy.ndimage import gaussian_filter

import napari_egsis as egsis
from napari_egsis.cli.commands import main
from napari_egsis.engine.image.layout import find_layout, layout_for
from napari_egsis.engine.propagation.solution import PropagatedSolution
from napari_egsis.engine.propagation.track import SliceTrack
from napari_egsis.engine.seeded import prepared as module
from napari_egsis.engine.seeded.prepared import Prepared
from napari_egsis.io.cases import load_inputs, load_truths
from napari_egsis.io.datasets import find_cases
from tests.engine.sam import stand_in

Z, Y, X = np.mgrid[:9, :56, :72]
THICK = (5, 1, 1)
SAM = egsis.Settings(prior="sam2")


def disks(y, x, radius=8):
    return np.hypot(Y - y, X - x) < radius


def photographed(mask):
    return mask + np.random.default_rng(0).normal(0, 0.1, mask.shape)


def marked(index, *centres):
    seeds = np.zeros(Z.shape, np.uint8)
    seeds[index, 2:4, 4:-4] = seeds[index, -4:-2, 4:-4] = 1
    for own, centre in enumerate(centres, 2):
        seeds[index][disks(*centre, 3)[0]] = own
    return seeds


def dabbed(seeds, index, centre, own):
    seeds = seeds.copy()
    seeds[index][disks(*centre, 2.5)[0]] = own
    return seeds


def iou(found, true):
    return (found & true).sum() / (found | true).sum()


def prepared(image, seeds, settings=None):
    return Prepared(
        image, layout_for(image, seeds, None, None, THICK), settings or egsis.Settings()
    )


DRIFTING = disks(28, 16 + 4 * Z) & (Z > 0) & (Z < 7)
IMAGE, SEEDS = photographed(DRIFTING), marked(3, (28, 28))
STRAIGHT = disks(28, 20)


def test_an_object_is_followed_until_it_ends_without_the_volumes_superpixels(monkeypatch):
    shapes, real = [], module.prepare_picture
    monkeypatch.setattr(
        module, "prepare_picture", lambda a, *b: shapes.append(np.squeeze(a).ndim) or real(a, *b)
    )
    labels = egsis.segment(photographed(DRIFTING | disks(28, 44) & (Z == 8)), SEEDS, spacing=THICK)
    assert iou(labels == 2, DRIFTING) > 0.95
    assert (labels[[0, 7, 8]] == 1).all()
    assert shapes == [2]


@pytest.mark.parametrize("spacing", [THICK, None])
def test_it_does_not_leak_into_a_look_alike_that_comes_to_touch_it(spacing):
    other = disks(28, 35.5 + 2 * np.maximum(3 - Z, 0))
    labels = egsis.segment(photographed(STRAIGHT | other), marked(0, (28, 20)), spacing=spacing)
    assert iou(labels == 2, STRAIGHT) > 0.9


@pytest.mark.parametrize("gap", [3, 16])
@pytest.mark.parametrize("ends", [False, True])
def test_it_does_not_jump_to_a_look_alike_that_appears_or_outlasts_it(gap, ends):
    own, other = STRAIGHT & ((4 if ends else 9) > Z), disks(28, 36 + gap) & (ends | (Z > 3))
    labels = egsis.segment(photographed(own | other), marked(1, (28, 20)), spacing=THICK)
    assert iou(labels == 2, own) > 0.95


def test_a_thin_object_neither_swells_nor_wears_away():
    z, y, x = np.mgrid[:24, :32, :48]
    thread = np.hypot(y - 16, x - 10 - z) < 2.5
    noise = np.random.default_rng(0).normal(0, 0.15, thread.shape)
    seeds = np.uint8((1 + thread) * (z == 0))
    labels = egsis.segment(gaussian_filter(1.0 * thread, (0, 1, 1)) + noise, seeds)
    assert iou(labels == 2, thread) > 0.85


def test_touching_objects_keep_their_ids_whichever_is_the_background():
    one, other = disks(20 + 2 * Z, 20), disks(20 + 2 * Z, 36)
    seeds = np.array([0, 70_000, 5, 9])[marked(0, (20, 20), (20, 36))]
    labels = egsis.segment(photographed(one | other), seeds, spacing=THICK)
    assert min(iou(labels == 5, one), iou(labels == 9, other)) > 0.9


def test_in_thin_slices_it_takes_the_branch_that_turns_back():
    bend = disks(28, 20, 5) | disks(28, 50, 5) | (Z > 4) & (abs(Y - 28) < 5) & (abs(X - 35) < 15)
    bend = np.repeat(bend, 2, axis=0)
    seeds = np.pad(marked(1, (28, 20)), [(0, 9), (0, 0), (0, 0)])
    assert iou(egsis.segment(photographed(bend), seeds) == 2, bend) > 0.9


def test_any_axis_and_any_storage_give_the_same():
    expected = egsis.segment(IMAGE, SEEDS, spacing=THICK)
    turned = np.moveaxis(IMAGE, 0, 2)[None].astype(">f4")
    labels = egsis.segment(turned, np.moveaxis(SEEDS, 0, 2), spacing=(1, 1, 5), channel_axis=0)
    np.testing.assert_array_equal(np.moveaxis(labels, 2, 0), expected)


BOX = (abs(Y - 28) < 12) & (abs(X - 20) < 12)


@pytest.mark.parametrize("reach", ["local", "image"])
@pytest.mark.parametrize("spacing", [THICK, None])
def test_a_box_on_one_slice_starts_an_object_as_in_the_window(spacing, reach):
    image, box, settings = photographed(STRAIGHT), BOX & (Z == 4), egsis.Settings(reach=reach)
    labels = egsis.segment_box(image, box, settings=settings, spacing=spacing)
    assert iou(labels == 2, STRAIGHT) > 0.95
    window = Prepared(image, find_layout(image, None, spacing, 3), settings, boxes_per_slice=True)
    np.testing.assert_array_equal(labels, window.solve(None, box).labels)


@pytest.mark.parametrize("boxes_per_slice", [False, True])
def test_a_solid_box_bounds_its_object(boxes_per_slice):
    image, box = photographed(STRAIGHT), BOX & (Z < 4)
    layout = find_layout(image, None, THICK, 3)
    volume = Prepared(image, layout, egsis.Settings(), boxes_per_slice=boxes_per_slice)
    found = volume.solve(None, box).labels == 2
    assert iou(found, STRAIGHT & box) > 0.95
    assert not found[~box].any()


def test_a_box_drawn_from_the_side_of_thick_slices_finds_its_object():
    box = (Y == 28) & (abs(X - 20) < 12) & (Z > 0) & (Z < 8)
    truth = STRAIGHT & (abs(Z - 4) < 3)
    assert iou(egsis.segment_box(photographed(truth), box, spacing=THICK) == 2, truth) > 0.8


def test_background_on_another_slice_ends_the_object_of_a_box():
    seeds = dabbed(0 * SEEDS, 5, (28, 20), 1)
    labels = egsis.segment_box(photographed(STRAIGHT), BOX & (Z == 1), seeds=seeds, spacing=THICK)
    assert iou(labels == 2, STRAIGHT & (Z < 5)) > 0.95


@pytest.mark.parametrize("outline", [False, True])
def test_the_command_follows_a_box_on_one_slice(tmp_path, monkeypatch, outline):
    image, box = photographed(STRAIGHT), BOX & (Z == 4)
    inner = (abs(Y - 28) < 11) & (abs(X - 20) < 11)
    paths = [str(tmp_path / f"{name}.tif") for name in ("image", "box", "out")]
    for path, data in zip(paths, (image, np.uint8(128) * (box & ~(outline & inner))), strict=False):
        tifffile.imwrite(path, data, metadata={"axes": "ZYX"})
    monkeypatch.setattr(
        "sys.argv", ["napari-egsis", "segment", "--box", *paths[:2], "-o", paths[2]]
    )
    with pytest.raises(SystemExit, match="0"):
        main()
    np.testing.assert_array_equal(tifffile.imread(paths[2]), egsis.segment_box(image, box))


def test_a_second_marked_slice_brings_its_own_object_and_lets_the_first_pass():
    other = disks(28, 52)
    seeds = marked(1, (28, 20)) + marked(6, (28, 52))
    labels = egsis.segment(photographed(STRAIGHT | other), seeds, spacing=THICK)
    assert iou(labels == 2, STRAIGHT | other) > 0.95


@pytest.mark.parametrize("own", [2, 3])
def test_a_dab_adds_an_object_on_all_its_slices(own):
    other = disks(28, 52) & (Z > 2)
    seeds = dabbed(marked(1, (28, 20)), 6, (28, 52), own)
    labels = egsis.segment(photographed(STRAIGHT | other), seeds, spacing=THICK)
    assert iou(labels > 1, STRAIGHT | other) > 0.95
    assert (labels[other & disks(28, 52, 6)] == own).all()


@pytest.mark.parametrize("radius", [2.5, 27])
def test_background_on_a_later_slice_ends_the_object_however_much_is_painted(radius):
    seeds = marked(1, (28, 20))
    seeds[5][disks(28, 20, radius)[0]] = 1
    labels = egsis.segment(photographed(STRAIGHT), seeds, spacing=THICK)
    assert iou(labels == 2, STRAIGHT & (Z < 5)) > 0.95


def test_a_correction_shows_first_and_follows_nothing_else_again(monkeypatch):
    image, seeds = photographed(STRAIGHT | disks(28, 52)), marked(1, (28, 20))
    volume, events, step = prepared(image, seeds), [], SliceTrack._step
    volume.solve(seeds)
    monkeypatch.setattr(
        SliceTrack, "_step", lambda t, *a: events.append(("from", t.index)) or step(t, *a)
    )
    seeds, shown = dabbed(seeds, 6, (28, 52), 2), np.zeros_like(seeds)

    def watch(_axis, index, labels):
        events.append(("shown", index))
        shown[index] = labels

    found = volume.solve(seeds, watch=watch)
    assert events[0] == ("shown", 6)
    assert {index for kind, index in events if kind == "from"} == {6}
    np.testing.assert_array_equal(shown, found.labels)
    np.testing.assert_array_equal(found.labels, egsis.segment(image, seeds, spacing=THICK))


def test_a_cancelled_run_resumes_to_the_same_result():
    volume, shown = prepared(IMAGE, SEEDS), set()

    def progress(*_):
        if len(shown) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        volume.solve(SEEDS, progress=progress, watch=lambda _axis, index, _: shown.add(index))
    assert shown == {2, 3, 4}
    fresh = egsis.segment(IMAGE, SEEDS, spacing=THICK)
    np.testing.assert_array_equal(volume.solve(SEEDS).labels, fresh)


def test_uncertainty_is_greatest_where_the_object_is_faint_and_probabilities_agree():
    seeds = marked(1, (28, 20))
    found = prepared(photographed(STRAIGHT * np.where(Z == 6, 0.55, 1)), seeds).solve(seeds)
    assert (found.slice_uncertainty.argmax(), found.slice_uncertainty[1]) == (6, 0)
    shares = found.probabilities()
    np.testing.assert_allclose(shares.sum(axis=0), 1, atol=1e-5)
    np.testing.assert_array_equal(shares.argmax(axis=0) + 1, found.labels)
    assert not found.uncertainty()[seeds > 0].any()


@pytest.mark.parametrize("spacing", [THICK, None])
def test_strokes_on_every_slice_are_followed_only_through_thick_slices(spacing):
    image, seeds = photographed(STRAIGHT), 2 * disks(28, 20, 3) + (np.abs(Y - 28) == 17 + Z)
    found = Prepared(image, layout_for(image, seeds, None, None, spacing), egsis.Settings())
    assert isinstance(found := found.solve(seeds), PropagatedSolution) == (spacing == THICK)
    assert iou(found.labels == 2, STRAIGHT) > 0.9


@pytest.mark.parametrize("kind", ["trimap", "from the side", "apart", "regions", "everywhere"])
def test_the_graph_answers_where_there_is_nothing_to_follow(kind):
    image, seeds = photographed(STRAIGHT), np.zeros(Z.shape, np.uint8)
    if kind == "trimap":
        seeds[:, :, 36:], seeds[:, :12], seeds[:, 26:30, 18:22] = 1, 1, 2
    elif kind == "from the side":
        seeds[2:7, 28, 16:24], seeds[2:7, 28, 50:60] = 2, 1
    elif kind == "apart":
        seeds[1, 26:30, 16:24], seeds[5, 2:4] = 2, 1
    elif kind == "regions":
        image, seeds[4, 10:40, 10], seeds[4, 10:40, 60] = photographed(X > 36), 1, 2
    else:
        seeds = marked(1, (28, 20))
    settings = egsis.Settings(reach="image" if kind == "everywhere" else "local")
    assert not isinstance(prepared(image, seeds, settings).solve(seeds), PropagatedSolution)


def test_with_a_prior_a_click_is_enough_and_need_not_be_waited_for(monkeypatch):
    gate = threading.Event()
    stand_in.install(monkeypatch, lambda given: gate.wait(30) and stand_in.StandIn(given))
    seeds = dabbed(0 * SEEDS, 3, (28, 28), 2)
    volume = prepared(IMAGE, seeds, SAM)
    early = volume.solve(seeds, wait=False, watch=lambda *_: pytest.fail("It is provisional."))
    assert not early.awaited.done()
    assert np.flatnonzero((early.labels == 2).any(axis=(1, 2))).tolist() == [3]
    gate.set()
    assert iou(volume.solve(seeds).labels == 2, DRIFTING) > 0.9


def test_with_a_prior_a_solid_box_is_followed_from_its_middle(monkeypatch):
    stand_in.install(monkeypatch)
    box = BOX & (Z < 5)
    labels = egsis.segment_box(photographed(STRAIGHT), box, settings=SAM)
    assert iou(labels == 2, STRAIGHT & box) > 0.9
    image = photographed(STRAIGHT)  # But boxes that were drawn slice by slice are each followed.
    drawn = Prepared(image, find_layout(image, None, None, 3), SAM, boxes_per_slice=True)
    assert iou(drawn.solve(None, box).labels == 2, STRAIGHT) > 0.9


def test_a_sample_of_organelles(data):
    ious = []
    for case in find_cases(data / "organelles", "seeds")[::3]:
        inputs = load_inputs(case)
        labels = egsis.segment(inputs.image, inputs.seeds, spacing=(10, 1, 1))
        ious.append(iou(labels == 2, load_truths(case, inputs.source)[0].labels == 2))
    assert np.mean(ious) > 0.78
