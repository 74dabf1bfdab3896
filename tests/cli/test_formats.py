"""Scans, sections, slides and plates go through the commands, and keep their places."""

import nibabel
import numpy as np
import pandas as pd
import pytest
import SimpleITK
import tifffile
import zarr

import napari_egsis as egsis
from napari_egsis.io.formats.endings import open_source
from tests.io.formats.dicom_files import PATIENT, write_series
from tests.io.formats.zarr_files import write_plate, write_slide
from tests.support import disc, exif, iou, read_labels, save, upright

NUCLEI = disc((48, 64), (14, 15), 7) | disc((48, 64), (30, 44), 7)
FIELD = (1000 + 1000 * NUCLEI + np.random.default_rng(0).normal(0, 30, (48, 64))).astype(np.uint16)
STROKES = np.zeros(FIELD.shape, np.uint8)
STROKES[12:17, 13:18], STROKES[28:33, 42:47], STROKES[40:44, 2:30], STROKES[2:8, 30:60] = 2, 2, 1, 1


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "a.classifier"
    egsis.write_classifier(path, egsis.fit([FIELD], [STROKES]))
    return path


def write_section(path, thin):
    path.parent.mkdir(exist_ok=True)
    sizes = {"PhysicalSizeZ": 0.6, "PhysicalSizeY": 0.5, "PhysicalSizeX": 0.4}
    tifffile.imwrite(
        path,
        np.expand_dims(FIELD, thin),
        ome=True,
        metadata={"axes": "ZYX", **sizes},
    )


@pytest.mark.parametrize(("thin", "across", "size"), [(1, "x", 0.4), (2, "y", 0.5)])
def test_a_section_is_fitted_and_measured_as_a_plane(run, tmp_path, thin, across, size):
    write_section(tmp_path / "images" / "a.ome.tif", thin)
    save(tmp_path / "seeds" / "a.png", STROKES)
    assert "for 2D images" in run("fit", ".", "-o", "c.classifier").out
    assert run("predict", "c.classifier", "images", "-o", "out", "--table", "t.csv").status == 0
    table = pd.read_csv(tmp_path / "t.csv").sort_values("centroid_z")
    np.testing.assert_allclose(table["pixels"], [145, 145], rtol=0.1)
    np.testing.assert_allclose(table["area"], table["pixels"] * 0.6 * size)
    np.testing.assert_allclose(table["centroid_z"], [14 * 0.6, 30 * 0.6], atol=0.3)
    np.testing.assert_allclose(table[f"centroid_{across}"], [15 * size, 44 * size], atol=0.3)
    assert zarr.open_array(tmp_path / "out/a.ome.zarr/0").shape == np.expand_dims(FIELD, thin).shape


@pytest.mark.parametrize("flags", [(), ("--axes", "ZYX"), ("--spacing", "0.6,0.5,0.4um")])
def test_a_sections_labels_have_its_axes_and_sizes(run, tmp_path, flags):
    write_section(tmp_path / "a.ome.tif", 1)
    save(tmp_path / "s.png", STROKES)
    assert run("segment", "a.ome.tif", "s.png", "-o", "b.nii", *flags).status == 0
    labels = nibabel.load(tmp_path / "b.nii")
    assert labels.shape == (64, 1, 48)
    np.testing.assert_allclose(labels.affine, np.diag([0.4, 0.5, 0.6, 1]))
    assert (np.asarray(labels.dataobj).T[:, 0][NUCLEI] == 2).mean() > 0.45


@pytest.mark.parametrize("codes", [(1, 2), (0, 4), (1, 0), (0, 0)])
@pytest.mark.parametrize("shape", [(64, 48, 2), (64, 1, 48)])
def test_nifti_labels_lie_over_their_image_in_nibabel_and_in_itk(run, tmp_path, codes, shape):
    def as_scan(plane):
        return np.stack([plane.T] * 2, axis=-1) if shape[1] > 1 else plane.T[:, None]

    scan = nibabel.Nifti1Image(as_scan(FIELD), None)
    scan.set_qform(np.array([[0, 1, 0, 3], [1, 0, 0, 4], [0, 0, 2, 5], [0, 0, 0, 1]]), codes[0])
    scan.set_sform(np.array([[-1, 0, 0, 40], [0, 1, 0, 9], [0, 0, 2, 1], [0, 0, 0, 1]]), codes[1])
    nibabel.save(scan, tmp_path / "a.nii")
    tifffile.imwrite(tmp_path / "s.tif", as_scan(STROKES).T)
    assert run("segment", "a.nii", "s.tif", "-o", "b.nii.gz").status == 0
    paths = tmp_path / "a.nii", tmp_path / "b.nii.gz"
    image, labels = map(nibabel.load, paths)
    assert (labels.header["qform_code"], labels.header["sform_code"]) == codes
    np.testing.assert_allclose(labels.affine, image.affine, atol=1e-5)
    image, labels = map(SimpleITK.ReadImage, paths)
    for ask in ("GetSize", "GetOrigin", "GetSpacing", "GetDirection"):
        np.testing.assert_allclose(getattr(labels, ask)(), getattr(image, ask)(), atol=1e-5)


def test_a_folder_of_two_dicom_series_is_two_images(run, classifier, tmp_path):
    for name in ("IM{}", "1.2.3.{}"):
        write_series(tmp_path / "ct", np.stack([FIELD] * 3), name=name, PixelSpacing=(1, 1))
    done = run("predict", classifier, "ct", "-o", "out", "--table", "t.csv", "--format", "nii")
    assert done.status == 0, done.err
    assert pd.read_csv(tmp_path / "t.csv").groupby("image").size().tolist() == [6, 6]
    written = [path.read_bytes() for path in (tmp_path / "t.csv", *tmp_path.glob("out/*.nii"))]
    assert [PATIENT.encode() in content for content in written] == [False] * 3


def test_a_slides_labels_go_into_its_scan_and_stay_up_to_date(run, classifier, tmp_path):
    write_slide(tmp_path / "a.ome.zarr", {"scan": FIELD, "label image": FIELD[:20]})
    command = "predict", classifier, "a.ome.zarr", "-o", "a.ome.zarr/labels/x", "--table", "t.csv"
    assert "1 written" in run(*command).out
    assert "1 up to date" in run(*command).out
    assert len(pd.read_csv(tmp_path / "t.csv")) == 2
    assert read_labels(tmp_path / "a.ome.zarr/0/labels/x").shape == (1, 1, 1, 48, 64)
    assert not (tmp_path / "a.ome.zarr" / "labels").exists()


def test_one_command_labels_every_field_of_a_plate(run, classifier, tmp_path):
    plate = write_plate(tmp_path / "p.zarr", {"A/1": FIELD, "B/2": FIELD[::-1]})
    assert "2 written" in run("predict", classifier, plate, "-o", "p.zarr/labels/x").out
    for well, step in (("A/1", 1), ("B/2", -1)):
        assert iou(read_labels(plate / well / "0/labels/x")[::step], NUCLEI + 1) > 0.8
    save(tmp_path / "s.png", STROKES)
    assert run("segment", plate, "s.png", "--series", "A/1/0", "-o", "p.zarr/labels/y").status == 0
    assert open_source(plate / "A/1/0/labels/y").is_labels


def test_the_flag_that_the_message_names_lines_a_mask_up(run, scene, tmp_path):
    save(tmp_path / "a.jpg", scene.image, exif=exif(3))
    save(tmp_path / "s.png", upright(scene.seeds, 3))
    assert "--masks" in run("segment", "a.jpg", "s.png", "-o", "b.png").err
    assert run("segment", "a.jpg", "s.png", "-o", "b.png", "--masks", "upright").status == 0
    assert iou(read_labels(tmp_path / "b.png"), scene.truth) > 0.9
