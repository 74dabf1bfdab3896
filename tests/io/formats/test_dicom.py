import shutil
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from pydicom import uid

from napari_egsis import InputError
from napari_egsis.io.formats import endings
from napari_egsis.io.formats.dicom import series
from napari_egsis.io.formats.endings import open_source, stored_files, write_labels
from napari_egsis.io.source import image
from napari_egsis.io.source.image import SeveralSeriesError
from tests.io.formats.dicom_files import AXIAL, OBLIQUE, item, write_series, write_slice

VOLUME = np.arange(5 * 6 * 8, dtype=np.int16).reshape(5, 6, 8)
SHIPPED = Path(pydicom.__file__).parent / "data" / "test_files"


@pytest.mark.parametrize("name", ["IM{}", "1.2.840.{}", "{}.DCM"])
@pytest.mark.parametrize("limit", [2**27, 0])
def test_any_file_or_the_folder_opens_the_series_by_position(monkeypatch, tmp_path, name, limit):
    monkeypatch.setattr(image, "IN_MEMORY_BYTES", limit)
    files = write_series(tmp_path, VOLUME, name=name, RescaleSlope=2, RescaleIntercept=-1024)
    shutil.copy(files[0], tmp_path / "a copy")
    for source in map(open_source, (files[3], tmp_path)):
        np.testing.assert_array_equal(source.read(), 2 * VOLUME - 1024)
        np.testing.assert_array_equal(source.levels[0][2, 1:4], 2 * VOLUME[2, 1:4] - 1024)
        assert (source.names, source.geometry.pixel_size()) == ("ZYX", "2.5 × 0.5 × 0.8 mm")
        assert source.in_memory == bool(limit)
    first, *others = stored_files(files[3])
    assert (first, {first, *others}) == (files[3], set(tmp_path.iterdir()))


def test_each_slice_has_its_own_slope(tmp_path):
    for slope, path in enumerate(write_series(tmp_path, VOLUME), 1):
        file = pydicom.dcmread(path)
        file.RescaleSlope, file.RescaleIntercept = slope / 4, 0
        file.save_as(path)
    expected = VOLUME * np.arange(1, 6)[:, None, None] / 4
    np.testing.assert_array_equal(open_source(path).read(), expected)


@pytest.mark.parametrize("orientation", [AXIAL, OBLIQUE])
def test_nifti_labels_lie_over_the_series_in_itk(tmp_path, orientation):
    files = write_series(tmp_path / "ct", VOLUME, orientation=orientation)
    source = open_source(files[0])
    write_labels(tmp_path / "labels.nii.gz", source.labelled(source.read()))
    names = SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / "ct"))
    theirs, ours = SimpleITK.ReadImage(names), SimpleITK.ReadImage(tmp_path / "labels.nii.gz")
    for ask in ("GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(ours, ask)(), getattr(theirs, ask)(), atol=1e-5)
    np.testing.assert_array_equal(*map(SimpleITK.GetArrayFromImage, (ours, theirs)))


def test_a_folder_of_several_series_with_a_localizer_and_a_report(tmp_path):
    shared = {"SeriesInstanceUID": uid.generate_uid(), "SeriesNumber": 2}
    first = write_series(tmp_path, VOLUME, **shared)
    (scout,) = write_series(
        tmp_path, VOLUME[:1], [0], OBLIQUE, "S{}", ImageType=("ORIGINAL", "", "LOCALIZER"), **shared
    )
    report = write_slice(tmp_path / "report.dcm", None, SOPClassUID=uid.BasicTextSRStorage)
    index = shutil.copy(SHIPPED / "dicomdirtests" / "DICOMDIR", tmp_path)
    assert open_source(tmp_path).shape == VOLUME.shape
    second = write_series(tmp_path, VOLUME[:3] + 7, name="J{}", SeriesNumber=3)
    with pytest.raises(SeveralSeriesError, match=r"0: CT 2 \(5 × 6 × 8.*1: CT 3 \(3 ×") as caught:
        open_source(tmp_path)
    assert "Doe" not in str(caught.value)
    np.testing.assert_array_equal(open_source(tmp_path, "CT 3").read(), VOLUME[:3] + 7)
    assert [len(stored_files(path)) for path in (first[0], second[0], scout)] == [5, 3, 1]
    assert list(filter(endings.is_localizer, tmp_path.iterdir())) == [scout]
    others = {
        p: endings.unread_format(p) for p in tmp_path.iterdir() if not endings.is_image_file(p)
    }
    assert others == {report: "DICOM without an image", Path(index): "DICOMDIR"}


def test_the_folder_of_a_dicomdir_offers_the_series_within_it():
    with pytest.raises(SeveralSeriesError) as caught:
        open_source(SHIPPED / "dicomdirtests")
    number = next(n for n, name in enumerate(caught.value.names) if "(5 × 16 × 16" in name)
    assert open_source(SHIPPED / "dicomdirtests", str(number)).path.parent.name == "CT5N"


@pytest.mark.parametrize("places", [[0, 2, 4, 8, 10], [0, 2, 4, 7, 10], [0, 2, 4, 6, 8.5]])
def test_missing_or_uneven_slices_are_refused_by_name(tmp_path, places):
    files = write_series(tmp_path, VOLUME, places)
    with pytest.raises(InputError, match=r"missing or unevenly.*2 mm apart.*IM\d and IM\d"):
        open_source(files[0])


def test_rounded_positions_are_even(tmp_path):
    files = write_series(tmp_path, VOLUME, np.round(0.625 * np.arange(5), 1))
    assert open_source(files[0]).geometry["Z"].step == 0.625


def test_a_slice_that_is_removed_or_cut_short_is_noticed(tmp_path):
    files = write_series(tmp_path, VOLUME)
    open_source(files[0])
    files[4].write_bytes(files[4].read_bytes()[:-20])
    with pytest.raises(InputError, match=f"{files[4].name} cannot be read"):
        open_source(files[0])
    files[4].write_bytes(files[4].read_bytes()[:200])
    assert f"{files[4].name} is damaged" in open_source(files[0]).assumptions[0]
    files[2].unlink()
    with pytest.raises(InputError, match="missing"):
        open_source(files[0])


def test_a_tilted_gantry_is_refused(tmp_path):
    for n, path in enumerate(write_series(tmp_path, VOLUME)):
        file = pydicom.dcmread(path)
        file.ImagePositionPatient[1] += 0.7 * n
        file.save_as(path)
    with pytest.raises(InputError, match="tilted gantry"):
        open_source(path)


def test_repeated_positions_are_a_time_series(tmp_path):
    same = {"SeriesInstanceUID": uid.generate_uid()}
    for t, (name, clock) in enumerate({"C{}": "115958", "A{}": "120000", "B{}": "120002"}.items()):
        files = write_series(tmp_path, VOLUME + t, name=name, AcquisitionTime=clock, **same)
    source = open_source(files[0])
    np.testing.assert_array_equal(source.read(), [VOLUME, VOLUME + 1, VOLUME + 2])
    assert (source.names, source.geometry["T"].step) == ("TZYX", 2)
    files[1].unlink()
    with pytest.raises(InputError, match=r"3 images at the position of .* only 2"):
        open_source(files[0])


def test_an_enhanced_file_has_a_position_and_an_echo_for_each_frame(tmp_path):
    frames = [(z, echo) for z in (2, 0, 1) for echo in (10, 20)]
    own = [
        item(
            PlanePositionSequence=item(ImagePositionPatient=[0, 0, 3 * z]),
            MREchoSequence=item(EffectiveEchoTime=echo),
        )[0]
        for z, echo in frames
    ]
    shared = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=list(AXIAL)),
        PixelMeasuresSequence=item(PixelSpacing=[1, 2], SliceThickness=9),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-5),
    )
    path = write_slice(
        tmp_path / "a",
        np.array([VOLUME[z] + echo for z, echo in frames]),
        PerFrameFunctionalGroupsSequence=own,
        SharedFunctionalGroupsSequence=shared,
    )
    with pytest.raises(SeveralSeriesError, match="holds 2 images"):
        open_source(path)
    source = open_source(path, "1")
    np.testing.assert_array_equal(source.read(), VOLUME[:3] + 15)
    assert source.geometry.pixel_size() == "3 × 1 × 2 mm"


def test_the_radiographs_of_a_series_are_no_stack(tmp_path):
    tags = {"Modality": "DX", "SeriesInstanceUID": "1.2", "ImagerPixelSpacing": (0.2, 0.2)}
    files = [write_slice(tmp_path / f"{n}", VOLUME[n], InstanceNumber=n, **tags) for n in range(2)]
    source = open_source(files[1])
    np.testing.assert_array_equal(source.read(), VOLUME[1])
    assert "detector" in source.assumptions[0]


def test_a_color_cine_loop_has_its_time_and_pixel_size():
    source = open_source(SHIPPED / "examples_ybr_color.dcm")
    assert (source.names, source.rgb, source.geometry["T"].step) == ("TYXC", True, 0.033333)
    assert source.geometry.pixel_size() == "0.510497 × 0.510497 mm"


@pytest.mark.parametrize(
    "name",
    [
        "MR_small_RLE",
        "MR_small_bigendian",
        "MR_small_jp2klossless",
        "MR_small_jpeg_ls_lossless",
        "J2K_pixelrep_mismatch",
        "JPGExtended",
        "SC_rgb_jpeg_gdcm",
        "SC_rgb_jpeg_dcmtk",
        "SC_rgb_jls_lossy_line",
        "image_dfl",
    ],
)
def test_compressed_pixels_are_those_that_itk_reads(tmp_path, name):
    path = shutil.copy(SHIPPED / f"{name}.dcm", tmp_path)
    theirs = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    np.testing.assert_array_equal(open_source(path).read().squeeze(), theirs.squeeze())


def test_a_compression_that_cannot_be_decoded_is_named(tmp_path):
    file = pydicom.dcmread(SHIPPED / "MR_small_RLE.dcm")
    file.file_meta.TransferSyntaxUID = uid.MPEG2MPML
    file.save_as(tmp_path / "a")
    with pytest.raises(InputError, match=r"compressed as MPEG2.*cannot decode"):
        open_source(tmp_path / "a")


def test_listing_many_series_reads_each_header_once_and_no_pixels(monkeypatch, tmp_path):
    files = [write_series(tmp_path, VOLUME[:2], name=f"{n}-{{}}")[0] for n in range(20)]
    asked, header_of = [], series.header_of
    monkeypatch.setattr(series, "header_of", lambda path: asked.append(path) or header_of(path))
    monkeypatch.setattr("napari_egsis.io.formats.dicom.reader.decoded", None)
    for path in files:
        assert len(stored_files(path)) == 2
        with pytest.raises(SeveralSeriesError):
            open_source(path, "\0")
    assert len(asked) < 3 * 40
