"""TIFFs as scientists' programs write them."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_egsis import InputError
from napari_egsis.io.labels import open_image, open_labels
from napari_egsis.io.source import image as image_module

PLANE = np.arange(48, dtype=np.uint8).reshape(6, 8)
STACK = np.arange(5 * 48, dtype=np.uint16).reshape(5, 6, 8)
COLORS = np.random.default_rng(0).integers(0, 65536, (3, 256), np.uint16)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (PLANE % 3 == 0, {}),
        (PLANE % 3 == 0, {"metadata": None}),
        (PLANE, {"photometric": "miniswhite"}),
        (STACK, {"photometric": "miniswhite"}),
        (PLANE, {"colormap": COLORS}),
        (PLANE, {"colormap": COLORS, "imagej": True}),
        (PLANE, {"colormap": np.outer([0, 257, 0], range(256)).astype("u2"), "metadata": None}),
        *(
            (PLANE, {"photometric": kind, "extratags": [(274, "H", 1, turn, True)]})
            for kind in ("minisblack", "miniswhite")
            for turn in (3, 6)
        ),
        (STACK, {"byteorder": ">", "bigtiff": True}),
    ],
)
@pytest.mark.parametrize("read", [open_image, open_labels])
def test_how_it_asks_to_be_displayed_changes_no_value(path, values, options, read):
    tifffile.imwrite(path, values, **options)
    np.testing.assert_array_equal(read(path).read(), values)


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"compression": "zlib"}])
@pytest.mark.parametrize("planes", [STACK, np.stack([STACK.astype("u1")] * 3, axis=-1)])
def test_a_stack_that_was_written_plane_by_plane(path, options, planes):
    for plane in planes:
        tifffile.imwrite(path, plane, append=True, **options)
    source = open_image(path)
    np.testing.assert_array_equal(source.read(), planes)
    assert source.names == "ZYXC"[: planes.ndim]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("count", [3, 4])
def test_planes_that_tifffile_stored_as_colors(path, count):
    tifffile.imwrite(path, STACK[:count], photometric="rgb", planarconfig="separate")
    source = open_image(path)
    np.testing.assert_array_equal(source.read(), STACK[:count])
    assert (source.names, source.geometry["Z"].stated) == ("ZYX", False)


@pytest.mark.parametrize(("fourth", "kept"), [(PLANE, 4), (np.full_like(PLANE, 255), 3)])
def test_a_fourth_sample_stays_unless_it_is_opaque(path, fourth, kept):
    pixels = np.dstack([PLANE, PLANE + 1, PLANE + 2, fourth])
    tifffile.imwrite(path, pixels, photometric="rgb")
    np.testing.assert_array_equal(open_image(path).read(), pixels[..., :kept])


@pytest.mark.parametrize("ome", [False, True])
def test_unlike_series_are_listed_and_one_is_chosen(path, ome):
    with tifffile.TiffWriter(path, ome=ome) as tiff:
        tiff.write(PLANE)
        tiff.write(STACK, metadata={"axes": "ZYX", "Name": "deep", "PhysicalSizeZ": 3})
    with pytest.raises(InputError, match=r"2 images.*--series.*\(6, 8\).*\(5, 6, 8\)"):
        open_image(path)
    np.testing.assert_array_equal(open_image(path, "1").read(), STACK)
    assert not ome or open_image(path, "deep").geometry["Z"].step == 3
    with pytest.raises(InputError, match="no series '2'"):
        open_image(path, "2")


def test_like_ome_images_are_places_and_not_slices(path):
    with tifffile.TiffWriter(path, ome=True) as tiff:
        for plane in STACK:
            tiff.write(plane)
    with pytest.raises(InputError, match="5 images"):
        open_image(path)


def test_a_thumbnail_is_no_series(path):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(STACK)
        tiff.write(PLANE[::2, ::2], subfiletype=1)
    assert open_image(path).shape == STACK.shape


@pytest.mark.parametrize("small", [True, False])
def test_a_pyramid_has_its_levels(path, monkeypatch, small):
    monkeypatch.setattr(image_module, "IN_MEMORY_BYTES", 2**27 * small)
    pixels = np.arange(2 * 64 * 96, dtype=np.uint16).reshape(2, 64, 96)
    with tifffile.TiffWriter(path, ome=True) as tiff:
        options = {"tile": (16, 16), "compression": "zlib"}
        tiff.write(pixels, subifds=1, metadata={"axes": "CYX", "PhysicalSizeX": 0.5}, **options)
        tiff.write(pixels[:, ::2, ::2], subfiletype=1, **options)
    source = open_image(path)
    assert source.in_memory == small
    np.testing.assert_array_equal(source.read(), pixels)
    part = source.region(1, [(0, 2), (4, 10), (8, 20)])
    np.testing.assert_array_equal(part.read(), pixels[:, 8:20:2, 16:40:2])
    assert (part.geometry["X"].step, part.geometry["X"].origin) == (1, 8.25)


@pytest.mark.parametrize(
    "options",
    [{}, {"imagej": True}, {"ome": True}, {"metadata": None}, {"compression": "zlib"}],
)
@pytest.mark.parametrize("kept", [0.3, 0.55])
def test_a_stack_that_was_cut_short_is_refused(path, options, kept):
    tifffile.imwrite(path, np.random.default_rng(0).integers(0, 255, (8, 60, 80), "u1"), **options)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"a\.tif cannot be read"):
        open_image(path).read()


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ({"resolution": (2e4, 1e4), "resolutionunit": "centimeter"}, "0.0001 × 5e-05 cm"),
        ({"resolution": (300, 300), "resolutionunit": "inch"}, "1 × 1"),
        ({"resolution": (28.35, 28.35), "resolutionunit": "centimeter"}, "1 × 1"),
        ({"resolution": (72, 72), "resolutionunit": "none"}, "1 × 1"),
        *(
            ({"resolution": (4, 2), "imagej": True, "metadata": {"unit": unit}}, "0.5 × 0.25 µm")
            for unit in ("um", "micron", "Microns", "\\u00B5m")
        ),
        ({"resolution": (4, 2), "imagej": True, "metadata": {"unit": "pixel"}}, "0.5 × 0.25"),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0, "PhysicalSizeY": 0}}, "1 × 1"),
    ],
)
def test_a_pixel_size_and_what_is_none(path, options, size):
    tifffile.imwrite(path, PLANE, **options)
    assert open_image(path).geometry.pixel_size() == size


def test_imagej_leaves_out_a_spacing_of_one(path):
    metadata = {"axes": "ZYX", "unit": "um"}
    tifffile.imwrite(path, STACK, imagej=True, resolution=(4, 4), metadata=metadata)
    source = open_image(path)
    assert source.geometry.spacing == (1, 0.25, 0.25)
    assert "no distance between slices" in source.assumptions[0]


def test_a_tiff_under_another_ending(tmp_path):
    tifffile.imwrite(tmp_path / "a.stack", STACK)
    np.testing.assert_array_equal(open_image(tmp_path / "a.stack").read(), STACK)


def test_a_stack_from_pillow(path):
    first, *others = map(Image.fromarray, STACK)
    first.save(path, save_all=True, append_images=others)
    np.testing.assert_array_equal(open_image(path).read(), STACK)


@pytest.mark.parametrize(
    ("metadata", "names", "size"),
    [
        ({"unit": "nm", "zunit": "\\u00B5m"}, "ZYX", "1000 × 0.25 × 0.25 nm"),
        ({"unit": "um", "finterval": 30}, "TYX", "0.25 × 0.25 µm"),
        ({"unit": "px", "spacing": 1}, "ZYX", "1 × 0.25 × 0.25"),
    ],
)
def test_what_imagejs_slices_are(path, metadata, names, size):
    metadata = {"axes": "ZYX", **metadata}
    tifffile.imwrite(path, STACK, imagej=True, resolution=(4, 4), metadata=metadata)
    assert (open_image(path).names, open_image(path).geometry.pixel_size()) == (names, size)


def test_a_compressed_hyperstack_that_lacks_its_last_page(path):
    tifffile.imwrite(path, STACK, imagej=True, compression="zlib", metadata={"axes": "TYX"})
    with tifffile.TiffFile(path) as tiff:
        end = tiff.pages[-1].offset
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(InputError, match="ends before its last plane"):
        open_image(path)
