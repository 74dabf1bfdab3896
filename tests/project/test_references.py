"""A large image is known by a few windows and by its annotated regions."""

import os
from dataclasses import replace

import dask.array
import numpy as np
import pytest
import tifffile
import zarr

from napari_egsis.core.window import Window
from napari_egsis.io.labels import open_image
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Snapshot
from napari_egsis.project.images import Origin, Pixels, ProjectImage
from napari_egsis.project.storage.files import read_project, save_project
from napari_egsis.project.storage.references import (
    OtherPixelsError,
    fingerprint,
    load,
    reference_to,
)
from tests.support import STORED as FILES

STORED = np.random.default_rng(0).integers(0, 999, (6, 6, 100, 100), np.uint16)
SLIDE = STORED.reshape(600, 600)


@pytest.fixture(autouse=True)
def _large(monkeypatch):
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 1000)


def referred(tmp_path, stored, shown):
    tifffile.imwrite(path := tmp_path / "a.tif", stored, photometric="minisblack")
    return reference_to(Pixels.of((shown,), Origin(path)), thorough=True)


@pytest.mark.parametrize(
    "shown", [STORED, STORED.swapaxes(0, 1), STORED.swapaxes(2, 3), STORED[:, 4], STORED[None, 2]]
)
def test_the_layers_pixels_come_back(tmp_path, shown):
    pixels = Pixels((shown.shape,), "uint16", None, reference=referred(tmp_path, STORED, shown))
    load(pixels)
    np.testing.assert_array_equal(pixels.levels[0], shown)


def test_other_pixels_and_alike_channels_are_not_referred_to(tmp_path):
    edited = STORED.copy()
    edited[0, 0, 0, 0] += 1
    assert referred(tmp_path, STORED, edited) is None
    sparse = np.zeros_like(STORED)
    sparse[0, 1, 0, 0] = 9
    assert referred(tmp_path, sparse, dask.array.from_array(sparse[:, 1])) is None


def write_slide(path, changed=None):
    """The pixel that is `changed` lies in none of the windows that a fingerprint samples."""
    pixels = SLIDE.copy()
    if changed:
        pixels[changed] += 1
    assert fingerprint(pixels) == fingerprint(SLIDE)
    if path.suffix == ".zarr":
        zarr.open_array(path, mode="a", shape=pixels.shape, dtype=pixels.dtype)[...] = pixels
    else:
        earlier = path.stat().st_mtime if path.exists() else 0
        tifffile.imwrite(path, pixels)
        os.utime(path, (earlier + 10, earlier + 10))
    return pixels


def saved_on(slide, shown=None):
    """A project on a corner of the slide, with a stroke in the opposite corner too."""
    levels = open_image(slide).levels if shown is None else (shown,)
    image = ProjectImage("slide", Pixels.of(levels, Origin(slide)), {}, {})
    work = Annotation.blank([image], replace(image.whole(0, None), window=((0, 20), (0, 30))))
    work = replace(
        work, strokes=work.strokes.write(np.ones((2, 8), np.uint8), Window((595, 590), (597, 598)))
    )
    save_project(path := slide.with_name("work.egsis"), Snapshot((work,)), lambda *_: None)
    return path


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
@pytest.mark.parametrize("changed", [(19, 29), (596, 597)], ids=["region", "stroke"])
def test_a_change_under_the_work_is_noticed_as_the_project_reopens(tmp_path, name, changed):
    write_slide(slide := tmp_path / name)
    path = saved_on(slide)
    other = write_slide(slide, changed)
    pixels = read_project(path).present.image.pixels
    with pytest.raises(OtherPixelsError):
        load(pixels)
    load(pixels, accept=True)
    load(pixels)
    np.testing.assert_array_equal(pixels.levels[0], other)


@pytest.mark.parametrize("name", ["a.tif", "a.zarr"])
def test_a_file_that_was_written_again_with_the_same_pixels_reopens(tmp_path, name):
    write_slide(slide := tmp_path / name)
    path = saved_on(slide)
    write_slide(slide)
    load(pixels := read_project(path).present.image.pixels)
    np.testing.assert_array_equal(pixels.levels[0], SLIDE)


def test_a_region_is_stored_where_a_lazy_layer_differs_from_its_file(tmp_path):
    shown = write_slide(tmp_path / "other.tif", (19, 29))
    write_slide(slide := tmp_path / "a.tif")
    path = saved_on(slide, dask.array.from_array(shown))
    pixels = read_project(path).present.image.pixels
    assert pixels.reference is None
    np.testing.assert_array_equal(pixels.levels[0][:20, :30], shown[:20, :30])


def test_work_from_when_stage_positions_were_slices_still_finds_its_pixels(monkeypatch):
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 2**27)
    (annotation,) = read_project(FILES / "0.2.0/positions.egsis").annotations
    load(pixels := annotation.image.pixels)
    assert open_image(pixels.path, "0").shape == (2, 24, 24)
    assert np.array_equal(np.asarray(pixels.levels[0]), tifffile.imread(pixels.path))
    assert pixels.shapes[0] == (2, 2, 24, 24)
