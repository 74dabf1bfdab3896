import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from tests.support import ball_scene, disc_scene, iou, save, write_dataset


def test_evaluate_prints_the_method_beside_the_baseline(run, dataset):
    status, out, _ = run("evaluate", dataset, "--preset", "thesis", "--csv", "t.csv")
    scenes, thesis = [disc_scene(n) for n in range(3)], egsis.Settings.thesis()
    ours = [iou(egsis.segment(s.image, s.seeds, settings=thesis), s.truth) for s in scenes]
    floor = iou(egsis.nearest_seed(scenes[0].seeds), scenes[0].truth)
    assert status == 0
    assert re.search(rf"IoU +{np.mean(ours):.4f} ± {np.std(ours, ddof=1):.4f} +{floor:.4f}", out)
    assert all(
        word in out for word in ("Precision", "Recall", "F1", "Time", "Image-blind baseline")
    )
    table = pd.read_csv("t.csv")
    assert table["iou"].tolist() == pytest.approx(ours)
    assert "Thesis preset" in out
    assert (set(table["variant"]), set(table["method_name"])) == ({"EGSIS"}, {"Thesis preset"})


def test_bad_cases_are_named_and_the_others_run(run, dataset):
    (dataset / "truth" / "a.png").unlink()
    (dataset / "images" / "b.png").write_bytes(b"")
    status, out, err = run("evaluate", dataset, "--report", "r.html")
    assert status == 1
    assert re.search(r"Cases +1", out)
    assert re.search(r"Failed: a: It has no truth file.*\nFailed: b: .*cannot be read", err)
    shutil.rmtree(dataset / "truth")
    assert run("evaluate", dataset, "--report", "r.html").err.count("Failed") == 3


def test_volumes_are_scored_in_physical_units(run, tmp_path):
    image, seeds, truth = ball_scene()
    arrays = (image, seeds, np.roll(truth, 2, axis=0))
    for folder, array in zip(("images", "seeds", "truth"), arrays, strict=True):
        (tmp_path / folder).mkdir()
        tifffile.imwrite(tmp_path / folder / "ball.tif", array)
    run("evaluate", ".", "--spacing", "5,5,5", "--csv", "t.csv", "--report", "r.html")
    assert pd.read_csv("t.csv")["hd95"].item() == pytest.approx(10)


def test_several_references_give_a_ceiling_and_clicks_are_counted(run, dataset, scene):
    other = np.roll(scene.truth, 4, axis=1)
    save(dataset / "truth-2" / "a.png", other)
    assert "References' agreement" in run("evaluate", dataset, "--clicks", "--csv", "t.csv").out
    table = pd.read_csv("t.csv")
    assert table["ceiling_iou"].dropna().tolist() == pytest.approx([iou(other, scene.truth)])
    assert table["clicks_0.90"].tolist() == [2, 2, 2]


@pytest.mark.usefixtures("posix_names")
def test_a_sweep_and_its_report(run, tmp_path):
    write_dataset(tmp_path / "set", ["=1+1", "<b>", "c"])
    grid = ("--preset", "thesis", "--vary", "superpixels=1,60", "--vary", "refine=true,false")
    assert run("sweep", "set", *grid, "--csv", "t.csv", "--report", "r.html").status == 0
    table = pd.read_csv("t.csv")
    assert set(table["case"]) == {"'=1+1", "<b>", "c"}
    means = table.groupby(["refine", "superpixels"])["iou"].mean()
    assert len(table) == 12
    assert means[False, 1] < means[False, 60]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w*)', page)) == {"data"}
    assert (page.count("image/png"), page.count("image/jpeg")) == (2, 2 * 3 * 5)


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ("superpixels", "NAME=VALUE"),
        ("pixels=1", "no setting 'pixels'"),
        ("superpixels=5,many", "not 'many'"),
        ("superpixels=" + ",".join(map(str, range(1, 502))), "more than 500"),
    ],
    ids=range(4),
)
def test_a_bad_grid_is_refused(run, dataset, vary, message):
    assert message in run("sweep", dataset, "--vary", vary).err


def test_a_void_label_is_asked_for_and_left_out(run, dataset, scene):
    truth = np.where(scene.truth == 2, 15, 0).astype(np.uint8)
    truth[20:24] = 255
    save(dataset / "truth" / "a.png", truth)
    assert "set void (--void) to 'none' or to 255" in run("evaluate", dataset).err
    assert run("evaluate", dataset, "--void", 255, "--clicks", "--csv", "t.csv").status == 0
    assert pd.read_csv("t.csv")["iou"].min() > 0.98


def test_a_boolean_truth_is_not_inverted(run, dataset, scene):
    (dataset / "truth" / "a.png").unlink()
    tifffile.imwrite(dataset / "truth" / "a.tif", scene.truth == 2)
    run("evaluate", dataset, "--csv", "t.csv")
    assert pd.read_csv("t.csv")["iou"].min() > 0.98
