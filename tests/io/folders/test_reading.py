"""Folders of real files: what is listed, and the pixels that the parts make."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_egsis as egsis
from napari_egsis.io.datasets import find_cases, locate_case
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.labels import open_image
from napari_egsis.io.source import image as image_module
from tests.io.formats.dicom_files import write_series
from tests.io.formats.tiff_files import write_metaseries

STACK = np.random.default_rng(0).integers(0, 4000, (2, 3, 4, 10, 12), np.uint16)
PLANE = STACK[0, 0, 0]
GUID = "0A1B2C3D-4E5F-4A9B-8C1D-2E3F4A5B6C7D"


def save(path, pixels=PLANE, size=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if size:
        options |= {"imagej": True, "resolution": (1 / size,) * 2, "metadata": {"unit": "um"}}
    tifffile.imwrite(path, pixels, **options)


def opened(folder, pattern=None):
    (one,) = list_images(folder, pattern).inputs
    return open_image(one.path, one.series, one.parts)


@pytest.fixture
def planes(tmp_path):
    for c, t, z in np.ndindex(STACK.shape[:3]):
        save(tmp_path / f"TimePoint_{t + 1}/ZStep_{z + 1}/p_B02_w{c + 1}.tif", STACK[c, t, z], 0.5)
    return tmp_path


@pytest.mark.parametrize("limit", [2**27, 1000, 100], ids=["small", "large", "large files"])
def test_planes_make_their_stack(planes, monkeypatch, limit):
    monkeypatch.setattr(image_module, "IN_MEMORY_BYTES", limit)
    (image,) = egsis.read_images(planes)
    assert (image.name, image.axes, image.well, len(image.files)) == ("p_B02", "CTZYX", "B02", 24)
    assert (image.spacing[1:], image.unit) == ((0.5, 0.5), "micrometer")
    assert isinstance(image.pixels, np.ndarray) == (limit > STACK.nbytes)
    assert np.array_equal(np.asarray(image.pixels), STACK)
    assert np.array_equal(np.asarray(image.pixels[1, 2, 1:3, 4, 2:9]), STACK[1, 2, 1:3, 4, 2:9])


def test_a_large_stack_reads_only_the_files_that_are_asked_for(planes, monkeypatch):
    monkeypatch.setattr(image_module, "IN_MEMORY_BYTES", 1000)
    pixels = opened(planes).levels[0]
    (planes / "TimePoint_3/ZStep_4/p_B02_w2.tif").unlink()
    assert np.array_equal(np.asarray(pixels[:, 1]), STACK[:, 1])
    with pytest.raises(egsis.InputError, match=r"p_B02_w2\.tif"):
        np.asarray(pixels[1, 2])


def test_listing_decodes_no_pixels(planes, monkeypatch):
    save(planes / "TimePoint_1/ZStep_1/other.tif")
    for owner in (tifffile.TiffPage, tifffile.TiffFile, tifffile.TiffPageSeries):
        monkeypatch.setattr(owner, "asarray", lambda *_, **__: pytest.fail("It read pixels."))
    assert len(list_images(planes).inputs) == 2


def test_files_keep_their_own_slices_also_where_tifffile_calls_them_channels(tmp_path):
    for c, t in np.ndindex(2, 3):
        save(
            tmp_path / f"a_t00{t}_ch{c + 1}.tif",
            STACK[c, t],
            imagej=True,
            metadata={"mode": "grayscale"},
        )
    image = opened(tmp_path)
    assert image.names == "CTZYX"
    assert np.array_equal(image.read(), STACK)


def test_channels_of_other_types_and_in_color_lose_nothing(tmp_path):
    colors = np.moveaxis(STACK[0, 0, :3] // 16, 0, -1).astype(np.uint8)
    Image.fromarray(colors).save(tmp_path / "a_BF.png")
    save(tmp_path / "a_DAPI.tif")
    image = opened(tmp_path)
    assert image.channel_names == ("BF red", "BF green", "BF blue", "DAPI")
    assert np.array_equal(image.read(), [*np.moveaxis(colors, -1, 0), PLANE])


def test_frames_in_color_stay_so(tmp_path):
    frames = np.moveaxis(STACK[0, :, :3] // 16, 1, -1).astype(np.uint8)
    for t, frame in enumerate(frames):
        Image.fromarray(frame).save(tmp_path / f"frame_{t}.png")
    image = opened(tmp_path)
    assert (image.names, image.rgb) == ("TYXC", True)
    assert np.array_equal(image.read(), frames)


def test_times_in_the_names_are_the_frames_times(tmp_path):
    for minutes in (5, 15, 60):
        save(tmp_path / f"a_{minutes}min.tif")
    time = opened(tmp_path, "*_{minutes}min").geometry["T"]
    assert ([time.position(t) for t in range(3)], time.unit) == ([300, 900, 3600], "second")
    assert list_images(tmp_path, "*_{minutes}min").inputs[0].name == "a"


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [
        ("a_ch2", {"pixels": PLANE[1:]}, r"has the shape \(9, 12\)"),
        ("a_ch2", {"size": 1.0}, "has pixels of 1 × 1 µm"),
        ("a_t002", {"pixels": PLANE.astype(np.uint8)}, "holds uint8"),
    ],
)
def test_unlike_files_are_not_joined(tmp_path, second, options, cause):
    save(tmp_path / f"{second[:-1]}1.tif", size=0.5)
    save(tmp_path / f"{second}.tif", **options)
    with pytest.raises(egsis.InputError, match=rf"{second}\.tif {cause}"):
        opened(tmp_path)


def test_each_file_that_is_no_specimen_is_named(tmp_path):
    for name in ("slide", f"A01_s1_w1{GUID}", f"A01_s1_w1_thumb{GUID}", "slide_label", "out/x"):
        save(tmp_path / f"{name}.tif")
    for name in ("plate.HTD", "cells.oir", ".DS_Store", "Thumbs.db", "._slide.tif"):
        (tmp_path / name).write_bytes(b"0")
    listing = list_images(tmp_path)
    assert [one.name for one in listing.inputs] == [f"A01_s1_w1{GUID}", "slide"]
    reasons = {path.name.removesuffix(f"{GUID}.tif"): why for path, why in listing.skipped.items()}
    assert "Olympus" in reasons.pop("cells.oir")
    assert reasons == {
        "A01_s1_w1_thumb": "a thumbnail",
        "slide_label.tif": "a label, overview or overlay picture",
        "plate.HTD": "not an image",
        "out": "a folder",
    }
    assert all(path.name in " ".join(listing.summary()) for path in listing.skipped)


def test_projections_are_no_planes_and_a_pattern_can_choose_them(planes):
    for name in ("TimePoint_1/p_B02_w1.tif", "TimePoint_1/ZStep_0/p_B02_w1.tif"):
        save(planes / name)
    assert opened(planes).shape == STACK.shape
    assert len(list_images(planes).skipped) == 2
    assert opened(planes, "*/*_{well}_w{channel}").shape == PLANE.shape


def test_merged_images_alone_are_specimens(tmp_path):
    for name in ("control_merged", "control_2_merged", "treated_overview", "left_thumb"):
        save(tmp_path / f"{name}.tif")
    assert len(list_images(tmp_path).inputs) == 4


@pytest.mark.parametrize("seeds", [["A01"], ["A01_w2"], ["A01_w1", "A01_w2"]])
def test_seeds_may_be_named_for_the_field_or_for_its_files(tmp_path, seeds):
    for name in ("A01_w1", "A01_w2", "A02_w1", "A02_w2"):
        save(tmp_path / f"images/{name}.tif")
    for name in seeds:
        save(tmp_path / f"seeds/{name}.tif")
    first, second = find_cases(tmp_path)
    assert (first.name, first.problem, first.seeds.stem) == ("A01", "", seeds[0])
    assert (len(first.input_files()), second.seeds) == (3, None)
    assert locate_case(tmp_path / "images/A01_w2.tif") == locate_case(first.seeds) == first


def test_unlike_seeds_for_some_channels_are_refused_and_for_all_make_cases(tmp_path):
    for c in (1, 2, 3):
        save(tmp_path / f"images/A01_w{c}.tif")
        save(tmp_path / f"seeds/A01_w{c}.tif", PLANE + c)
    assert [(case.parts, case.problem) for case in find_cases(tmp_path)] == [(None, "")] * 3
    (tmp_path / "seeds/A01_w3.tif").unlink()
    assert "are for one image" in find_cases(tmp_path)[0].problem


def test_frames_with_seeds_of_their_own_are_cases(tmp_path):
    for t, c in np.ndindex(3, 2):
        save(tmp_path / f"images/t00{t}_ch{c}.tif")
    save(tmp_path / "seeds/t001_ch0.tif")
    cases = [(case.name, case.parts.shape, bool(case.seeds)) for case in find_cases(tmp_path)]
    assert cases == [(f"t00{t}", (2, 1, 1), t == 1) for t in range(3)]


def test_a_data_set_asks_only_about_files_that_lack_labels(tmp_path):
    for name in ("images/a_c1", "images/a_c2", "seeds/a_c1"):
        save(tmp_path / f"{name}.tif")
    with pytest.raises(egsis.InputError, match="--pattern"):
        find_cases(tmp_path)
    save(tmp_path / "seeds/a_c2.tif")
    assert [case.name for case in find_cases(tmp_path)] == ["a_c1", "a_c2"]


def test_each_dicom_series_is_one_image_wherever_it_lies(tmp_path):
    volume = STACK[0, 0].astype(np.int16)
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        write_series(tmp_path / name, volume)
    write_series(tmp_path / "first", volume[:1], name="S{}", ImageType=("", "", "LOCALIZER"))
    listing = list_images(tmp_path / "first")
    assert [one.name for one in listing.inputs] == ["first"]
    assert list(listing.skipped.values()) == ["a scanner's localizer"]
    write_series(tmp_path / "second", volume + 1, name="J{}")
    images = list(egsis.read_images(tmp_path))
    assert [image.name for image in images] == ["first", "second_0", "second_1"]
    assert sorted(image.pixels.max() - volume.max() for image in images) == [0, 0, 1]


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "resolution": (2, 2), "metadata": {"unit": "um", "spacing": 3}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 3}},
    ],
)
def test_planes_that_give_their_distance_keep_it(tmp_path, options):
    for z in range(3):
        save(tmp_path / f"a_z00{z}.tif", **options)
    assert opened(tmp_path).geometry.spacing == (3, 0.5, 0.5)


def test_an_imagexpress_stack_has_its_files_times_and_heights(tmp_path):
    for t, z in np.ndindex(3, 2):
        path = tmp_path / f"TimePoint_{t + 1}/ZStep_{z + 1}/p_B02_s1.tif"
        path.parent.mkdir(parents=True)
        plane = {
            "acquisition-time-local": f"20240101 12:0{t * t}:0{z}.000",
            "z-position": 90 + 4 * z,
        }
        write_metaseries(path, PLANE[None], [plane])
    geometry = opened(tmp_path).geometry
    assert [geometry["T"].position(t) for t in range(3)] == [0, 60, 240]
    assert (geometry["Z"].step, geometry.unit) == (4, "micrometer")


@pytest.mark.parametrize("suffix", [" - Copy", " copy 2", " (1)"])
def test_a_copy_of_a_frame_is_no_image(tmp_path, suffix):
    for name in ("a_t001", "a_t002", f"a_t001{suffix}"):
        save(tmp_path / f"{name}.tif")
    assert opened(tmp_path).shape == (2, *PLANE.shape)
    assert [path.stem for path in list_images(tmp_path).skipped] == [f"a_t001{suffix}"]
