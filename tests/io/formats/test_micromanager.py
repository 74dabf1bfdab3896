"""Micro-Manager's image stacks, NDTiff and single planes."""

import json

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source, stored_files
from napari_egsis.io.source.image import lazily
from tests.io.formats.tiff_files import numbered, times_of, titles_of, write_mmstack, write_ndtiff

PIXELS = numbered(2, 3, 4, 2, 6, 8)
"""Positions, frames, slices, channels, rows and columns."""
SITES, SECONDS = ("A1-Site_0", "A1-Site_1"), (0, 4.5, 65)
SUMMARY = {"ChNames": ["DAPI", "GFP"], "z-step_um": -2, "Interval_ms": 5000, "Positions": 2}


def planes(keep=lambda p, t, z, c: True):
    return {
        (c, z, t, p): (
            PIXELS[p, t, z, c],
            {
                "PixelSizeUm": 0.65,
                "PositionName": SITES[p],
                "ElapsedTime-ms": 1000 * SECONDS[t] * (1 + p) + 300 + 20 * z + c,
            },
        )
        for t, p, c, z in np.ndindex(3, 2, 2, 4)
        if keep(p, t, z, c)
    }


def check(source, position):
    source = source.ordered("TZCYX")
    assert (source.names, source.channel_names) == ("TZCYX", ("DAPI", "GFP"))
    assert_array_equal(source.read(), PIXELS[position])
    assert source.geometry.pixel_size() == "2 × 0.65 × 0.65 µm"
    assert times_of(source) == [seconds * (1 + position) for seconds in SECONDS]


def test_positions_are_series_with_their_names_and_times(tmp_path):
    path = write_mmstack(tmp_path / "a_MMStack.ome.tif", planes(), SUMMARY)
    assert titles_of(path) == list(SITES)
    check(open_source(path, SITES[1]), 1)
    with lazily():
        check(open_source(path, "0"), 0)


@pytest.mark.parametrize("slices_first", [True, False])
def test_the_axes_are_in_tifffiles_order(tmp_path, slices_first):
    summary = SUMMARY | {"Positions": 1, "SlicesFirst": slices_first}
    path = write_mmstack(tmp_path / "a.tif", planes(lambda p, *_: p == 0), summary)
    with tifffile.TiffFile(path) as tiff:
        assert open_source(path).names == tiff.series[0].axes
    check(open_source(path), 0)


def test_a_file_per_position_holds_only_that_position(tmp_path):
    paths = [tmp_path / f"a_MMStack_{site}.ome.tif" for site in SITES]
    for position, path in enumerate(paths):
        write_mmstack(path, planes(lambda p, *_, own=position: p == own), SUMMARY)
    for position, path in enumerate(paths):
        assert stored_files(path) == [path]
        check(open_source(path), position)


def test_a_stack_that_is_continued_in_further_files(tmp_path):
    paths = [tmp_path / f"a_MMStack_A1-Site_0{n}.ome.tif" for n in ("", "_1", "_2")]
    for frame, path in enumerate(paths):
        write_mmstack(path, planes(lambda p, t, *_, own=frame: (p, t) == (0, own)), SUMMARY)
    for path in paths:
        assert sorted(stored_files(path)) == paths
        check(open_source(path), 0)
    paths[1].unlink()
    with pytest.raises(InputError, match=r"Site_0_1\.ome\.tif is missing"):
        open_source(paths[2])


def test_an_unfinished_last_frame_is_left_out(tmp_path):
    taken = planes(lambda p, t, z, c: p == 0 and (t < 2 or c == 0))
    source = open_source(write_mmstack(tmp_path / "a.tif", taken, SUMMARY | {"Frames": 100}))
    assert_array_equal(source.read(), PIXELS[0, :2])
    assert "stopped within its last frame" in source.assumptions[0]


def test_planes_that_were_never_taken_are_not_read_as_zeros(tmp_path):
    taken = planes(lambda p, t, z, c: p == 0 and (c == 0 or z == 0))
    with pytest.raises(InputError, match="lacks the plane of time 0, slice 1 and channel 1"):
        open_source(write_mmstack(tmp_path / "a.tif", taken, SUMMARY))


def test_without_a_calibration_the_tags_are_none_either(tmp_path):
    meta = {"PixelSizeUm": 0}
    taken = {(0, z, t, 0): (PIXELS[0, t, z, 0], meta) for t, z in np.ndindex(2, 2)}
    source = open_source(write_mmstack(tmp_path / "a.tif", taken, SUMMARY))
    assert (source.geometry.pixel_size(), times_of(source)) == ("1 × 1 × 1", [0, 5])


def test_the_ome_xml_serves_where_the_planes_say_nothing(tmp_path):
    images = "".join(
        f'<Image Name="a"><StageLabel Name="{site}"/><Pixels PhysicalSizeX="0.5" '
        'PhysicalSizeY="0.5" PhysicalSizeZ="3"><TiffData/></Pixels></Image>'
        for site in SITES
    )
    taken = {(0, z, 0, p): (PIXELS[p, 0, z, 0], {"Camera": "a"}) for p, z in np.ndindex(2, 2)}
    path = write_mmstack(tmp_path / "a.tif", taken, {}, f"<OME>{images}</OME>")
    assert open_source(path, SITES[1]).geometry.pixel_size() == "3 × 0.5 × 0.5 µm"


def test_ndtiff(tmp_path):
    listed = [
        (
            {"position": SITES[p], "channel": ("DAPI", "GFP")[c], "z": z - 2, "time": t},
            pixels,
            meta | {"ZPosition_um_Intended": 2 * z},
        )
        for (c, z, t, p), (pixels, meta) in planes().items()
    ]
    path = write_ndtiff(tmp_path / "a_NDTiffStack.tif", listed)
    assert titles_of(path) == list(SITES)
    check(open_source(path, SITES[1]), 1)
    _, index = stored_files(path)
    index.unlink()
    with pytest.raises(InputError, match=r"NDTiff\.index is missing"):
        open_source(path)


def test_a_plane_in_its_own_file(tmp_path):
    info = json.dumps({"Channel": "GFP", "ElapsedTime-ms": 2500, "ZPositionUm": 12.5})
    options = {"resolution": (2e4, 2e4), "resolutionunit": "centimeter", "imagej": True}
    metadata = {"unit": "um", "Info": info}
    tifffile.imwrite(tmp_path / "a.tif", PIXELS[0, 0, 0, 0], metadata=metadata, **options)
    source = open_source(tmp_path / "a.tif")
    assert (source.geometry.pixel_size(), source.channel_names) == ("0.5 × 0.5 µm", ("GFP",))
    assert (source.acquired, source.height) == (2.5, 12.5)
