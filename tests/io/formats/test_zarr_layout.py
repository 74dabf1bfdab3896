"""Slides, plates and their labels, and the files that others put into a Zarr."""

import shutil

import numpy as np
import pytest
import zarr

from napari_egsis import InputError, Settings
from napari_egsis.batch.workers import Workers
from napari_egsis.io.checksums import file_checksum
from napari_egsis.io.datasets import find_cases
from napari_egsis.io.formats.endings import label_paths, open_source
from napari_egsis.io.formats.zarr_reader import label_images
from napari_egsis.io.source.image import SeveralSeriesError
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.datasets.results import write_results
from tests.io.formats.zarr_files import write_image, write_plate, write_slide
from tests.support import read_labels, write_labels

PLANE = np.arange(16 * 24, dtype=np.uint16).reshape(16, 24)


@pytest.mark.parametrize("in_xml", [True, False])
def test_labels_for_a_slide_go_into_its_scan_with_all_its_axes(tmp_path, in_xml):
    images = {"label image": PLANE[:4], "a": PLANE, "macro image": PLANE[:8]}
    slide = write_slide(tmp_path / "a.zarr", images, in_xml=in_xml)
    before = file_checksum(slide)
    write_labels(slide / "labels" / "nuclei", PLANE)
    assert not (slide / "labels").exists()
    (labels,) = label_images(open_source(slide).path)
    assert (labels, open_source(labels).names) == (slide / "1" / "labels" / "nuclei", "TCZYX")
    np.testing.assert_array_equal(read_labels(labels), PLANE[None, None, None])
    assert file_checksum(slide) == before


def test_a_scan_keeps_its_number_without_the_previews_before_it(tmp_path):
    images = {"label": PLANE, "overview": PLANE} | {f"20x {n}": PLANE + n for n in (2, 3, 4)}
    slide = write_slide(tmp_path / "a.zarr", images)
    with pytest.raises(SeveralSeriesError) as caught:
        open_source(slide)
    assert sorted(caught.value.titles) == ["2", "3", "4"]
    assert [open_source(slide, n).read().min() for n in "234"] == [2, 3, 4]


def test_a_slide_with_labels_beside_its_scan_is_one_image(tmp_path):
    slide = write_slide(tmp_path / "a.zarr", {"a": PLANE})
    write_labels(slide / "labels" / "nuclei", PLANE)
    shutil.move(slide / "0" / "labels", slide)
    assert open_source(slide).path == slide / "0"
    assert open_source(slide / "labels" / "nuclei").is_labels


def test_each_field_of_a_plate_gets_its_own_labels(tmp_path):
    plate = write_plate(tmp_path / "p.zarr", {"A/1": PLANE, "B/2": PLANE})
    places = label_paths(plate / "labels" / "x", [(plate, "1"), (plate / "A" / "1", None)])
    assert places == [plate / "B/2/0/labels/x", plate / "A/1/0/labels/x"]
    with pytest.raises(InputError, match=r"holds 2\. Choose a name such as .*A.1.0.labels.x"):
        write_labels(plate / "labels" / "x", PLANE)
    assert not (plate / "labels").exists()


@pytest.mark.parametrize(
    ("axes", "shape", "expected"),
    [("cyx", (2, 16, 24), (1, 16, 24)), ("czyx", (3, 16, 1, 24), (1, 16, 1, 24))],
)
def test_labels_in_an_image_have_a_channel_axis_of_one(tmp_path, axes, shape, expected):
    image = write_image(tmp_path / "a.zarr", np.ones(shape, np.uint8), axes)
    write_labels(image / "labels" / "x", PLANE)
    stored = zarr.open_group(image / "labels" / "x")
    np.testing.assert_array_equal(stored["0"], PLANE.reshape(expected))
    assert [axis["name"] for axis in stored.attrs["multiscales"][0]["axes"]] == list(axes)


@pytest.mark.parametrize("inner", ["", "labels", "labels/cells"])
def test_a_checksum_follows_the_pixels_and_no_file_manager(tmp_path, inner):
    root = tmp_path / "labels" / "a.zarr"
    zarr.open_group(root, zarr_format=2).require_group(inner or "/")
    image = write_image(root / inner, PLANE, "yx")
    before = file_checksum(root)
    for name in (".DS_Store", "0/Thumbs.db", "0/._0.0"):
        (image / name).write_bytes(b"1")
    assert file_checksum(root) == before
    np.testing.assert_array_equal(open_source(root).read(), PLANE)
    zarr.open_array(image / "0")[:] = 1
    assert file_checksum(root) != before


def test_saving_labels_again_spares_what_was_added(tmp_path):
    write_labels(path := tmp_path / "a.ome.zarr", PLANE)
    (path / ".DS_Store").touch()
    write_labels(path, PLANE + 1)
    assert list(tmp_path.iterdir()) == [path]
    (path / "0" / "notes.txt").write_text("mine")
    write_labels(path, PLANE + 2)
    (notes,) = tmp_path.rglob("notes.txt")
    assert [read_labels(one).min() for one in (notes.parents[1], path)] == [1, 2]


def test_renewing_results_spares_what_was_added(dataset, tmp_path):
    def batch(**settings):
        recipe, cases = Recipe(Settings(**settings)), find_cases(dataset)
        return write_results(cases, recipe, tmp_path / "out", Workers(), print, "ome.zarr")

    batch()
    shutil.copytree(tmp_path / "out/b.ome.zarr", tmp_path / "out/b.ome.zarr.outdated")
    for folder in ("a.ome.zarr", "b.ome.zarr.outdated"):
        (tmp_path / "out" / folder / "scores.csv").write_text("mine")
    assert {row["outcome"] for row in batch()} == {"up to date"}
    rows = batch(superpixels=300)
    assert "holds scores.csv, and is now a.ome.zarr." in rows[0]["assumptions"]
    assert [path.parent.suffix for path in tmp_path.rglob("scores.csv")] == [".earlier"] * 2
    assert len(list((tmp_path / "out").iterdir())) == 5
