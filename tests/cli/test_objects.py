"""--objects on segment, batch, evaluate and sweep."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from tests.support import disc, read_labels, read_record, save, write_labels

IMAGE, SEEDS = "set/images/a.tif", "set/seeds/a.tif"


def discs(columns=(16, 50, 71)):
    """The last two touch. The first has a dab."""
    truth, seeds = np.zeros((2, 48, 96), np.uint8)
    for label, column in enumerate(columns, 1):
        truth[disc(truth.shape, (28, column), 11)] = label
    seeds[25:31, columns[0] - 3 : columns[0] + 3], seeds[2:6, 8:88] = 2, 1
    image = 50 + 100 * (truth > 0) + np.random.default_rng(0).normal(0, 3, truth.shape)
    return image.astype(np.uint8), seeds, truth


def write_case(root, name, arrays):
    for folder, array in zip(("images", "seeds", "instances"), arrays, strict=False):
        save(root / folder / f"{name}.tif", array)


@pytest.fixture(autouse=True)
def root(tmp_path):
    write_case(tmp_path / "set", "a", discs())
    return tmp_path / "set"


def test_segment_writes_what_the_function_gives(run):
    image, seeds, _ = discs()
    assert "o.tif: 3 objects" in run("segment", IMAGE, SEEDS, "-o", "o.tif", "--objects").out
    np.testing.assert_array_equal(read_labels("o.tif"), egsis.segment_objects(image, seeds))
    assert read_record("o.tif")["role"] == "objects"
    assert (
        "2 objects" in run("segment", IMAGE, SEEDS, "-o", "p.tif", "--objects", "--parting=-1").out
    )
    assert "seeds need class ids" in run("segment", IMAGE, "o.tif", "-o", "q.tif").err


def test_frames_share_their_ids_and_borrow_no_dab(run, root):
    images, seeds, truths = np.stack([discs(), discs((82, 38, 59))], axis=1)
    seeds[1] = 0
    for folder, array in (("images", images), ("seeds", seeds), ("instances", truths)):
        tifffile.imwrite(root / folder / "a.tif", array, imagej=True, metadata={"axes": "TYX"})
    run("segment", IMAGE, SEEDS, "-o", "o.tif", "--objects")
    assert [np.unique(f).tolist() for f in read_labels("o.tif")] == [[0, 1, 2, 3]] * 2
    run("evaluate", root, "--objects", "--csv", "t.csv", "--report", "r.html")
    assert pd.read_csv("t.csv").loc[0, ["true_objects", "f1_0.5"]].tolist() == [6, 1]


@pytest.mark.usefixtures("posix_names")
def test_evaluate_matches_by_overlap_and_names_what_it_cannot_score(run, root):
    image, seeds, truth = discs()
    write_case(root, "<b>", (image, seeds, np.array([0, 900, 7, 7], np.uint16)[truth]))
    write_case(root, "lacking", (image, seeds))
    write_case(root, "mask", (image, seeds, truth > 0))
    status, out, err = run("evaluate", root, "--objects", "--csv", "t.csv", "--report", "r.html")
    table = pd.read_csv("t.csv", dtype={"splits": str}).set_index("case")
    assert table.loc["a", ["f1_0.5", "matched", "splits"]].tolist() == [1, 3, "0"]
    assert table.loc["<b>", ["true_objects", "splits"]].tolist() == [2, "1"]
    assert re.search(rf"F1 at 0.5 +{table['f1_0.5'].mean():.4f}", out)
    assert re.search(rf"Recall .* {table['recall_0.9'].mean():.4f} *\n", out)
    assert status == 1
    assert "Failed: lacking: It has no file in the folder instances" in err
    assert "Note: mask: The file in instances has one id in several pieces" in err
    page = (root.parent / "r.html").read_text("utf-8")
    assert ("&lt;b&gt;" in page, "<b>" in page, page.count("image/jpeg")) == (True, False, 30)
    assert "score objects (--objects)" in run("evaluate", root).err


def test_a_sweep_finds_the_better_parting(run, root):
    write_case(root, "lacking", discs()[:2])
    out = run("sweep", root, "--objects", "--vary", "parting=-1,0", "--report", "r.html").out
    assert "over the cases (parting=0.0)" in out
    assert "Paired differences from parting=0.0" in (root.parent / "r.html").read_text("utf-8")


def test_batch_loses_no_result_of_the_other_kind(run, root, tmp_path):
    run("batch", root, "-o", "out")
    assert "1 written" in run("batch", root, "-o", "out", "--objects").out
    (earlier,) = (tmp_path / "out").glob("*.earlier")
    assert tifffile.imread(earlier).max() == 2
    assert "1 up to date" in run("batch", root, "-o", "out", "--objects").out
    shutil.copy("out/a.tif", root / "instances")
    assert "this case's own result" in run("evaluate", root, "--objects").err
    write_labels("out/a.tif", discs()[2] * 2, **read_record("out/a.tif"))
    assert "holds corrected objects, and stays" in run("batch", root, "-o", "out").err
    assert read_labels("out/a.tif").max() == 6
    assert "folders" in run("batch", root, "-o", root / "instances", "--objects").err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("evaluate set --parting 0.5", "Add --objects"),
        ("sweep set --vary min_size=1,9", "Add --objects"),
        ("evaluate set --objects --clicks", "for scoring classes"),
        ("evaluate set --objects --void 255", "for scoring classes"),
        (f"segment {IMAGE} {SEEDS} -o o.tif --objects --box", "mark a box"),
    ],
)
def test_flags_that_would_be_ignored_are_refused(run, command, message):
    assert message in run(*command.split()).err
