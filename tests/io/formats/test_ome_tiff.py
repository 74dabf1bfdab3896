"""OME-TIFF: companion files, sets of files, time stamps, further axes and previews."""

import re
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

from napari_egsis import InputError
from napari_egsis.io.formats.endings import open_source, stored_files, write_labels
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source, lazily
from tests.io.formats.tiff_files import numbered, times_of, titles_of, write_described

PIXELS = numbered(2, 3, 6, 8)
"""Wells, frames, rows and columns."""
ROOT = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'


def write_set(folder, holder):
    """A file for each well and frame. The XML is in the file `holder`, or in all of them."""
    names = [[f"{well}_t{t}.ome.tif" for t in range(3)] for well in "AB"]
    images = "".join(
        f'<Image Name="{own[0][0]}"><Pixels DimensionOrder="XYZCT" Type="uint16" SizeX="8" '
        'SizeY="6" SizeZ="1" SizeC="1" SizeT="3" PhysicalSizeX="0.5" PhysicalSizeY="0.5">'
        + "".join(
            f'<TiffData FirstT="{t}" IFD="0"><UUID FileName="{name}">urn:{name}</UUID></TiffData>'
            for t, name in enumerate(own)
        )
        + "</Pixels></Image>"
        for own in names
    )
    for name, plane in zip(np.ravel(names), PIXELS.reshape(-1, 6, 8), strict=True):
        inner = images if holder in (None, name) else f'<BinaryOnly MetadataFile="{holder}"/>'
        options = {"description": ROOT.format(f"urn:{name}", inner), "resolution": (1e4, 1e4)}
        write_described(folder / name, (plane, options), resolutionunit="centimeter")
    if holder and holder.endswith(".ome"):
        (folder / holder).write_text(ROOT.format("urn:companion", images))
    return [[folder / name for name in own] for own in names]


def test_a_file_opens_its_whole_image_through_the_companion(tmp_path):
    for well, paths in enumerate(write_set(tmp_path, "plate.companion.ome")):
        assert stored_files(paths[1]) == [paths[1], *paths[::2], tmp_path / "plate.companion.ome"]
        source = open_source(paths[1])
        assert (source.names, source.geometry.pixel_size()) == ("TYX", "0.5 × 0.5 µm")
        assert_array_equal(source.read(), PIXELS[well])


@pytest.mark.parametrize("holder", [None, "A_t0.ome.tif"])
def test_any_file_of_a_set_offers_its_images(tmp_path, holder):
    first, second = write_set(tmp_path, holder)
    assert (titles_of(second[2]), sorted(stored_files(second[2]))) == (["A", "B"], first + second)
    assert_array_equal(open_source(second[2], "A").read(), PIXELS[0])
    with lazily():
        assert_array_equal(open_source(first[0], "B").read(), PIXELS[1])


@pytest.mark.parametrize("name", ["plate.companion.ome", "A_t2.ome.tif"])
def test_a_missing_file_is_named(tmp_path, name):
    paths, _ = write_set(tmp_path, "plate.companion.ome")
    (tmp_path / name).unlink()
    with pytest.raises(InputError, match=rf"{name}.*Copy"):
        open_source(paths[0])


def test_a_companion_that_was_rewritten_is_read_again(tmp_path):
    paths, _ = write_set(tmp_path, "plate.companion.ome")
    assert open_source(paths[0]).geometry["X"].step == 0.5
    companion = tmp_path / "plate.companion.ome"
    companion.write_text(companion.read_text().replace('"0.5"', '"0.25"'))
    assert open_source(paths[0]).geometry["X"].step == 0.25


@pytest.mark.parametrize("own", ["", 'UUID="urn:1"'])
def test_a_renamed_file_still_holds_its_planes(tmp_path, own):
    xml = (
        f'<OME {own}><Image><Pixels DimensionOrder="XYZCT" SizeX="8" SizeY="6" SizeZ="1" SizeC="1" '
        'SizeT="1"><TiffData><UUID FileName="old.tif">urn:1</UUID></TiffData></Pixels></Image>'
        "</OME>"
    )
    path = write_described(tmp_path / "new.tif", (PIXELS[0, 0], {"description": xml}))
    assert_array_equal(open_source(path).read(), PIXELS[0, 0])


def test_files_that_share_one_uuid_are_told_apart_by_name(tmp_path):
    paths, others = write_set(tmp_path, None)
    for path in paths + others:
        path.write_bytes(re.sub(rb"urn:\w_t\d", b"urn:same", path.read_bytes()))
    assert_array_equal(open_source(paths[1], "A").read(), PIXELS[0])


def test_channels_in_color_are_series(tmp_path):
    pixels, names = numbered(2, 6, 8, 3), {"Name": ["bright", "polarized"]}
    metadata = {"axes": "CYXS", "Name": "a", "Channel": names}
    tifffile.imwrite(path := tmp_path / "a.ome.tif", pixels, photometric="rgb", metadata=metadata)
    assert titles_of(path) == ["a bright", "a polarized"]
    assert_array_equal(open_source(path, "1").read(), pixels[1])


def test_only_the_files_of_the_chosen_image_are_opened(tmp_path):
    first, second = write_set(tmp_path, "A_t0.ome.tif")
    for path in second:
        path.unlink()
    assert titles_of(first[1]) == ["A", "B"]
    assert_array_equal(open_source(first[1], "A").read(), PIXELS[0])


def test_time_stamps_count_before_the_interval(tmp_path):
    planes = {"DeltaT": [500, 2500, 9500, 600, 2600, 9600], "DeltaTUnit": ["ms"] * 6}
    planes |= {"PositionZ": [2] * 6, "PositionZUnit": ["mm"] * 6}
    metadata = {"axes": "CTYX", "TimeIncrement": 1, "AcquisitionDate": "1970-01-01T00:01:00"}
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, PIXELS, photometric="minisblack", metadata=metadata | {"Plane": planes})
    source = open_source(path)
    assert (times_of(source), source.acquired, source.height) == ([0, 2, 9], 60.5, 2000)


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".ome.zarr", ".nii.gz"])
def test_labels_keep_uneven_times(tmp_path, ending):
    space = (Axis(name, 0.5, "micrometer") for name in "YX")
    labels = Source((PIXELS[0],), Geometry((Axis("T").at([0, 0.5, 7], "min"), *space)))
    write_labels(tmp_path / f"a{ending}", labels)
    assert times_of(open_source(tmp_path / f"a{ending}")) == pytest.approx([0, 30, 420])
    if ending == ".ome.tif":
        assert b'DeltaT="420.0"' in (tmp_path / "a.ome.tif").read_bytes()


@pytest.mark.parametrize(("axes", "word"), [("AZYX", "angle"), ("HZYX", "lifetime")])
def test_a_further_axis_is_never_slices_or_frames(tmp_path, axes, word):
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, PIXELS, photometric="minisblack", metadata={"axes": axes, "Name": "a"})
    assert titles_of(path) == [f"a {word} 0", f"a {word} 1"]
    source = open_source(path, "1")
    assert source.names == "ZYX"
    assert_array_equal(source.read(), PIXELS[1])


def write_images(path, images):
    with tifffile.TiffWriter(path) as tiff:
        for name, shape, size in images:
            sizes = {"PhysicalSizeX": size, "PhysicalSizeY": size} if size else {}
            tiff.write(np.zeros(shape, np.uint8), metadata={"Name": name, **sizes})
    return path


@pytest.mark.parametrize(
    "label", ["label image", "Label", "a.svs [macro image]", "a.vsi - overview"]
)
def test_a_converted_slides_previews_are_not_offered(tmp_path, label):
    images = [(label, (9, 9), 0), ("a #1", (64, 96), 0.5), ("a #2", (16, 24), 2), ("", (8, 12), 0)]
    path = write_images(tmp_path / "a.ome.tif", [*images, ("region 2", (32, 48), 0.5)])
    assert titles_of(path) == ["a #1", "region 2"]
    assert open_source(path, label).shape == (9, 9)


def test_a_mask_called_label_and_a_coarser_field_are_offered(tmp_path):
    images = [("cells", (64, 96), 0.5), ("label", (64, 96), 0.5), ("coarse", (32, 48), 1)]
    assert titles_of(write_images(tmp_path / "a.ome.tif", images)) == ["cells", "label", "coarse"]


def test_a_converted_screen_resolution_is_no_pixel_size(tmp_path):
    path = write_images(tmp_path / "a.ome.tif", [("a", (6, 8), 352.7778)])
    assert not open_source(path).geometry.calibrated
    size = Geometry(tuple(Axis(name, 25400 / 72, "micrometer") for name in "YX"))
    write_labels(path, replace(Source.of(PIXELS[0, 0]), geometry=size))
    assert open_source(path).geometry == size
