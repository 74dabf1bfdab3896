"""Each command, flag and format that release 0.2.0 adds, through the installed entry point."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from scipy import ndimage

import napari_egsis as egsis
from tests.release.readers import pixels, record
from tests.support import iou, save
from tests.wells import well

WELLS = {name: well(seed, (96, 112), 4) for seed, name in enumerate("ab")}
INSTANCES = {name: ndimage.label(one.truth == 2)[0] for name, one in WELLS.items()}
IMAGE, SEEDS = "plate/images/a.tif", "plate/seeds/a.tif"
FORMATS = ["tif", "ome.tif", "ome.zarr", "nii", "nii.gz"]


@pytest.fixture(autouse=True)
def _plate(tmp_path):
    """The commands run beside a data set of two wells, and the classifier of the first."""
    for name, one in WELLS.items():
        arrays = (one.image, one.seeds, one.truth, INSTANCES[name])
        for folder, array in zip(("images", "seeds", "truth", "instances"), arrays, strict=True):
            save(tmp_path / "plate" / folder / f"{name}.tif", array)
    classifier = egsis.fit([WELLS["a"].image], [WELLS["a"].seeds])
    egsis.write_classifier(tmp_path / "a.classifier", classifier)


def f1(path, name):
    return egsis.score_objects(pixels(path), INSTANCES[name]).f1


@pytest.mark.parametrize("ending", [*FORMATS, "png", "bmp"])
def test_segment_writes_the_format_that_the_ending_names(run, ending):
    run(f"segment {IMAGE} {SEEDS} -o out.{ending} --reach image")
    assert iou(pixels(f"out.{ending}"), WELLS["a"].truth) > 0.85


@pytest.mark.parametrize("kind", FORMATS)
def test_batch_and_predict_write_each_format(run, kind):
    run(f"batch plate -o segmented --format {kind} --reach image")
    run(f"predict a.classifier plate --output predicted --format {kind}")
    for folder in ("segmented", "predicted"):
        assert iou(pixels(f"{folder}/b.{kind}"), WELLS["b"].truth) > 0.85


def test_objects_from_segment_and_batch(run):
    run(f"segment {IMAGE} {SEEDS} -o out.tif --objects --parting 0.5 --min-size 30")
    run("batch plate -o results --objects")
    assert (f1("out.tif", "a"), f1("results/b.tif", "b")) == (1, 1)
    stored = record("out.tif")
    assert (stored["format"], stored["role"]) == ("napari-egsis result", "objects")
    assert stored.keys() >= {"version", "geometry", "sha256", "pixels"}
    assert stored["settings"].items() >= {"parting": 0.5, "min_size": 30}.items()


@pytest.mark.parametrize("axes", ["--axes CYX", "--channel-axis 0"])
def test_each_command_takes_the_series_the_axes_and_the_pixel_size(run, axes):
    Path("set/images").mkdir(parents=True)
    with tifffile.TiffWriter("set/images/a.tif") as file:
        file.write(np.zeros((8, 8), np.uint8))
        file.write(np.array([WELLS["a"].image] * 2))
    save(Path("set/seeds/a.tif"), WELLS["a"].seeds)
    flags = f"{axes} --series 1 --spacing 0.5,0.5um"
    run(f"segment set/images/a.tif {SEEDS} -o out.tif --objects {flags}")
    run(f"fit set -o two.classifier {flags}")
    run(f"predict two.classifier set/images/a.tif -o found.tif --table t.csv {flags}")
    assert (f1("out.tif", "a"), f1("found.tif", "a")) == (1, 1)
    classifier, table = egsis.read_classifier("two.classifier"), pd.read_csv("t.csv")
    assert (classifier.channels, classifier.spacing) == (2, (0.5, 0.5))
    assert set(table["unit"]) == {"micrometer"}
    assert table["area"].tolist() == (table["pixels"] / 4).tolist()


def test_fit_and_predict_with_a_report_and_a_table(run):
    run("fit plate --output b.classifier --seeds seeds --parting 0.25 --min-size 20")
    line = "predict b.classifier plate -o out --report out/r.html --table out/t.csv --workers 1"
    assert "2 written" in run(line)
    assert f1("out/b.ome.zarr", "b") == 1
    assert Path("out/t.csv").read_bytes().startswith(b"\xef\xbb\xbfimage,")
    table = pd.read_csv("out/t.csv")
    assert table.groupby("image")["id"].agg(list).to_dict() == {n: [1, 2, 3, 4] for n in "ab"}
    assert set(egsis.measure(INSTANCES["a"], WELLS["a"].image)) | {"class"} <= set(table)
    assert "8 objects" in Path("out/r.html").read_text("utf-8")
    stored = record("out/b.ome.zarr")
    assert stored.keys() >= {"classifier", "origin", "sha256", "pixels"}
    assert (stored["role"], stored["object_classes"]) == ("objects", {"class 2": [[1, 4]]})
    assert "0 written, 2 up to date" in run(line)


def test_predict_takes_seeds_and_settings_for_objects(run):
    flags = "--format tif --objects --parting -0.5 --min-size 1000"
    run(f"predict a.classifier plate -o out --seeds plate/seeds {flags}")
    objects = pixels("out/b.tif")
    assert [objects[y, x] > 0 for y, x in WELLS["b"].centres] == [True, True, True, False]
    assert record("out/b.tif")["corrected"] is True
    run(f"predict a.classifier {IMAGE} -o one.tif --seeds {SEEDS}")
    labels, seeds = pixels("one.tif"), WELLS["a"].seeds
    np.testing.assert_array_equal(labels[seeds > 0], seeds[seeds > 0])
    assert "areas" in record("one.tif")


def test_predict_links_the_objects_of_a_time_series(run):
    frames = np.array([WELLS["b"].image, np.roll(WELLS["b"].image, 2, axis=0)])
    tifffile.imwrite("t.tif", frames, imagej=True, metadata={"axes": "TYX", "finterval": 30})
    run("predict a.classifier t.tif -o out.tif --table t.csv")
    table = pd.read_csv("t.csv")
    assert table.groupby("id")["time_seconds"].agg(list).tolist() == [[0, 30]] * 4
    assert (record("out.tif")["linked"], record("out.tif")["counts"]) == (True, {"class 2": 8})


def test_predict_writes_labels_into_an_ome_zarr_image(run):
    axes = [{"name": name, "type": "space"} for name in "yx"]
    level = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": [1, 1]}]}
    ome = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": [level]}]}
    group = zarr.open_group("s.ome.zarr", mode="w", attributes={"ome": ome})
    group.create_array("0", data=WELLS["b"].image, dimension_names=["y", "x"])
    run("predict a.classifier s.ome.zarr -o s.ome.zarr/labels/nuclei")
    assert iou(pixels("s.ome.zarr/labels/nuclei"), WELLS["b"].truth) > 0.85


def test_predict_runs_on_a_cluster(run, cluster):
    run(f"predict a.classifier plate -o out --objects --scheduler {cluster.scheduler_address}")
    assert (f1("out/a.ome.zarr", "a"), f1("out/b.ome.zarr", "b")) == (1, 1)
    assert cluster.scheduler.n_tasks >= 2


def test_objects_are_evaluated_and_swept(run):
    run("evaluate plate --objects --csv cases.csv")
    table = pd.read_csv("cases.csv")
    figures = [f"{name}_0.{n}" for name in ("precision", "recall", "f1") for n in range(5, 10)]
    assert table[[*figures, "panoptic_quality"]].to_numpy().min() >= 0
    expected = {"f1_0.5": 1, "true_objects": 4, "found_objects": 4, "matched": 4}
    expected |= dict.fromkeys(("false", "missed", "splits", "merges"), 0)
    assert table[list(expected)].to_dict("records") == [expected] * 2
    run("sweep plate --objects --vary parting=-0.5,0.5 --csv swept.csv")
    assert pd.read_csv("swept.csv").groupby("parting")["f1_0.5"].min().to_dict() == {
        -0.5: 1,
        0.5: 1,
    }


def test_a_void_label_is_left_out(run):
    for name, one in WELLS.items():
        truth = one.truth.copy()
        truth[:48] = 255
        save(Path(f"plate/truth/{name}.tif"), truth)
    run("evaluate plate --reach image --truth-background 1 --void 255 --csv cases.csv")
    assert pd.read_csv("cases.csv")["iou"].min() > 0.85


def test_the_flags_of_the_prior(run):
    """The tests of the prior run the network. Here its folder of weights is empty."""
    Path("weights").mkdir()
    line = f"segment {IMAGE} {SEEDS} -o out.tif --prior-model weights"
    run(f"{line} --prior none")
    assert record("out.tif")["settings"]["prior_model"] == "weights"
    refusal = run(f"{line} --prior sam2", status=1)
    assert "weights" in refusal or "'deep' extra" in refusal
