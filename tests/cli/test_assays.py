"""A dose series from the command line, with chosen channels and images that do not belong."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile

from tests.assay import dabs, marked, stained
from tests.engine.classifier.test_assays import with_stray_marker
from tests.support import STORED, read_labels, read_record, save

DOSES = {"dose00": 0, "dose02": 2, "dose12": 12, "dose25": 25}
CHOICE = ("--channels", "DAPI")
PREDICT = ("predict", "c", "plate", "-o", "out", "--format", "tif", "--table", "t.csv")


def save_well(path, image, names=("DAPI", "PH3")):
    path.parent.mkdir(parents=True, exist_ok=True)
    metadata = {"axes": "CYX", "Channel": {"Name": list(names)}}
    tifffile.imwrite(path, image.transpose(2, 0, 1), ome=True, metadata=metadata)


@pytest.fixture(autouse=True)
def plate(tmp_path):
    save_well(tmp_path / "teach/images/a.tif", marked(12))
    save(tmp_path / "teach/seeds/a.tif", dabs(12))
    for name, count in DOSES.items():
        save_well(tmp_path / f"plate/{name}.tif", marked(count))


def test_a_dose_series_has_the_right_counts_per_class(run):
    assert "It finds objects in channel DAPI." in run("fit", "teach", "-o", "c").out
    assert run(*PREDICT).out.endswith("4 written, 0 up to date, 0 failed.\n")
    table = pd.read_csv("t.csv")
    counts = pd.crosstab(table["image"], table["class"])
    assert counts["class 3"].to_dict() == DOSES
    assert (counts.sum(axis=1) == 25).all()
    assert "warning" not in table


def test_an_empty_well_and_a_time_lapse_whose_cells_turn_positive(run, tmp_path):
    shutil.rmtree(tmp_path / "plate")
    save_well(tmp_path / "plate/empty.tif", np.dstack([stained(0), stained(0, 1)]).astype("u2"))
    frames = np.array([marked(count) for count in (0, 2, 12, 24, 25, 25)]).transpose(0, 3, 1, 2)
    tifffile.imwrite(tmp_path / "plate/lapse.tif", frames, ome=True, metadata={"axes": "TCYX"})
    run("fit", "teach", "-o", "c")
    assert run(*PREDICT).out.endswith("2 written, 0 up to date, 0 failed.\n")
    table = pd.read_csv("t.csv")
    assert pd.crosstab(table["frame"], table["class"])["class 3"].tolist() == [0, 2, 12, 24, 25, 25]


def test_an_odd_image_is_named_in_the_output_the_table_and_the_report(run, tmp_path):
    save_well(tmp_path / "plate/swapped.tif", marked(0)[..., ::-1])
    run("fit", "teach", "-o", "c")
    for _ in range(2):  # A result that is up to date keeps its warning.
        outcome = run(*PREDICT, "--report", "r.html")
        assert "0 failed. 1 may be wrong." in outcome.out
        assert "Warning: swapped: Its channels DAPI and PH3 seem to be swapped." in outcome.err
    assert set(pd.read_csv("t.csv").dropna(subset="warning")["image"]) == {"swapped"}
    first = (tmp_path / "r.html").read_text().split("<figure")[1]
    assert "<b>swapped</b>" in first
    assert "seem to be swapped" in first


def test_a_chosen_channel_finds_the_objects_and_all_are_measured(run, tmp_path):
    save_well(tmp_path / "teach/images/a.tif", marked(25))
    save(tmp_path / "teach/seeds/a.tif", dabs(25, positive=2))
    save_well(tmp_path / "plate/stray.tif", with_stray_marker(25)[..., ::-1], ("PH3", "DAPI"))
    run("fit", "teach", "-o", "c", "--channels", "dapi")
    assert run(*PREDICT).status == 0
    table = pd.read_csv("t.csv")
    assert table.groupby("image").size().to_dict() == dict.fromkeys(DOSES, 25) | {"stray": 24}
    assert table[["intensity_mean_DAPI", "intensity_mean_PH3"]].notna().all(axis=None)
    run("segment", "plate/stray.tif", "teach/seeds/a.tif", "-o", "o.tif", "--objects", *CHOICE)
    assert (read_labels("o.tif").max(), read_record("o.tif")["settings"]["channels"]) == (
        24,
        "DAPI",
    )


def test_an_unknown_channel_is_refused_with_the_names(run):
    outcome = run("fit", "teach", "-o", "c", "--channels", "GFP")
    assert (outcome.status, "from the names DAPI, PH3" in outcome.err) == (1, True)


def test_an_old_classifier_of_several_classes_says_that_it_needs_a_new_fit(run, tmp_path):
    image = save(tmp_path / "one.tif", marked(3)[..., 1])
    outcome = run("predict", STORED / "0.2.0/brightness.classifier", image, "-o", "o.tif")
    assert (outcome.status, "Fit it again" in outcome.err) == (0, True)
