"""What release 0.2.0 stored opens whole, and its classifiers find the same objects again."""

import json
import shutil
from pathlib import Path

import npe2
import numpy as np
import pandas as pd
import pytest
import tifffile
from napari.components import ViewerModel

import napari_egsis as egsis
from napari_egsis.project.storage.files import read_project
from napari_egsis.workflows.caveats import caveats
from tests.plugin.bench import Bench
from tests.release.readers import pixels, record
from tests.support import STORED, iou
from tests.wells import well

RELEASE = STORED / "0.2.0"


@pytest.fixture
def copied(tmp_path):
    """The commands and the dock work on a copy, as after the user moved the folder."""
    npe2.PluginManager.instance().discover()
    return shutil.copytree(RELEASE, tmp_path, dirs_exist_ok=True)


def assert_same_objects(found, expected):
    """Another processor may round a few pixels of an outline the other way."""
    strict = egsis.score_objects(found, expected).by_iou[0.9]
    assert (strict.matched, strict.false, strict.missed) == (len(np.unique(expected)) - 1, 0, 0)


def assert_same_table(path, stored):
    """Later releases may add columns, and the command numbers objects anew."""
    found, expected = (
        pd.read_csv(one).sort_values(["image", "centroid_y"], ignore_index=True)
        for one in (path, stored)
    )
    names = ["image", "class", "unit", "centroid_y", "centroid_x", "area", "intensity_mean"]
    assert set(found) >= set(expected)
    pd.testing.assert_frame_equal(found[names], expected[names], rtol=0.02)


def test_settings():
    chosen = {"parting": -0.25, "min_size": 30, "prior": "sam2", "prior_model": "modèles/sam2@main"}
    assert egsis.read_settings(RELEASE / "settings.json") == egsis.Settings(**chosen)


@pytest.mark.parametrize(
    ("name", "fitted_to"),
    [
        ("brightness", ((1, 2, 3, 4), 1, 2, None)),
        ("channels", ((1, 2, 3), 2, 2, (0.65, 0.65))),
        ("volume", ((1, 2), 1, 3, (2, 1, 1))),
    ],
)
def test_a_classifier_finds_the_same_also_once_it_is_saved_again(name, fitted_to, tmp_path):
    stored, read = np.load(RELEASE / f"{name}.npz"), RELEASE / f"{name}.classifier"
    egsis.write_classifier(saved := tmp_path / "a.classifier", egsis.read_classifier(read))
    for one in map(egsis.read_classifier, (read, saved)):
        assert (one.classes, one.channels, one.ndim, one.spacing) == fitted_to
        labels = one.predict(stored["image"])
        assert min(iou(labels, stored["labels"], label) for label in one.classes) > 0.98
        assert_same_objects(one.predict_objects(stored["image"]), stored["objects"])


@pytest.mark.parametrize("name", ["brightness", "channels"])
@pytest.mark.usefixtures("copied")
def test_the_command_gives_each_object_its_class(run, name):
    """The file has the two channels in another order than the fit, and names them."""
    stored = np.load(RELEASE / f"{name}.npz")
    if name == "channels":
        metadata = {"axes": "CYX", "Channel": {"Name": ["GFP", "DAPI"]}}
        metadata |= {"PhysicalSizeX": 0.65, "PhysicalSizeY": 0.65}
        tifffile.imwrite("a.tif", stored["image"][::-1], ome=True, metadata=metadata)
    else:
        tifffile.imwrite("a.tif", stored["image"])
    run(f"predict {name}.classifier a.tif -o out.tif --table t.csv")
    objects, table = pixels("out.tif"), pd.read_csv("t.csv")
    assert_same_objects(objects, stored["objects"])
    usual = [np.bincount(stored["labels"][objects == n]).argmax() for n in table["id"]]
    assert table["class"].tolist() == [f"class {label}" for label in usual]


@pytest.mark.parametrize("result", ["predicted-tif/c.tif", "predicted-zarr/c.ome.zarr"])
def test_a_result_opens_in_napari_with_its_pixel_size_and_classes(copied, result):
    bench = Bench()
    bench.open(copied / result)
    (layer,) = bench.viewer.layers
    data = np.asarray(layer.data[0] if layer.multiscale else layer.data)
    np.testing.assert_array_equal(data, pixels(RELEASE / "applied/c.tif"))
    assert (layer.scale.tolist(), str(layer.units[0])) == ([0.5, 0.5], "micrometer")
    assert layer.metadata["egsis"]["object_classes"] == {"nucléus": [[1, 4]]}


@pytest.mark.parametrize(
    ("folder", "arguments"),
    [("predicted-tif", "plate --format tif"), ("predicted-zarr", "plate/c.tif")],
)
@pytest.mark.usefixtures("copied")
def test_predict_runs_again_into_its_folder(run, folder, arguments):
    run(f"predict applied/results.classifier {arguments} -o {folder} --table {folder}/objects.csv")
    assert_same_table(f"{folder}/objects.csv", RELEASE / folder / "objects.csv")


@pytest.mark.usefixtures("copied")
def test_a_corrected_result_is_kept_and_measured(run):
    result = Path("predicted-tif/c.tif")
    objects = pixels(result).astype(np.uint16)
    objects[objects == 2] = 0
    metadata = {"unit": "um", "egsis": json.dumps(record(result))}
    tifffile.imwrite(result, objects, imagej=True, resolution=(2, 2), metadata=metadata)
    run("predict applied/results.classifier plate -o predicted-tif --format tif --table t.csv")
    np.testing.assert_array_equal(pixels(result), objects)
    rows = pd.read_csv("t.csv").query("image == 'c'")
    assert (rows["id"].tolist(), set(rows["class"])) == ([1, 3, 4], {"nucléus"})


@pytest.mark.usefixtures("copied")
def test_the_docks_command_takes_the_corrections_and_loses_no_proofreading(run):
    flags = "--format tif --seeds applied/corrections --objects --table applied/objects.csv"
    run(f"predict applied/results.classifier plate -o applied {flags} --report applied/report.html")
    for name in "ac":
        assert_same_objects(pixels(f"applied/{name}.tif"), pixels(RELEASE / f"applied/{name}.tif"))
    assert [record(f"applied/{name}.tif")["corrected"] for name in "abc"] == [True, True, False]
    proofread = (RELEASE / "applied/b.tif").read_bytes()
    assert proofread in [path.read_bytes() for path in Path("applied").glob("b.tif*")]


@pytest.mark.usefixtures("copied")
def test_seeds_from_the_dock_serve_napari_and_the_command(run):
    (layer,) = ViewerModel().open("dock-seeds.tif")
    np.testing.assert_array_equal(layer.data, well(0, (96, 112), 4).seeds)
    run("segment plate/a.tif dock-seeds.tif -o out.tif --objects")
    assert egsis.score_objects(pixels("out.tif"), pixels("applied/a.tif")).f1 == 1


def test_a_project_that_teaches_a_classifier():
    project = read_project(RELEASE / "plate.egsis")
    assert [one.image.name for one in project.annotations] == ["a", "b"]
    assert (project.folder.path, project.present.image.name) == (RELEASE / "plate", "b")
    for one in project.annotations:
        name = f"{one.image.name}.tif"
        assert (one.job, one.as_objects) == ("classify", True)
        assert (project.classes[1].name, project.classes[1].color) == ("nucléus", "#ff0000")
        assert one.image.pixels.path == RELEASE / "plate" / name
        strokes = pixels(RELEASE / "applied/corrections" / name)
        np.testing.assert_array_equal(one.strokes.read(), strokes)
    first, second = (one.objects.labels.read() for one in project.annotations)
    assert np.unique(first).tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(second, pixels(RELEASE / "applied/b.tif"))
    assert project.present.objects.rejected.read()[77, 40]
    assert caveats(project.present, project.snapshot()) == []


def test_that_project_is_applied_again_with_its_proofreading(copied):
    """The classifier is fitted anew, so the outlines may differ between releases."""
    bench = Bench.opening(copied / "plate.egsis")
    job = bench.controller.applying
    job.kind = "tif"
    bench.do(job.apply_to_all, copied / "applied")
    assert bench.problem == ""
    for name in (f"applied/{image}.tif" for image in "abc"):
        assert egsis.score_objects(pixels(copied / name), pixels(RELEASE / name)).f1 == 1
    found, stored = (pd.read_csv(root / "applied/objects.csv") for root in (copied, RELEASE))
    pd.testing.assert_frame_equal(*(one[["image", "id", "class"]] for one in (found, stored)))
