"""What changes from one image of an experiment to the next."""

import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.io.cases import load_inputs
from napari_egsis.io.datasets import find_cases
from napari_egsis.io.labels import open_image, open_labels
from tests.support import disc, iou
from tests.wells import well

FIRST, NEXT = well(0), well(1)
Y, X = np.indices(NEXT.image.shape)
NOISE = np.random.default_rng(5).normal(0, 4, NEXT.image.shape)


@pytest.fixture(scope="module")
def classifier():
    return egsis.fit([FIRST.image], [FIRST.seeds], spacing=(0.5, 0.5))


CHANGES = {
    "none": lambda image: image,
    "a tenth of the exposure": lambda image: image / 10,
    "a short exposure with the same read noise": lambda image: (image - 200.0) / 4 + NOISE,
    "a long exposure and an offset": lambda image: image * 90.0 + 33000,
    "a vignette": lambda image: image * (1 - ((Y - 96) ** 2 + (X - 112) ** 2) / 45000),
    "a ramp of twice the contrast": lambda image: image + X * 0.9,
    "uneven staining": lambda image: 200 + (image - 200.0) * (0.5 + X / 150),
    "hot pixels": lambda image: np.where((Y % 37 == 5) & (X % 41 == 7), 65535, image),
    "gaps": lambda image: np.where((Y % 37 == 5) & (X % 41 == 7), np.nan, image),
    "infinities": lambda image: np.where((Y % 37 == 5) & (X % 41 == 7), np.inf, image),
    "an offset past 32-bit floats": lambda image: image.astype(np.uint32) + 2**31,
    "softer focus": lambda image: ndimage.gaussian_filter(image.astype(float), 1.5) + NOISE,
}


@pytest.mark.parametrize("change", CHANGES)
def test_the_nuclei_are_found_after(classifier, change):
    assert iou(classifier.predict(CHANGES[change](NEXT.image)), NEXT.truth) > 0.85


@pytest.mark.parametrize(("fill", "width"), [(0, 2), (0, 150), (np.nan, 150), (65535, 150)])
def test_a_border_without_data(classifier, fill, width):
    image = np.hstack([NEXT.image + 30000, np.full((192, width), fill)])
    assert iou(classifier.predict(image)[:, :190], NEXT.truth[:, :190]) > 0.85


def test_an_empty_well_with_larger_pixels(classifier):
    assert (classifier.predict(200 + NOISE[:80, :80], spacing=(2, 2)) == 1).all()


def test_debris_leaves_the_rest_as_it_was(classifier):
    image = np.pad(NEXT.image, ((0, 0), (0, 100)), "reflect")
    image[disc(image.shape, (90, 290), 25)] = 20000
    assert iou(classifier.predict(image)[:, :224], NEXT.truth) > 0.85


@pytest.mark.parametrize("count", [1, 24])
def test_sparse_and_crowded_wells(classifier, count):
    other = well(2, count=count)
    assert iou(classifier.predict(other.image), other.truth) > 0.85


EMPTY = {
    "noise": 200 + NOISE,
    "a longer exposure": 40 * (200 + NOISE),
    "smoothed noise": 200 + ndimage.gaussian_filter(NOISE, 1),
    "a vignette": (200 + NOISE) * (1 - ((Y - 96) ** 2 + (X - 112) ** 2) / 70000),
    "a ramp without noise": 200 + X / 5,
    "faint dust": 200 + NOISE + 5 * disc(X.shape, (60, 60), 12),
    "a few counts": np.random.default_rng(0).poisson(0.02, X.shape).astype(np.uint8),
    "blurred noise": 200 + 3 * ndimage.gaussian_filter(NOISE, 2),
    "rows that flicker": 200 + NOISE + 2 * NOISE[:, :1],
    "black": np.zeros(X.shape, np.uint8),
    "all gaps": np.full(X.shape, np.nan),
}


@pytest.mark.parametrize("name", EMPTY)
def test_an_empty_well_has_no_objects(classifier, name):
    assert (classifier.predict(EMPTY[name]) == 1).all()


@pytest.mark.parametrize("zoom", [0.5, 1.5, 3])
def test_another_pixel_size(classifier, zoom):
    shape = (int(192 * zoom), int(224 * zoom))
    other = well(3, shape, spacing=(1 / zoom,) * 2, count=6)
    assert iou(classifier.predict(other.image, spacing=(0.5 / zoom,) * 2), other.truth) > 0.85


def test_the_pixel_size_tells_large_objects_from_small_ones():
    def mixed(zoom):
        shape, spacing = (200 * zoom, 200 * zoom), (1 / zoom,) * 2
        large, small = (well(4, shape, n, r, spacing) for n, r in ((5, 14), (14, 5)))
        seeds = np.hstack([large.seeds, small.truth > 1])
        return (
            np.hstack([large.image, small.image]),
            seeds,
            np.hstack([large.truth, 0 * seeds[:, : shape[1]] + 1]),
        )

    image, seeds, _ = mixed(1)
    classifier, (finer, _, truth) = egsis.fit([image], [seeds], spacing=(1, 1)), mixed(3)
    told = iou(classifier.predict(finer, spacing=(1 / 3, 1 / 3)), truth)
    assert told > iou(classifier.predict(finer), truth) + 0.15


def test_dark_objects():
    classifier = egsis.fit([500 - FIRST.image], [FIRST.seeds])
    assert iou(classifier.predict(900 - 2 * NEXT.image), NEXT.truth) > 0.85


def test_strokes_without_noise_serve_images_with_it():
    clean = well(0, noise=0)
    classifier = egsis.fit([clean.image], [clean.seeds])
    assert iou(classifier.predict(NEXT.image), NEXT.truth) > 0.85
    assert (classifier.predict(200 + NOISE) == 1).all()


def test_a_volume_of_thick_slices():
    first, other = (well(n, (14, 96, 96), 4, spacing=(3, 1, 1)) for n in (0, 1))
    classifier = egsis.fit([first.image], [first.seeds], spacing=(3, 1, 1))
    assert iou(classifier.predict(other.image * 3), other.truth) > 0.8
    thinner = well(1, (40, 96, 96), 4)
    assert iou(classifier.predict(thinner.image, spacing=(1, 1, 1)), thinner.truth) > 0.8


def test_classes_by_their_channels():
    def stained(one):
        pieces = ndimage.label(one.truth > 1)[0]
        kinds = np.zeros(pieces.max() + 1, np.uint32)
        kinds[pieces[tuple(one.centres.T)]] = np.resize([7, 70000, 9], len(one.centres))
        truth = np.where(pieces, kinds[pieces], 5)
        glow = [
            np.isin(truth, ids) * 100 + NOISE[::way] for ids, way in (((7, 9), 1), ((9, 70000), -1))
        ]
        return np.array([one.image, *glow, NOISE, NOISE[:, ::-1]]), truth * (one.seeds > 0), truth

    image, seeds, _ = stained(FIRST)
    other, _, truth = stained(NEXT)
    labels = egsis.fit([image], [seeds], channel_axis=0).predict(other)
    assert np.array_equal(labels[*NEXT.centres.T], truth[*NEXT.centres.T])
    assert (labels == truth).mean() > 0.98


def test_a_background_that_is_both_darker_and_brighter_than_the_objects():
    def bands(order):
        levels = np.repeat(order, 56)[None].repeat(192, 0)
        return 100 * levels + NOISE, np.where(levels == 1, 2, 1)

    image, truth = bands([0, 1, 2, 1])
    classifier = egsis.fit([image], [truth * (Y % 64 == 32) * (abs(X % 56 - 28) < 22)])
    assert iou(classifier.predict(image[:, ::-1]), truth[:, ::-1]) > 0.85


def test_regions_far_wider_than_the_filters():
    inside = disc((600, 600), (300, 300), 220)
    image = 100 * inside + np.random.default_rng(0).normal(0, 5, inside.shape)
    seeds = np.zeros(inside.shape, np.uint8)
    seeds[10:14, 20:580], seeds[298:302, 200:400] = 1, 2
    assert (
        iou(egsis.fit([image], [seeds]).predict(np.roll(image, 40, 1)), np.roll(inside, 40, 1) + 1)
        > 0.95
    )


def _with_small_debris(seed):
    one = well(seed, count=8)
    free, image = ~ndimage.maximum_filter(one.truth > 1, 25), one.image.astype(float)
    debris = np.zeros(free.shape, bool)
    for centre in np.random.default_rng(seed).permutation(np.argwhere(free))[:8]:
        debris |= disc(free.shape, centre, 4)
    return one, image + 150 * debris, debris


def test_strokes_on_a_second_image_improve_it_for_a_third(classifier):
    (_, second, debris), (third, image, others) = map(_with_small_debris, (6, 7))
    taught = egsis.fit([FIRST.image, second], [FIRST.seeds, debris.astype(np.uint8)])
    before, after = (one.predict(image) for one in (classifier, taught))
    assert (before[others] == 2).mean() > 0.8 > 0.2 > (after[others] == 2).mean()
    assert iou(after, third.truth) > 0.8


def test_a_dab_removes_one_object_and_another_adds_one(classifier):
    image, seeds = NEXT.image.astype(float), np.zeros_like(NEXT.seeds)
    unwanted, faint = (disc(X.shape, centre, 11) for centre in NEXT.centres[:2])
    image -= ndimage.gaussian_filter((image[faint].max() - 230) * faint, 1)
    for label, (y, x) in zip((1, 2), NEXT.centres, strict=False):
        seeds[y - 1 : y + 2, x - 2 : x + 3] = label
    plain, corrected = classifier.predict(image), classifier.predict(image, seeds)
    assert (plain[faint] == 2).mean() < 0.2 < 0.7 < (corrected[faint] == 2).mean()
    assert (corrected[unwanted] == 2).mean() < 0.1
    elsewhere = ~ndimage.maximum_filter(faint | unwanted, 9)
    assert (plain != corrected)[elsewhere].mean() < 0.001


def test_a_background_stroke_may_graze_an_object(data):
    first, other, *_ = find_cases(data / "plates" / "dim")
    inputs, truth = load_inputs(first), open_labels(first.truths[0]).read()
    seeds = inputs.seeds * (inputs.seeds == 2)
    for row in (60, 150, 240):
        start = min(range(0, 300, 5), key=lambda x: abs((truth[row, x : x + 50] == 2).mean() - 0.2))
        seeds[row - 3 : row + 3, start : start + 50] = 1
    assert (truth[seeds == 1] == 2).mean() > 0.15
    labels = egsis.fit([inputs.image], [seeds]).predict(open_image(other.image).read())
    assert iou(labels, open_labels(other.truths[0]).read()) > 0.85


def test_an_empty_well_is_background_although_no_stroke_lay_on_open_ground(data):
    first = find_cases(data / "plates" / "crowded")[0]
    inputs, inside = load_inputs(first), open_labels(first.truths[0]).read() == 2
    seeds = inputs.seeds * (inputs.seeds == 2)
    seeds[::40][(ndimage.maximum_filter(inside, 5) & ~inside)[::40]] = 1
    classifier = egsis.fit([inputs.image], [seeds])
    for noise in (0, 0.2, 0.5):
        assert (classifier.predict(np.uint8(20 + noise * NOISE)) == 1).all()


def test_the_plates(data):
    """The floors are the best peer's IoU less 0.02, from `python -m benchmarks plates`."""
    floors = {"crowded": 0.874, "dim": 0.898, "membranes": 0.433}
    floors |= {"mitochondria": 0.183, "slide": 0.44, "uneven": 0.604}
    found = {}
    for name in floors:
        first, *others = find_cases(data / "plates" / name)
        inputs = load_inputs(first)
        classifier = egsis.fit([inputs.image], [inputs.seeds])
        pairs = ((open_image(c.image).read(), open_labels(c.truths[0]).read()) for c in others)
        found[name] = np.mean([iou(classifier.predict(image), truth) for image, truth in pairs])
    assert all(found[name] >= floors[name] for name in floors), found
    assert np.mean(list(found.values())) >= 0.67, found
