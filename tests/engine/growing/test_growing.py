"""Cells around nuclei: by a distance, along the image, in tiles, and from odd inputs."""

import pickle
from dataclasses import replace
from functools import cache

import dask.array
import numpy as np
import pytest
from scipy import ndimage
from skimage.measure import label
from skimage.segmentation import expand_labels, find_boundaries

import napari_egsis as egsis
from benchmarks.objects.cultures import culture, strokes
from napari_egsis.core.chunks import ChunkCache
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.fitting.examples import ClassifierImage
from napari_egsis.engine.classifier.model import Domain
from napari_egsis.engine.growing import growth
from napari_egsis.engine.growing.arrays import grow_objects
from napari_egsis.engine.growing.growth import Growth
from tests import compartments
from tests.relief import relief
from tests.support import ROOT


@cache
def small(stain="cytoplasm", seed=0, shape=(161, 179), radius=14, **options):
    return culture(stain, seed, shape, radius, **options)


def overlap(cells, truth):
    """The mean IoU of the cells with the true ones of the same ids."""
    pairs = ((cells == n, truth == n) for n in np.unique(truth)[1:])
    return np.mean([(ours & theirs).sum() / (ours | theirs).sum() for ours, theirs in pairs])


def assert_rooted(cells, nuclei):
    assert (cells[nuclei > 0] == nuclei[nuclei > 0]).all()
    pieces = label(cells, connectivity=1)
    assert set(np.unique(pieces[cells > 0])) == set(np.unique(pieces[nuclei > 0]))


def example(one, scale=1):
    pixels = np.moveaxis(one.image, -1, 0)[:, None].repeat(scale, 2).repeat(scale, 3)
    nuclei = one.nuclei[None].repeat(scale, 1).repeat(scale, 2)
    return ClassifierImage(pixels, (1 / scale,) * 2), Window.whole(nuclei.shape), nuclei, None


def fitted(one):
    return Growth.fit([example(one)], Domain(2, 2, (1.0, 1.0)), egsis.Settings())


@pytest.mark.parametrize("spacing", [(0.1, 0.1), (2, 0.5, 0.5)])
def test_a_distance_expands_as_scikit_image_does(spacing):
    nuclei = np.zeros((9, 20, 21)[-len(spacing) :], np.uint64)
    nuclei[..., 4:6, 5], nuclei[..., 4, 12] = 2**63 + 1, 5
    distance = 3 * spacing[-1] + 1e-12
    cells = grow_objects(nuclei, distance=round(distance, 3), spacing=spacing)
    assert cells.dtype == nuclei.dtype
    assert (cells == expand_labels(nuclei, distance, spacing)).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"stain": "membrane", "crowding": 3},
        {"shape": (200, 231), "radius": 28},
        {"shape": (14, 72, 72), "spacing": (2, 1, 1), "radius": 12},
    ],
    ids=["cytoplasm", "confluent membranes", "large cells", "volume"],
)
def test_the_image_alone_beats_the_best_distance(options):
    one = small(**options)
    cells = grow_objects(one.nuclei, one.image, spacing=one.spacing)
    assert_rooted(cells, one.nuclei)
    expanded = (grow_objects(one.nuclei, distance=d, spacing=one.spacing) for d in range(3, 20, 2))
    assert overlap(cells, one.cells) > max(overlap(own, one.cells) for own in expanded) + 0.05


def test_strokes_are_obeyed_and_nuclei_are_kept():
    one = small(shape=(200, 231), radius=28)
    seeds = np.zeros(one.nuclei.shape, np.uint32)
    seeds[::31] = 1
    cells = grow_objects(one.nuclei, one.image, seeds)
    assert_rooted(cells, one.nuclei)
    assert not cells[(seeds == 1) & (one.nuclei == 0)].any()


def test_a_stroke_from_a_nucleus_extends_its_cell_into_a_neighbor_and_the_background():
    y, x = np.mgrid[:80, :160]
    nuclei = (np.hypot(y - 40, x - 50) < 7) + 2 * (np.hypot(y - 40, x - 90) < 7)
    image = np.random.default_rng(0).normal((abs(y - 40) < 20) & (abs(x - 70) < 40), 0.1)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[28:31, 50:80] = seeds[28:70, 49:52] = 70
    assert grow_objects(nuclei, image)[[29, 68], [78, 50]].tolist() == [2, 0]
    assert grow_objects(nuclei, image, seeds)[[29, 68], [78, 50]].tolist() == [1, 1]


def test_a_distance_limits_each_cell_from_its_own_nucleus():
    one = small(crowding=3)
    cells = grow_objects(one.nuclei, one.image, distance=2.5, spacing=(0.5, 0.5))
    assert_rooted(cells, one.nuclei)
    ids = np.unique(one.nuclei)[1:]
    assert max(ndimage.distance_transform_edt(one.nuclei != n)[cells == n].max() for n in ids) == 5
    assert (grow_objects(one.nuclei, one.image, distance=0) == one.nuclei).all()
    assert np.count_nonzero(grow_objects(one.nuclei, one.image, distance=1e30)) > (cells > 0).sum()


def test_a_classifier_says_what_is_cell():
    one = small()
    classifier = egsis.fit([one.image], [strokes("whole cells", one.nuclei, one.cells, 0)])
    assert overlap(grow_objects(one.nuclei, one.image, classifier=classifier), one.cells) > 0.7
    only_nuclei = egsis.fit([one.image], [1 + (one.nuclei > 0)])
    cells = grow_objects(one.nuclei, one.image, classifier=only_nuclei)
    assert np.count_nonzero(cells) < np.count_nonzero(one.cells) / 2


def test_the_chosen_channel_alone_counts():
    one = small()
    image = np.dstack([np.flip(one.image[..., 0]), one.image[..., 0]])
    chosen = grow_objects(one.nuclei, image, settings=egsis.Settings(channels="2"))
    assert (chosen == grow_objects(one.nuclei, one.image[..., 0])).all()


def test_a_fit_serves_other_images_at_another_gain_and_pixel_size():
    model, other = pickle.loads(pickle.dumps(fitted(small()))), small(seed=1)
    assert model.checksum == fitted(small()).checksum != fitted(other).checksum
    cells = model.cells(*example(other._replace(image=other.image / 8 + 50)))[0]
    assert overlap(cells, other.cells) > 0.75
    assert overlap(model.cells(*example(other, scale=2))[0, ::2, ::2], other.cells) > 0.7


def test_windows_of_a_lazy_image_and_tiles_agree_with_the_whole(monkeypatch):
    one = small(shape=(100, 700), radius=24)
    model, (image, whole, nuclei, _) = fitted(one), example(one)
    cells = model.cells(image, whole, nuclei, None)
    lazy = replace(image, pixels=ChunkCache(dask.array.from_array(image.pixels, 128)))
    tile = Window((0, 0, 301), (1, 100, 401))
    wide = tile.grown((0, model.halo, model.halo), whole.shape)
    part = model.cells(lazy, wide, nuclei[wide.slices], None)
    assert wide != whole
    assert np.mean(part[tile.within(wide)] != cells[tile.slices]) < 0.002
    monkeypatch.setattr(growth, "_PLANE_TILE", (1, 16, 16))
    assert np.mean(model.cells(image, whole, nuclei, None) != cells) < 0.002


def test_other_forms_of_the_input_give_the_same_cells():
    one = small()
    cells = grow_objects(one.nuclei, one.image)
    nuclei = np.asfortranarray(one.nuclei.astype(">u8") << np.uint64(50))
    image = np.moveaxis(one.image, -1, 0).astype(">f8")
    nuclei.flags.writeable = image.flags.writeable = False
    assert (grow_objects(nuclei, image) >> np.uint64(50) == cells).all()
    lazy = (dask.array.from_array(own, 64) for own in (one.nuclei, one.image))
    assert (grow_objects(*lazy) == cells).all()
    spoiled = one.image / 4096
    spoiled[::50, ::50], spoiled[25, 25] = np.nan, 1e9
    assert np.mean(grow_objects(one.nuclei, spoiled) != cells) < 0.01


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (40, 1), (1, 30, 30), (2, 3, 3), (30, 30)])
@pytest.mark.parametrize("filled", [0, 1, None])
def test_degenerate_inputs_give_valid_cells(shape, filled):
    nuclei = np.zeros(shape, np.uint8)
    nuclei.flat[:filled] = 9
    for image in (np.zeros(shape), np.full(shape, np.nan), np.random.default_rng(0).random(shape)):
        assert_rooted(grow_objects(nuclei, image), nuclei)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a distance"),
        ({"distance": -1}, "from 0 up"),
        ({"distance": np.nan}, "from 0 up"),
        ({"distance": 2, "spacing": (1, 1, 1)}, "spacing must be 2"),
        ({"distance": 2, "seeds": np.zeros((8, 9))}, "need an image"),
        ({"image": np.zeros((9, 8))}, r"\(9, 8\)"),
        ({"image": np.zeros((8, 9)), "seeds": np.zeros((8, 8))}, r"\(8, 8\)"),
        ({"image": np.zeros((8, 9)), "seeds": np.full((8, 9), 0.5)}, "whole numbers"),
        ({"objects": -np.eye(8), "distance": 2}, "whole numbers"),
        ({"objects": np.zeros((2, 2, 8, 9)), "distance": 2}, "frame by frame"),
        ({"objects": 1 + np.pad(np.ones((2, 2)), 3), "distance": 2}, "are classes"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, message):
    with pytest.raises(egsis.InputError, match=message):
        grow_objects(**{"objects": np.eye(8, 9), **options})


@pytest.mark.parametrize("ratio", [0.5, 2.0])
def test_the_narrow_dark_gaps_between_stained_cells_stay_background(ratio):
    cells = grow_objects(compartments.NUCLEI, compartments.field(ratio), channel_axis=0)
    assert np.mean(cells == compartments.CELLS) > 0.97


def test_a_trained_network_gives_the_area_of_the_cells():
    image, truth = relief(1)[:2]
    cores = truth * (ndimage.distance_transform_edt(~find_boundaries(truth) & (truth > 0)) > 4)
    network = egsis.read_classifier(ROOT / "tests/stored/version-3.classifier")
    cells = grow_objects(cores, image, classifier=network)
    assert egsis.score_objects(cells, truth).f1 > 0.9 > egsis.score_objects(cores, truth).f1
