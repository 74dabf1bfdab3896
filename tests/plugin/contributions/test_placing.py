"""Rotated photographs, sections and scans keep their place from the window's files to its own."""

import nibabel
import numpy as np
import pytest
import tifffile
from napari.layers import Layer
from pycocotools.coco import COCO as CocoFile

from napari_egsis.plugin.contributions.orientation import keep_stored_mask, turn_upright_mask
from napari_egsis.plugin.contributions.reader import get_reader
from napari_egsis.plugin.metrics.controller import MetricsController
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.workspace.choosing import go_to
from napari_egsis.plugin.workspace.importing import import_seeds, import_trimap
from napari_egsis.plugin.workspace.importing_objects import import_file
from tests.io.formats.dicom_files import write_series
from tests.support import as_trimap, exif, iou, save, upright

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation:DeprecationWarning")


def start(bench, path, plugin="napari"):
    (image,) = bench.viewer.open(path, plugin=plugin)
    bench.do(go_to, bench.workspace, image)
    return image


def photograph(bench, scene, folder, tag):
    return start(bench, save(folder / "a.jpg", scene.image, exif=exif(tag)))


@pytest.mark.parametrize(("tag", "drawn"), [(3, 3), (3, 1), (2, 2), (6, 6)])
def test_a_layer_from_a_file_is_asked_about(bench, scene, tmp_path, tag, drawn):
    photograph(bench, scene, tmp_path, tag)
    path = save(tmp_path / "mask.png", as_trimap(upright(scene.seeds, drawn)))
    (mask,) = bench.viewer.open(path)
    bench.do(go_to, bench.workspace, bench.viewer.layers["a"])
    bench.do(import_trimap, bench.workspace, mask)
    assert "Turn upright mask" in bench.problem
    bench.viewer.layers.selection = {mask}
    bench.do(turn_upright_mask if drawn > 1 else keep_stored_mask, bench.viewer)
    bench.do(import_trimap, bench.workspace, bench.viewer.layers["mask"])
    np.testing.assert_array_equal(bench.seeds.data, scene.seeds)


def test_a_trimap_that_the_reader_opens_is_taken_once_it_is_turned(bench, scene, tmp_path):
    photograph(bench, scene, tmp_path, 3)
    path = save(tmp_path / "mask.bmp", as_trimap(upright(scene.seeds, 3)))
    bench.do(lambda: bench.viewer.open(path, plugin="napari-egsis"))
    assert "Turn upright mask" in bench.problem
    bench.viewer.layers.selection = {bench.viewer.layers["mask seeds"]}
    bench.do(turn_upright_mask, bench.viewer)
    np.testing.assert_array_equal(bench.seeds.data, scene.seeds)


def test_what_the_window_painted_and_saved_is_not_asked_about(bench, viewer, scene, tmp_path):
    photograph(bench, scene, tmp_path, 3)
    painted = viewer.add_labels(scene.seeds)
    painted.save(str(tmp_path / "seeds.png"))
    for layer in (painted, *viewer.open(tmp_path / "seeds.png", layer_type="labels")):
        bench.do(import_seeds, bench.workspace, layer)
        assert not bench.problem
        np.testing.assert_array_equal(bench.seeds.data, scene.seeds)


def test_upright_truth_is_not_scored_until_it_is_turned(bench, viewer, clock, scene, tmp_path):
    photograph(bench, scene, tmp_path, 3)
    bench.do(import_seeds, bench.workspace, viewer.add_labels(scene.seeds))
    metrics = MetricsController(viewer, clock)
    path = save(tmp_path / "truth.png", upright(scene.truth, 3))
    metrics.result, (metrics.truth,) = bench.result, viewer.open(path, layer_type="labels")
    bench.do(metrics.update)
    assert "Turn upright mask" in metrics.status
    viewer.layers.selection = {metrics.truth}
    bench.do(turn_upright_mask, viewer)
    metrics.truth = viewer.layers["truth"]
    bench.do(metrics.update)
    assert metrics.scores.table.loc["Mean", "iou"] > 0.9


def test_upright_outlines_are_turned_too(bench, viewer, scene, tmp_path):
    photograph(bench, scene, tmp_path, 6)
    places = np.arange(60 * 80).reshape(60, 80)
    corners = np.array([[1, 2], [70, 3], [40, 50]])
    viewer.add_shapes([corners], shape_type="polygon", name="loop")
    bench.do(turn_upright_mask, viewer)
    turned = viewer.layers["loop"].data[0].astype(int)
    np.testing.assert_array_equal(places[*turned.T], upright(places.astype("i4"), 6)[*corners.T])


@pytest.mark.parametrize("tag", [4, 5, 8])
def test_objects_from_a_file_and_to_coco(bench, viewer, clock, scene, tmp_path, tag):
    photograph(bench, scene, tmp_path, tag)
    objects = np.zeros((60, 80), np.uint8)
    objects[2:12, 5:20], objects[5:8, 7:9], objects[30:35, 40:42] = 1, 0, 2
    path = save(tmp_path / "b.png", objects if tag == 4 else upright(objects, tag), exif=exif(tag))
    bench.do(import_file, bench.workspace, path, 2)
    np.testing.assert_array_equal(bench.kept.data, objects)
    table = ObjectsController(viewer, clock)
    clock.settle()
    table.session.exporting.image(tmp_path / "a.json")
    clock.settle()
    file = CocoFile(tmp_path / "a.json")
    drawn = sum(file.annToMask(one) * one["object_id"] for one in file.anns.values())
    np.testing.assert_array_equal(drawn, upright(objects, tag))
    assert [one["area"] for one in file.anns.values()] == [144, 10]
    assert "fit it upright" in table.status


def test_open_case_asks_how_the_masks_were_drawn(bench, monkeypatch, scene, tmp_path):
    path = save(tmp_path / "images" / "a.jpg", scene.image, exif=exif(3))
    save(tmp_path / "seeds" / "a.png", upright(scene.seeds, 3))
    monkeypatch.setattr(dialogs, "ask_which", lambda _, names: "upright" not in names[0])
    bench.do(dialogs.add_file, bench.viewer, path)
    np.testing.assert_array_equal(bench.seeds.data, scene.seeds)


@pytest.mark.parametrize("plugin", ["napari", "napari-egsis"])
@pytest.mark.parametrize("thin", [1, 2])
def test_a_section_is_a_plane(bench, viewer, clock, scene, tmp_path, plugin, thin):
    sizes = {f"PhysicalSize{name}": step for name, step in zip("ZYX", (2, 0.5, 0.25), strict=True)}
    section = np.expand_dims(scene.image[..., 0], thin)
    tifffile.imwrite(tmp_path / "a.ome.tif", section, ome=True, metadata={"axes": "ZYX", **sizes})
    start(bench, tmp_path / "a.ome.tif", plugin)
    seeds = scene.seeds.reshape(bench.seeds.data.shape)
    bench.do(bench.seeds.data_setitem, seeds.nonzero(), seeds[seeds > 0])
    bench.result.save(str(tmp_path / "b.ome.tif"))
    with tifffile.TiffFile(tmp_path / "b.ome.tif") as tiff:
        written = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
        assert iou(tiff.asarray().squeeze(), scene.truth) > 0.9
    assert tuple(written[f"Size{name}"] for name in "ZYX") == section.shape
    assert (written["PhysicalSizeZ"], written[f"PhysicalSize{'XY'[thin - 1]}"]) == (2, thin / 4)


def test_saved_labels_have_both_transforms_of_their_nifti(bench, scene, tmp_path):
    scan = nibabel.Nifti1Image(np.stack([scene.image[..., 0].T] * 2, axis=-1), None)
    scan.set_qform(np.diag([-1, 1, 2, 1]), "scanner")
    scan.set_sform([[0, 1.1, 0.1, 5], [1, 0, 0, 6], [0, 0, 2, 7], [0, 0, 0, 1]], "mni")
    nibabel.save(scan, tmp_path / "a.nii")
    start(bench, tmp_path / "a.nii", "napari-egsis")
    bench.paint(bench.seeds, np.s_[0, 3, 3], 2)
    bench.seeds.save(str(tmp_path / "b.nii.gz"))
    saved = nibabel.load(tmp_path / "b.nii.gz")
    for form, code in (("get_qform", 1), ("get_sform", 4)):
        np.testing.assert_allclose(getattr(saved, form)(), getattr(scan, form)(), atol=1e-5)
        assert getattr(saved, form)(coded=True)[1] == code


def test_all_files_of_a_dicom_series_open_it_once(bench, viewer, monkeypatch, tmp_path):
    monkeypatch.setattr("napari.current_viewer", lambda: viewer)
    files = write_series(tmp_path / "ct", np.ones((4, 6, 8), np.int16), name="{}.dcm")
    first = get_reader(str(files[0]))(list(map(str, files)))
    (image,) = (viewer.add_layer(Layer.create(*data)) for data in first)
    assert get_reader(str(files[2]))(str(files[2])) == [(None,)]
    assert image.scale.tolist() == [2.5, 0.5, 0.8]
    bench.do(go_to, bench.workspace, image)
    bench.paint(bench.seeds, np.s_[0, 3, 3], 2)
    again = type(bench).opening(bench.save(tmp_path / "a.egsis"))
    assert again.screen() == bench.screen()
