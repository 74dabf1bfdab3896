from itertools import product

import numpy as np
import pytest

from napari_egsis import InputError, Settings
from napari_egsis.engine.spots.arrays import find_spots
from napari_egsis.engine.spots.model import SpotModel
from tests.spots import centers, spots

EVEN = (1, 1, 1)


def arrays(scene):
    shape = (1,) * (3 - scene.image.ndim) + scene.image.shape
    return scene.image.reshape(1, *shape), scene.seeds.reshape(shape)


@pytest.fixture(scope="module")
def scene():
    return spots(0, (128, 128), count=25)


@pytest.fixture(scope="module")
def model(scene):
    return SpotModel.fit([arrays(scene)], EVEN)


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 1},
        {"sigma": 3, "count": 30, "brush": 0},
        {"spread": 6, "brush": 6},
        {"pairs": 4, "apart": 6},
        {"nuclei": 4, "texture": 0.02},
        {"haze": 3},
        {"shape": (12, 56, 56), "sigma": (1.5, 1, 1), "count": 20},
    ],
    ids=str,
)
def test_spots_of_five_times_the_noise_are_found(options):
    scene = spots(1, **options)
    assert scene.f1(centers(find_spots(scene.image, scene.seeds))) >= 0.95


@pytest.mark.parametrize(
    "options",
    [
        {"shape": (300, 300), "sigma": 1.1, "count": 500, "nuclei": 3, "spread": 3},
        {"shape": (80, 24, 24), "sigma": (0.8, 1, 1), "count": 60},
    ],
    ids=str,
)
def test_tiles_agree_exactly_with_the_whole_image(options):
    pixels, seeds = arrays(spots(2, **options))
    model = SpotModel.fit([(pixels, seeds)], EVEN)
    seeds[0, 3, :], seeds[0, 20:23, :] = 2, 1

    def by_peak(box):
        labels, peaks = model.detect(pixels[:, *box], seeds[*box], EVEN, 0.7)
        found = np.zeros(seeds.shape, int)
        places = np.ravel_multi_index((peaks + [span.start for span in box]).T, seeds.shape)
        found[*box] = np.append(0, places + 1)[labels]
        return found

    whole = by_peak([slice(0, n) for n in seeds.shape])
    halves = [[(0, n // 2), (n // 2, n)] if n > 50 else [(0, n)] for n in seeds.shape]
    for tile in product(*halves):
        box = [
            slice(max(a - n, 0), b + n)
            for (a, b), n in zip(tile, model.halo_at(model.spacing), strict=True)
        ]
        core = tuple(slice(*span) for span in tile)
        assert seeds[*box].size < seeds.size
        np.testing.assert_array_equal(by_peak(box)[core], whole[core])


@pytest.mark.parametrize(
    "options", [{"level": 1000.0}, {"level": 10.0}, {"haze": 3}, {"nuclei": 10}], ids=str
)
def test_a_control_has_no_spots(model, options):
    assert len(model.detect(arrays(spots(7, count=0, **options))[0], None, EVEN)[1]) <= 1


def test_saturated_spots_and_single_photons_add_no_spots():
    scene = spots(8, sigma=2, peak=100, count=30, apart=7)
    photons = np.random.default_rng(0).poisson(0.05 + (scene.image - 100).clip(0) / 250)
    for image in (np.minimum(scene.image, 350), photons):
        assert scene.f1(centers(find_spots(image, scene.seeds))) >= 0.95


def test_a_background_stroke_on_a_faint_spot_rejects_its_like(scene):
    bright = spots(9, (128, 128), count=10, peak=40)
    pixels, seeds = (
        np.concatenate(pair, -1) for pair in zip(*map(arrays, (scene, bright)), strict=True)
    )
    seeds[..., :128] = 0
    assert len(SpotModel.fit([(pixels, seeds)], EVEN).detect(pixels, None, EVEN)[1]) > 30
    seeds[:, :64, :128] = 1
    assert len(SpotModel.fit([(pixels, seeds)], EVEN).detect(pixels, None, EVEN)[1]) <= 12


def test_labels_follow_their_peaks_in_raster_order(scene, model):
    labels, peaks = model.detect(*arrays(scene), EVEN)
    assert labels[*peaks.T].tolist() == list(range(1, labels.max() + 1))
    assert peaks.tolist() == sorted(peaks.tolist())
    radius = np.sqrt(np.median(np.bincount(labels.ravel())[1:]) / np.pi)
    assert 1.2 < radius / scene.sigma[0] < 2


def test_a_dab_gives_one_spot_and_a_background_stroke_none(scene, model):
    pixels, seeds = arrays(scene)
    empty = arrays(spots(3, (128, 128), count=0))[0]
    assert len(model.detect(empty, seeds, EVEN)[1]) == 5
    assert len(model.detect(np.zeros_like(empty), seeds, EVEN)[1]) == 5
    struck = np.zeros_like(seeds)
    struck[:, :64] = 1
    labels, peaks = model.detect(pixels, struck, EVEN)
    assert not labels[:, :64].any()
    assert len(peaks) == (scene.places[:, 0] > 63.5).sum()


def test_the_channel_and_dark_spots_are_learnt(scene):
    other = spots(4, (128, 128), count=25, nuclei=4, peak=20).image
    image = np.stack([other, 1000 - scene.image], axis=-1)
    assert scene.f1(centers(find_spots(image, scene.seeds))) >= 0.95
    chosen = find_spots(image, scene.seeds, settings=Settings(channels="2"))
    np.testing.assert_array_equal(chosen, find_spots(image, scene.seeds))


def test_another_magnification_is_followed(model):
    finer = spots(5, sigma=3, count=25)
    assert finer.f1(model.detect(arrays(finer)[0], None, (1, 0.5, 0.5))[1][:, 1:]) >= 0.95
    assert model.halo_at((1, 0.5, 0.5))[1] > model.halo_at(model.spacing)[1]


def test_more_sensitivity_gives_more_spots(model):
    pixels = arrays(spots(6, peak=1, spread=8))[0]
    counts = [len(model.detect(pixels, None, EVEN, level)[1]) for level in (-1, 0, 1)]
    assert counts[0] < counts[1] < counts[2]


def test_storage_gaps_and_hot_pixels_change_nothing(scene):
    places = centers(find_spots(scene.image, scene.seeds))
    flawed = scene.image.copy()
    flawed[5, 5], flawed[100, 9], flawed[64, 120] = np.nan, np.inf, 4000
    flawed.flags.writeable = False
    for image in (flawed, scene.image.astype(">u2"), scene.image.astype(np.int64) - 10**9):
        np.testing.assert_allclose(centers(find_spots(image, scene.seeds)), places, atol=0.5)


def test_bad_input_is_refused(scene, model):
    with pytest.raises(InputError, match="no dabs"):
        find_spots(scene.image, scene.seeds // 2)
    for empty in (np.ones((48, 48)), spots(3, (48, 48), count=0).image):
        with pytest.raises(InputError, match="No dab is on"):
            find_spots(empty, np.pad([[2]], (24, 23)))
    with pytest.raises(InputError, match="shape"):
        find_spots(scene.image, scene.seeds[1:])
    with pytest.raises(InputError, match="sensitivity"):
        find_spots(scene.image, scene.seeds, sensitivity=2)
    with pytest.raises(InputError, match="same channels"):
        model.detect(arrays(scene)[0][:0], None, EVEN)
