"""A box that is given as its outline."""

import numpy as np
import pytest
from scipy import ndimage

import napari_egsis as egsis
from napari_egsis.engine.seeded.evidence.box_outlines import filled_box
from tests.support import disc

SHAPE = (60, 80)
Y, X = np.indices(SHAPE)


def block(*index, shape=SHAPE):
    mask = np.zeros(shape, bool)
    mask[index] = True
    return mask


def outline(mask, width=1):
    """It is open where the mask meets the image's edge."""
    return mask & ~ndimage.binary_erosion(mask, iterations=width, border_value=1)


BOX = block(np.s_[6:56], np.s_[8:60])
CUBOID = block(np.s_[2:18], np.s_[6:36], np.s_[8:40], shape=(20, 40, 44))
SLICE = block(np.s_[9:10], shape=CUBOID.shape)
TUBE = CUBOID & outline(CUBOID[9])
INSIDES = {
    "box": BOX,
    "diamond": abs(Y - 30) + abs(X - 32) < 27,
    "circle": disc(SHAPE, (30, 32), 26),
    "concave": BOX & ~block(np.s_[:30], np.s_[30:]),
    "two": block(np.s_[5:50], np.s_[3:36]) | block(np.s_[9:55], np.s_[42:77]),
    "at an edge": block(np.s_[:40], np.s_[8:60]),
    "at a corner": block(np.s_[10:], np.s_[20:]),
    "cuboid": CUBOID,
    "ball": disc((40, 40, 44), (20, 20, 22), 17),
}


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("name", INSIDES)
def test_a_closed_outline_is_filled_and_a_filled_mask_stays(name, width):
    for given in (outline(INSIDES[name], width), INSIDES[name]):
        np.testing.assert_array_equal(filled_box(given, None)[0], INSIDES[name])


def test_loops_on_slices_and_a_cuboids_edges_are_filled():
    upright = block(np.s_[:], np.s_[20:21], shape=CUBOID.shape)
    faces = sum(CUBOID & ~(np.roll(CUBOID, 1, a) & np.roll(CUBOID, -1, a)) for a in range(3))
    for given, inside in (
        (TUBE & SLICE, CUBOID & SLICE),
        (outline(CUBOID) & upright, CUBOID & upright),
        (TUBE, CUBOID),
        (faces > 1, CUBOID),
    ):
        np.testing.assert_array_equal(filled_box(given, None)[0], inside)


def test_rings_bands_and_crossed_boxes_keep_their_meaning():
    ring = disc(SHAPE, (30, 32), 28) & ~disc(SHAPE, (30, 32), 17)
    crossed = CUBOID & (np.indices(CUBOID.shape)[1:] == 20).any(axis=0)
    for mask in (ring, ring & (X < 40), block(np.s_[9:13]), ~block(np.s_[20:30], 30), crossed):
        np.testing.assert_array_equal(filled_box(mask, None)[0], mask)


@pytest.mark.parametrize(
    "line",
    [
        outline(BOX) & (Y != 30),
        outline(BOX, 4) & ~block(np.s_[28:32], np.s_[:30]),
        X == Y,
        X == 30,
        TUBE & SLICE & (np.arange(44) != 20),
        TUBE & (np.arange(44) != 20),
        np.repeat(TUBE & (np.arange(44) != 20), 3, axis=0),
    ],
    ids=["gaps", "thick", "diagonal", "across", "slice", "tube", "long tube"],
)
def test_an_open_outline_is_refused(line):
    with pytest.raises(egsis.InputError, match="encloses nothing"):
        egsis.segment_box(np.zeros(line.shape), line)


def test_every_entry_gives_what_the_filled_box_gives(scene):
    expected, line = egsis.segment_box(scene.image, BOX), outline(BOX)
    np.testing.assert_array_equal(egsis.segment_box(scene.image, 255 * line), expected)
    np.testing.assert_array_equal(egsis.Segmenter(scene.image).segment_box(line), expected)
    tracked = egsis.track(np.array([scene.image] * 2), box={0: line})
    np.testing.assert_array_equal(tracked[0] > 0, expected == 2)
