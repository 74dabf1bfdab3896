"""A large TIFF is read a window at a time, through tifffile alone, and is never held open."""

import sys

import numpy as np
import psutil
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source
from napari_egsis.io.formats.tiff.pixels import _Pages
from napari_egsis.io.source.image import lazily

PIXELS = np.random.default_rng(0).integers(0, 255, (3, 70, 90), np.uint8)
COLORS = np.moveaxis(PIXELS, 0, -1)
GREY = {"photometric": "minisblack", "metadata": {"axes": "ZYX"}}
TILES = {"tile": (32, 16), "compression": "zlib"}
LAYOUTS = {
    "one block": (PIXELS.astype(">u2"), GREY | {"byteorder": ">"}),
    "tiles": (PIXELS, GREY | TILES),
    "plain tiles": (PIXELS, GREY | {"tile": (32, 16)}),
    "strips": (PIXELS, GREY | {"rowsperstrip": 16, "compression": "lzw", "predictor": True}),
    "bits": (PIXELS > 99, GREY | {"rowsperstrip": 16}),
    "deep tiles": (PIXELS, GREY | TILES | {"tile": (2, 32, 16), "volumetric": True}),
    "JPEG": (COLORS, TILES | {"compression": "jpeg", "photometric": "rgb"}),
    "separate samples": (PIXELS, TILES | {"photometric": "rgb", "planarconfig": "separate"}),
    "axes of length one": (PIXELS[None, :, None, ..., None], TILES | {"photometric": "minisblack"}),
}


@pytest.fixture(params=LAYOUTS)
def path(request, tmp_path):
    pixels, options = LAYOUTS[request.param]
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    return tmp_path / "a.tif"


def opened_lazily(path):
    with lazily():
        return open_source(path)


def test_any_window_is_as_tifffile_reads_it(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "zarr", None)
    monkeypatch.setattr("napari_egsis.io.source.image._TILE", 40)
    source, whole = opened_lazily(path), tifffile.imread(path)
    assert not source.in_memory
    assert_array_equal(source.read(), whole, strict=True)
    for part in (np.s_[-1], np.s_[1:40], np.s_[2::3], np.s_[::-2], np.s_[5:5]):
        index = tuple(part if n > 1 else slice(None) for n in whole.shape)
        assert_array_equal(np.asarray(source.levels[0][index]), whole[index])


def test_pages_take_any_slices_that_dask_may_pass_on(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PIXELS, **GREY | TILES)
    with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
        pages = _Pages(tiff.series[0])
    for index in (np.s_[1, 5:60:7, ::-4], np.s_[::-1, -1], np.s_[0, 9:9], np.s_[2, 33, 17]):
        assert_array_equal(pages[index], PIXELS[index], strict=True)


def test_nothing_is_held_open_between_reads(path):
    source = opened_lazily(path)
    source.read()
    process = psutil.Process()
    maps = process.memory_maps() if hasattr(process, "memory_maps") else []
    assert str(path) not in [held.path for held in process.open_files() + maps]


def test_a_file_that_was_replaced_is_not_read_by_its_old_layout(path):
    source = opened_lazily(path)
    tifffile.imwrite(path, np.zeros((400, 400), np.uint16))
    with pytest.raises(InputError, match=r"a\.tif has changed since it was opened"):
        source.read()


def test_a_file_that_lacks_its_last_bytes_is_refused(path):
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[-1]
        end = page.dataoffsets[-1] + page.databytecounts[-1]
    path.write_bytes(path.read_bytes()[: end - 3])
    for read in (open_source, opened_lazily):
        with pytest.raises(InputError, match="ends before its last plane"):
            read(path)


def test_only_the_tiles_of_the_window_are_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_egsis.io.source.image._TILE", 16)
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, PIXELS[0], **TILES)
    content = bytearray(path.read_bytes())
    with tifffile.TiffFile(path) as tiff:
        for offset in tiff.pages.first.dataoffsets[1:]:
            content[offset : offset + 8] = bytes(8)
    path.write_bytes(content)
    source = opened_lazily(path)
    assert_array_equal(source.region(0, [(3, 32), (0, 16)]).read(), PIXELS[0, 3:32, :16])
    with pytest.raises(InputError, match="cannot be read"):
        source.read()
