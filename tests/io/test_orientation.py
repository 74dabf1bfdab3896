"""Masks of photographs with an EXIF rotation. Pillow says what is upright."""

import numpy as np
import pytest
from PIL import Image

from napari_egsis.io.cases import Case, load_inputs, load_truths
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.source.image import Source
from napari_egsis.io.source.orientation import OrientationError
from napari_egsis.io.source.overrides import Overrides
from tests.support import exif, save, upright

TURNED = pytest.mark.parametrize("tag", range(2, 9))
SHAPES = pytest.mark.parametrize("width", [60, 80])


def case_of(folder, scene, tag, width, seeds="seeds.png"):
    image = save(folder / "a.jpg", scene.image[:, -width:], exif=exif(tag))
    strokes = scene.seeds[:, -width:].copy()
    strokes[0, :5] = 1  # So that no turn leaves them as they are.
    return Case("a", image, folder / seeds, (folder / "truth.png",)), strokes


@TURNED
@SHAPES
@pytest.mark.parametrize("drawn", ["upright", "stored"])
def test_a_mask_lines_up_by_its_shape_or_is_asked_about(scene, tmp_path, tag, width, drawn):
    case, seeds = case_of(tmp_path, scene, tag, width)
    for path in (case.seeds, *case.truths):
        save(path, upright(seeds, tag) if drawn == "upright" else seeds)
    unclear = tag < 5 or width == 60
    if unclear:
        with pytest.raises(OrientationError, match=r"EXIF.*--masks upright.*--masks stored"):
            load_inputs(case)
    inputs = load_inputs(case, Overrides(masks=drawn if unclear else None))
    np.testing.assert_array_equal(inputs.seeds, seeds)
    np.testing.assert_array_equal(load_truths(case, inputs.source)[0].labels, seeds)
    np.testing.assert_array_equal(inputs.image, Image.open(case.image))


@pytest.mark.parametrize("name", ["a.png", "a.bmp", "a.tif"])
def test_our_own_labels_need_no_answer_and_take_none(scene, tmp_path, name):
    case, seeds = case_of(tmp_path, scene, 3, 80, name)
    write_labels(case.seeds, Source.of(seeds))
    for masks in (None, "upright"):
        np.testing.assert_array_equal(load_inputs(case, Overrides(masks=masks)).seeds, seeds)


@TURNED
@SHAPES
def test_a_png_result_has_its_photographs_tag(scene, tmp_path, tag, width):
    case, seeds = case_of(tmp_path, scene, tag, width)
    write_labels(case.seeds, open_source(case.image).labelled(seeds))
    assert Image.open(case.seeds).getexif() == exif(tag)
    np.testing.assert_array_equal(load_inputs(case).seeds, seeds)


def test_a_mask_with_another_tag_lines_up_as_both_are_shown(scene, tmp_path):
    case, seeds = case_of(tmp_path, scene, 3, 80)
    save(case.seeds, upright(upright(seeds, 3), 8), exif=exif(6))
    np.testing.assert_array_equal(load_inputs(case).seeds, seeds)


def test_without_a_rotation_nothing_is_asked_or_turned(scene, tmp_path):
    case, seeds = case_of(tmp_path, scene, 0, 80)
    save(case.seeds, seeds, exif=exif(3))
    np.testing.assert_array_equal(load_inputs(case).seeds, seeds)
