"""Each format of labels, read back by another library than the one that wrote it."""

from dataclasses import replace

import dask.array
import ngff_zarr
import nibabel
import numpy as np
import ome_types
import pytest
import SimpleITK
import tifffile
import yaozarrs
import zarr
from PIL import Image, ImageSequence

from napari_egsis import InputError
from napari_egsis.io.formats import tiff_writer
from napari_egsis.io.formats.endings import open_source, write_labels
from napari_egsis.io.source.geometry import Axis, Geometry
from napari_egsis.io.source.image import Source
from tests.support import write_ome_zarr

IDS = np.random.default_rng(0).integers(0, 900, (2, 3, 20, 30)).astype(np.uint16)
AXES = (
    Axis("T", 1.5, "second"),
    Axis("Z", 2.0, "micrometer", 10.0),
    Axis("Y", 500.0, "nanometer"),
    Axis("X", 250.0, "nanometer", -1000.0),
)
SERIES = Source((IDS,), Geometry(AXES), record={"model": "<é> & a=b"})
VOLUME = SERIES.with_axes([1, 2, 3])
ENDINGS = [".tif", ".ome.tif", ".ome.zarr", ".nii", ".nii.gz"]


def with_pillow(path):
    with Image.open(path) as picture:
        tags = dict(picture.tag_v2)
        return np.array([np.array(page) for page in ImageSequence.Iterator(picture)]), tags


def test_ome_tiff(tmp_path):
    write_labels(tmp_path / "a.ome.tif", SERIES)
    planes, _ = with_pillow(tmp_path / "a.ome.tif")
    np.testing.assert_array_equal(planes.reshape(IDS.shape), IDS)
    pixels = ome_types.from_tiff(tmp_path / "a.ome.tif").images[0].pixels
    assert (pixels.size_t, pixels.size_z, pixels.size_c) == (2, 3, 1)
    assert pixels.dimension_order.value.replace("C", "") == "XYZT"
    sizes = [getattr(pixels, f"physical_size_{a}_quantity").m_as("µm") for a in "zyx"]
    assert sizes == pytest.approx([2, 0.5, 0.25])
    assert pixels.time_increment_quantity.m_as("s") == 1.5


def test_imagej_tiff(tmp_path):
    write_labels(tmp_path / "a.tif", SERIES)
    planes, tags = with_pillow(tmp_path / "a.tif")
    np.testing.assert_array_equal(planes.reshape(IDS.shape), IDS)
    entries = dict(line.split("=") for line in tags[270].splitlines())
    expected = {"frames": "2", "slices": "3", "unit": "nm", "spacing": "2000.0", "finterval": "1.5"}
    assert entries.items() >= expected.items()
    assert "ImageJ" in entries
    assert (float(tags[282]), float(tags[283])) == pytest.approx((1 / 250, 1 / 500))


def test_ome_zarr(tmp_path):
    write_labels(path := tmp_path / "a.ome.zarr", SERIES)
    yaozarrs.validate_zarr_store(path)
    finest, coarser = ngff_zarr.from_ngff_zarr(str(path)).images
    np.testing.assert_array_equal(finest.data, IDS)
    np.testing.assert_array_equal(coarser.data, IDS[..., 1::2, 1::2])
    assert finest.scale == {"t": 1.5, "z": 2, "y": 500, "x": 250}
    assert finest.axes_units == {a.name.lower(): a.unit for a in AXES}
    assert (coarser.scale["x"], coarser.translation["x"]) == (500, -875)


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_labels_join_their_ome_zarr_image(tmp_path, version):
    image = write_ome_zarr(tmp_path / "a.zarr", IDS[0], "zyx", version, factors=(2, 4))
    for name in ("cells", "nuclei", "cells"):
        write_labels(image / "labels" / name, VOLUME)
    yaozarrs.validate_zarr_store(image)
    assert zarr.open_consolidated(image)["labels/nuclei/0"].shape == VOLUME.shape
    levels = ngff_zarr.from_ngff_zarr(str(image / "labels" / "cells")).images
    assert [one.data.shape for one in levels] == [a.shape for a in open_source(image).levels]
    np.testing.assert_array_equal(levels[0].data, IDS[0])
    assert (image / "labels" / "cells" / ".zattrs").exists() == (version == "0.4")


def test_no_folder_but_our_own_labels_is_replaced(tmp_path):
    image = write_ome_zarr(tmp_path / "a.zarr", IDS[1], "zyx")
    with pytest.raises(InputError, match=r"a\.zarr.*did not write it"):
        write_labels(image, VOLUME)
    with pytest.raises(InputError, match="must cover the same pixels"):
        write_labels(image / "labels" / "other", SERIES)
    np.testing.assert_array_equal(open_source(image).read(), IDS[1])


@pytest.mark.parametrize("ending", [".nii", ".nii.gz"])
def test_nifti_keeps_an_oblique_affine(tmp_path, ending):
    scan = SimpleITK.GetImageFromArray(IDS[0])
    turn = SimpleITK.Euler3DTransform((0, 0, 0), 0.3, -0.2, 1.0).GetMatrix()
    scan.SetSpacing((0.5, 0.75, 6))
    scan.SetOrigin((10, -20, 30))
    scan.SetDirection(turn)
    SimpleITK.WriteImage(scan, tmp_path / f"a{ending}")
    source = open_source(tmp_path / f"a{ending}")
    assert (source.names, source.geometry.pixel_size()) == ("ZYX", "6 × 0.75 × 0.5 mm")
    write_labels(tmp_path / "by way of.ome.tif", source.region(0, [(1, 3), (2, 20), (3, 30)]))
    write_labels(tmp_path / f"b{ending}", open_source(tmp_path / "by way of.ome.tif"))
    found, expected = SimpleITK.ReadImage(tmp_path / f"b{ending}"), scan[3:, 2:, 1:]
    np.testing.assert_array_equal(SimpleITK.GetArrayFromImage(found), IDS[0, 1:, 2:, 3:])
    for name in ("GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(found, name)() == pytest.approx(getattr(expected, name)(), abs=1e-4)


def test_a_niftis_slope_and_time(tmp_path):
    scan = nibabel.Nifti1Image(IDS.T, np.diag([1, 2, 3, 1]))
    scan.header.set_slope_inter(0.5, -4)
    scan.header.set_xyzt_units("mm", "msec")
    scan.header["pixdim"][4] = 40
    nibabel.save(scan, tmp_path / "a.nii")
    source = open_source(tmp_path / "a.nii")
    np.testing.assert_array_equal(source.read(), IDS * 0.5 - 4)
    assert source.geometry.axes[0] == Axis("T", 40, "millisecond")
    assert source.geometry.spacing == (3, 2, 1)


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_record_and_the_place_come_back(tmp_path, ending):
    write_labels(tmp_path / f"a{ending}", SERIES)
    source = open_source(tmp_path / f"a{ending}")
    assert (source.record["model"], source.is_labels) == ("<é> & a=b", True)
    found, expected = (one.geometry.uniform("nanometer").affine() for one in (source, SERIES))
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert source.geometry["T"] == AXES[0]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("values", [[-1, 5], [0, 70_000], [0, 2**31 + 5]])
def test_any_ids_from_a_lazy_array(tmp_path, ending, values):
    ids = np.array(values, np.int64)[IDS[0] % 2]
    write_labels(tmp_path / f"a{ending}", replace(VOLUME, levels=(dask.array.from_array(ids, 7),)))
    np.testing.assert_array_equal(open_source(tmp_path / f"a{ending}").read(), ids)


@pytest.mark.parametrize("ending", [".tif", ".ome.tif"])
def test_what_may_pass_4_gb_is_a_bigtiff(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(tiff_writer, "_CLASSIC_BYTES", IDS.nbytes - 1)
    for labels in (SERIES, VOLUME):
        write_labels(tmp_path / f"a{ending}", labels)
        with tifffile.TiffFile(tmp_path / f"a{ending}") as tiff:
            assert tiff.is_bigtiff == (labels is SERIES)
            np.testing.assert_array_equal(tiff.asarray(), labels.read())
