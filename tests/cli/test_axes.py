"""From a scientist's file to labels, with every plane and channel, and with its calibration."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.io.folders.listing import list_images
from napari_egsis.io.formats.endings import open_source
from tests.support import (
    ball_scene,
    iou,
    read_labels,
    write_labels,
    write_ome_zarr,
    write_two_channel_volume,
)

BALL = ball_scene()


def write(name, array, axes=None, **options):
    metadata = options.pop("metadata", {}) | ({"axes": axes} if axes else {})
    tifffile.imwrite(name, array, metadata=metadata, **{"photometric": "minisblack"} | options)


@pytest.fixture
def segment(run):
    def labels(*flags, image="image.tif", seeds="seeds.tif", output="out.tif"):
        outcome = run("segment", image, seeds, "-o", output, *flags)
        assert outcome.status == 0, outcome.err
        return open_source(output), outcome.err

    return labels


@pytest.fixture
def plane(scene):
    return scene.image[..., 0]


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".ome.zarr", ".nii.gz"])
def test_a_two_channel_volume_with_mixed_units(segment, tmp_path, ending):
    image, strokes, expected = write_two_channel_volume(tmp_path / "image.ome.tif")
    write("seeds.tif", strokes)
    found, notes = segment(image=image, output=f"out{ending}")
    np.testing.assert_array_equal(found.read(), expected)
    assert (found.names, notes) == ("ZYX", "")
    assert found.geometry.uniform("nanometer").spacing == pytest.approx((2000, 500, 500))


@pytest.mark.parametrize(
    ("flag", "size", "noted"),
    [("1,1,1um", "1 × 1 × 1 µm", False), ("3,3,3", "3 × 3 × 3 nm", True)],
)
def test_the_users_spacing_goes_before_the_files(segment, tmp_path, flag, size, noted):
    image, strokes, with_its_own = write_two_channel_volume(tmp_path / "image.ome.tif")
    write("seeds.tif", strokes)
    found, notes = segment("--spacing", flag, image=image)
    expected = egsis.segment(tifffile.imread(image), strokes, channel_axis=1)
    np.testing.assert_array_equal(found.read(), expected)
    assert (expected != with_its_own).any()
    assert (found.geometry.pixel_size(), "taken as 3 × 3 × 3 nm" in notes) == (size, noted)


@pytest.mark.parametrize("how", ["file", "flag", "seeds", "one plane of seeds"])
def test_a_time_series_is_segmented_frame_by_frame(segment, scene, plane, how):
    frames = np.array([np.roll(plane, 3 * n, axis=0) for n in range(-2, 3)])
    strokes = scene.seeds * (np.arange(5) == 2)[:, None, None].astype(np.uint8)
    write("image.tif", frames, {"flag": "ZYX", "seeds": None}.get(how, "TYX"))
    write("seeds.tif", scene.seeds if "plane" in how else strokes, "TYX" * (how == "seeds"))
    found, said = segment(*["--axes", "tyx"] * (how == "flag"))
    assert ("the same pixels on every frame" in said) == ("plane" in how)
    assert found.names == "TYX"
    np.testing.assert_array_equal(found.read(), [egsis.segment(f, scene.seeds) for f in frames])


def test_what_was_assumed_is_said(segment):
    write("image.tif", BALL.image)
    write("seeds.tif", BALL.seeds)
    assert "taken as ZYX" in segment()[1]
    assert "along Z, Y, X, so it was taken as 1 × 1 × 1" in segment("--axes", "ZYX")[1]
    assert segment("--axes", "ZYX", "--spacing", "1,1,1")[1] == ""


@pytest.mark.parametrize("count", [3, 4, 8])
@pytest.mark.parametrize(
    "options", [{"imagej": True, "metadata": {"mode": "grayscale"}}, {"ome": True}, {}]
)
@pytest.mark.parametrize("same", [True, False])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_slices_that_tifffile_calls_channels(segment, scene, plane, count, options, same):
    """Grayscale was tifffile's default until 2026.11. A composite is taken for real channels."""
    strokes = scene.seeds * (np.arange(count) == 1)[:, None, None].astype(np.uint8)
    tifffile.imwrite("image.tif", np.stack([plane] * count), **options)
    tifffile.imwrite("seeds.tif", strokes, **(options if same else {}))
    found, notes = segment()
    assert iou(found.read(), np.stack([scene.truth] * count)) > 0.95
    assert "taken as ZYX" in notes


@pytest.mark.parametrize(
    ("count", "metadata"), [(2, {}), (3, {"mode": "composite"}), (5, {"mode": "composite"})]
)
def test_seeds_on_one_channel_count_for_the_plane(segment, scene, plane, count, metadata):
    noise = np.random.default_rng(0).integers(30, 50, (count - 1, *plane.shape), np.uint8)
    write("image.tif", np.array([*noise, plane]), "CYX", imagej=True, metadata=metadata)
    write("seeds.tif", np.array([scene.seeds, *0 * noise]))
    assert iou(segment()[0].read(), scene.truth) > 0.95


@pytest.mark.parametrize("count", [2, 4, 5])
def test_the_last_of_the_channels_last_counts(segment, scene, plane, count):
    noise = np.random.default_rng(0).integers(30, 50, (*plane.shape, count - 1))
    image = np.dstack([noise, plane]).astype(np.uint16)
    tifffile.imwrite("image.tif", image, photometric="rgb" if count == 4 else None)
    write("seeds.tif", scene.seeds)
    np.testing.assert_array_equal(segment()[0].read(), egsis.segment(image, scene.seeds))


@pytest.mark.parametrize("where", [0, 1, 3])
@pytest.mark.parametrize("which", ["image", "seeds", "both"])
def test_axes_of_length_one(segment, where, which):
    for name, array in zip(("image", "seeds"), BALL, strict=False):
        write(f"{name}.tif", np.expand_dims(array, where) if which in (name, "both") else array)
    found = segment()[0].read()
    channel = (which, where) == ("image", 3)
    assert found.shape == tifffile.imread("seeds.tif" if channel else "image.tif").shape
    np.testing.assert_array_equal(found.squeeze(), egsis.segment(*BALL[:2]))


def test_axes_in_another_order_are_matched_by_name(segment):
    write("image.tif", BALL.image.transpose(1, 2, 0), "YXZ")
    write("seeds.tif", BALL.seeds, "ZYX")
    expected = egsis.segment(*BALL[:2])
    np.testing.assert_array_equal(segment()[0].read(), expected.transpose(1, 2, 0))
    np.testing.assert_array_equal(segment(output="out.ome.tif")[0].read(), expected)


def test_seeds_from_an_ome_zarr_and_labels_into_it(segment, tmp_path):
    image = write_ome_zarr(tmp_path / "a.ome.zarr", BALL.image[None, None], "tczyx")
    write_labels(image / "labels" / "strokes", BALL.seeds)
    found, _ = segment(image=image, seeds=image / "labels/strokes", output=image / "labels/ball")
    np.testing.assert_array_equal(found.read()[0, 0], egsis.segment(*BALL[:2], spacing=(4, 1, 1)))
    assert (found.names, found.geometry["X"].origin) == ("TCZYX", 7)


@pytest.mark.parametrize("side", [-1.0, 1.0])
def test_nifti_seeds_in_another_orientation_are_refused(run, side):
    affine = nibabel.affines.from_matvec(np.diag([side, 1, 1]), [5, 5, 5])
    nibabel.save(nibabel.Nifti1Image(BALL.image.T, affine), "image.nii")
    nibabel.save(nibabel.Nifti1Image(BALL.seeds.T, affine * [1, -1, 1, 1]), "seeds.nii")
    assert "different orientations" in run("segment", "image.nii", "seeds.nii", "-o", "a.nii").err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--axes", "ZZX"], "each once"),
        (["--axes", "TZC"], "a Y and an X"),
        (["--axes", "YX"], "do not fit an image of shape (24, 40, 44)"),
        (["--axes", "ZYX", "--channel-axis", 0], "not both"),
        (["--spacing", "1,1,1s"], "unit of length"),
        (["--spacing", "1um,1,1"], "unit of length"),
        (["--spacing", "0,1,1"], "3 positive numbers"),
        (["--series", "4"], "no series '4'"),
        (["-o", "out.png"], "cannot hold 3D labels. Use"),
    ],
)
def test_bad_flags_are_named(run, flags, message):
    write("image.tif", BALL.image)
    write("seeds.tif", BALL.seeds)
    assert message in run("segment", "image.tif", "seeds.tif", "-o", "out.tif", *flags).err


def test_each_case_has_its_own_spacing(run, tmp_path):
    for folder in ("images", "seeds", "truth"):
        (tmp_path / folder).mkdir()
    for name, step in (("a", 1), ("b", 3)):
        sizes = {f"PhysicalSize{axis}": step for axis in "ZYX"}
        write(f"images/{name}.ome.tif", BALL.image, "ZYX", metadata=sizes)
        write(f"seeds/{name}.tif", BALL.seeds)
        write_labels(f"truth/{name}.nii.gz", np.roll(BALL.truth, 2, axis=0))
    assert "unit of HD95: micrometer" in run("evaluate", ".", "--csv", "t.csv").out
    assert pd.read_csv("t.csv").set_index("case")["hd95"].to_dict() == {"a": 2, "b": 6}
    for written in (2, 0):
        assert f"{written} written" in run("batch", ".", "-o", "out", "--format", "ome.zarr").out
    assert open_source("out/b.ome.zarr").geometry.pixel_size() == "3 × 3 × 3 µm"
    np.testing.assert_array_equal(read_labels("out/a.ome.zarr"), egsis.segment(*BALL[:2]))


def test_no_outline_lies_between_frames(run, tmp_path, scene, plane):
    truths = [np.roll(scene.truth, shift, axis=1) for shift in (3, -3)]
    for folder, frames in zip(
        ("images", "seeds", "truth"), ([plane] * 2, [scene.seeds] * 2, truths), strict=True
    ):
        (tmp_path / folder).mkdir()
        write(f"{folder}/a.tif", np.array(frames), "TYX")
    assert run("evaluate", ".", "--clicks", "--csv", "t.csv", "--report", "r.html").status == 0
    row, alone = pd.read_csv("t.csv").iloc[0], egsis.score(scene.truth, truths[0])
    assert (row["hd95"], row["boundary_f"]) == pytest.approx((alone.hd95, alone.boundary_f))


def test_a_movie_in_color_takes_its_time_from_the_seeds(segment, scene):
    tifffile.imwrite("image.tif", np.array([scene.image] * 5))
    write("seeds.tif", np.array([scene.seeds] * 5), "TYX")
    assert segment()[0].names == "TYX"


def test_joining_seeds_across_channels_is_said(segment, scene, plane):
    write("image.tif", np.array([plane] * 6), imagej=True, metadata={"mode": "composite"})
    write("seeds.tif", np.array([scene.seeds] * 6))
    assert "seeds on its 6 channels were joined" in segment()[1]


@pytest.mark.parametrize(("axes", "message"), [("CYX", "channels that differ"), ("TYX", "shape")])
def test_truth_is_neither_joined_nor_repeated(run, tmp_path, scene, plane, axes, message):
    truth = np.array([scene.truth == 1, scene.truth == 2]) if axes == "CYX" else scene.truth
    for folder in ("images", "seeds", "truth"):
        (tmp_path / folder).mkdir()
    write("images/a.tif", np.array([plane] * 2), axes)
    write("seeds/a.tif", scene.seeds)
    write("truth/a.tif", truth.astype(np.uint8))
    assert message in run("evaluate", ".").err


def test_a_single_slice_keeps_its_place_in_the_scanner(segment, scene, plane):
    affine = nibabel.affines.from_matvec(np.diag([0.5, 0.5, 3]), [10, 20, 30])
    nibabel.save(nibabel.Nifti1Image(plane.T, affine), "image.nii")
    nibabel.save(nibabel.Nifti1Image(scene.seeds.T, None), "seeds.nii")
    assert segment(image="image.nii", seeds="seeds.nii", output="out.nii")[1] == ""
    assert nibabel.load("out.nii").shape == plane.T.shape
    np.testing.assert_allclose(nibabel.load("out.nii").affine, affine)


@pytest.mark.parametrize(
    ("image", "seeds"), [((20, 30, 2), (20, 30, 2)), ((3, 1, 30), (1, 30)), ((1, 30, 5), (1, 30))]
)
def test_narrow_images_give_labels_of_the_seeds_shape(segment, image, seeds):
    write("image.tif", np.random.default_rng(0).random(image))
    write("seeds.tif", np.arange(np.prod(seeds)).reshape(seeds) % 3)
    assert segment()[0].shape == seeds


def test_an_ome_tiff_in_two_files(run, scene, plane, tmp_path):
    def save_channel(number, pixels):
        ids = [f"urn:uuid:00000000-0000-0000-0000-00000000000{n}" for n in (0, 1)]
        parts = "".join(
            f'<TiffData FirstC="{n}" PlaneCount="1">'
            f'<UUID FileName="m{n}.ome.tif">{one}</UUID></TiffData>'
            for n, one in enumerate(ids)
        )
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="{ids[number]}"><Image ID="Image:0"><Pixels ID="Pixels:0" Type="uint8" '
            'DimensionOrder="XYCZT" SizeX="80" SizeY="60" SizeC="2" SizeZ="1" SizeT="1">'
            f"{parts}</Pixels></Image></OME>"
        )
        tifffile.imwrite(f"images/m{number}.ome.tif", pixels, description=xml, metadata=None)

    (tmp_path / "images").mkdir()
    write_labels("seeds/m0.tif", scene.seeds)
    save_channel(0, 0 * plane)
    for second in (0 * plane, plane):
        save_channel(1, second)
        assert "1 written, 0 up to date, 0 failed" in run("batch", ".", "-o", "out").out
    assert iou(read_labels("out/m0.tif"), scene.truth) > 0.95
    arguments = ("images/m0.ome.tif", "seeds/m0.tif", "-o", "images/m1.ome.tif")
    assert "one of the inputs" in run("segment", *arguments).err
    assert [one.name for one in list_images(tmp_path / "images").inputs] == ["m0"]
