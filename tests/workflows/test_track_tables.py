"""The lineage and the table of tracks are the same by every way to them."""

import numpy as np
import pandas as pd
import pytest
import tifffile

import napari_egsis as egsis
from napari_egsis.errors import InputError
from napari_egsis.io.tables import read_csv
from napari_egsis.measuring.tracks import NOT_LINKED
from napari_egsis.project.edits.lineage import mark_division
from tests.support import read_record
from tests.workflows.test_agreement import command

CORNERS = {1: (0, [(20, 20), (20, 22)]), 2: (2, [(12, 22), (12, 26)]), 3: (2, [(30, 22)] * 3)}
CORNERS |= {4: (4, [(4, 26)]), 5: (4, [(12, 36)])}
"""Each track's first frame, and the corner of its square in each frame."""
PAIRS = [[2, 1], [3, 1], [4, 2], [5, 2]]


def squares():
    labels = np.zeros((5, 48, 48), np.uint16)
    for number, (first, corners) in CORNERS.items():
        for t, (y, x) in enumerate(corners, first):
            labels[t, y : y + 6, x : x + 6] = number
    return labels


def write_film(path, image):
    metadata = {"axes": "TYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5, "TimeIncrement": 60}
    tifffile.imwrite(path, image, metadata=metadata, photometric="minisblack")
    return path


def film(seed):
    noise = np.random.default_rng(seed).integers(0, 9, squares().shape)
    return (100 * (squares() > 0) + noise).astype(np.uint8)


def add_family(project, path, seed=0):
    divide(project.objects(project.add_image(write_film(path, film(seed)))))


def divide(own):
    """Give an image the tracks in which 1 divides into 2 and 3, and 2 into 4 and 5."""
    own.import_labels(squares())
    own._edit("", mark_division, (1, 22, 24), (2, 14, 24), (2, 32, 24))
    own._edit("", mark_division, (3, 14, 28), (4, 6, 28), (4, 14, 38))


@pytest.fixture
def project(tmp_path):
    project = egsis.open_project()
    add_family(project, tmp_path / "a.ome.tif")
    return project


def test_tracks_of_an_image_and_of_a_project(project, tmp_path):
    own = project.objects("a")
    own.export(path := tmp_path / "one.tracks.csv")
    one = read_csv(path)
    assert one["parent"].tolist() == [0, 1, 1, 2, 2]
    np.testing.assert_allclose(one["speed"], [1 / 60, 2 / 60, 0, np.nan, np.nan])
    np.testing.assert_allclose(one["cell_cycle_time"], [np.nan, 120, np.nan, np.nan, np.nan])
    add_family(project, tmp_path / "b.ome.tif", 1)
    both = read_csv(project.export(tmp_path / "all.tracks.csv"))
    assert both["image"].tolist() == ["a"] * 5 + ["b"] * 5
    pd.testing.assert_frame_equal(both[:5], one)


def test_a_filter_leaves_the_listed_tracks_whole(project, tmp_path):
    project.set_filter("frame", low=3, high=3)
    project.objects("a").export(tmp_path / "one.tracks.csv")
    for path in (tmp_path / "one.tracks.csv", project.export(tmp_path / "all.tracks.csv")):
        table = read_csv(path)[["id", "generation", "duration", "filtered_out"]]
        assert table.to_numpy().tolist() == [[2, 1, 60, 1], [3, 1, 120, 2]]


def test_a_still_image_has_no_tracks(tmp_path):
    project = egsis.open_project()
    own = project.objects(project.add_image(squares()[0]))
    own.import_labels(squares()[2])
    for export in (own.export, project.export):
        with pytest.raises(InputError, match="no tracks"):
            export(tmp_path / "a.tracks.csv")
    assert not list(tmp_path.glob("*.csv"))


def test_run_and_measure_write_the_tables_that_python_gives(project, tmp_path):
    project.save(saved := tmp_path / "p.egsis")
    command("run", saved, "-o", out := tmp_path / "out", "--format", "tif")
    result = out / "a.tif"
    assert read_record(result)["predecessors"] == PAIRS
    command("measure", result, tmp_path / "a.ome.tif", "--table", tmp_path / "objects.csv")
    assert project.table()["predecessor"].tolist() == [0, 0, 1, 1, 1, 1, 1, 2, 2]
    for folder in (out, tmp_path):
        pd.testing.assert_frame_equal(read_csv(folder / "objects.csv"), project.table())
        pd.testing.assert_frame_equal(read_csv(folder / "objects.tracks.csv"), project.tracks())
    assert "It has 5 tracks and 2 divisions." in (out / "report.html").read_text("utf-8")


def test_a_time_lapse_has_the_same_columns_without_a_division(project):
    columns = list(project.table())
    for _ in range(2):
        project.undo()
    assert list(project.table()) == list(project.objects("a").table()) == columns
    assert not project.tracks()["parent"].any()


def test_grown_cells_have_the_lineage_of_their_nuclei(tmp_path):
    project, out = egsis.open_project(), tmp_path / "out"
    (folder := tmp_path / "films").mkdir()
    for seed, name in enumerate("ab"):
        write_film(folder / f"{name}.ome.tif", film(seed))
    project.open_folder(folder)
    for name in "ab":
        divide(project.objects(name))
    project.grow("cells", "objects", distance=1)
    project.apply_to_all(out, format="tif")
    assert [read_record(out / f"cells/{name}.tif")["predecessors"] for name in "ab"] == [PAIRS] * 2
    assert read_csv(out / "cells/objects.tracks.csv")["parent"].tolist() == [0, 1, 1, 2, 2] * 2
    cells = project.objects("a", "cells")
    assert cells.table()["predecessor"].tolist() == project.table()["predecessor"].tolist()[:9]

    project.set_filter("frame", low=3, high=3)  # The cells of the other nuclei are left out too.
    with pytest.warns(UserWarning, match="The table lacks"):
        cells.export(tmp_path / "one.tracks.csv")
    for table in (read_csv(tmp_path / "one.tracks.csv"), project.tracks("cells")[:2]):
        own = table[["id", "generation", "duration", "filtered_out"]]
        assert own.to_numpy().tolist() == [[2, 1, 60, 1], [3, 1, 120, 2]]


def test_a_filtered_mask_records_only_the_tracks_that_it_has(project, tmp_path):
    project.set_filter("frame", low=2)
    assert read_record(project.export(tmp_path / "mask.tif"))["predecessors"] == PAIRS[2:]


def test_tracks_replace_only_an_earlier_table_of_tracks(tmp_path):
    table, tracks = tmp_path / "t.csv", tmp_path / "t.tracks.csv"

    def measure(labels):
        axes = {"axes": "TYX"[-labels.ndim :]}
        for name in ("mask.tif", "image.tif"):
            tifffile.imwrite(tmp_path / name, labels, metadata=axes, photometric="minisblack")
        command("measure", tmp_path / "mask.tif", tmp_path / "image.tif", "--table", table)

    measure(squares())
    assert "warning" not in read_csv(tracks)
    measure(np.array([squares()[2] * t for t in (1, 5)]))
    assert set(read_csv(tracks)["warning"]) == {NOT_LINKED}
    measure(squares()[2])
    assert not tracks.exists()
    tracks.write_text("my own notes", "utf-8")
    for labels in (squares(), squares()[2]):
        measure(labels)
        assert tracks.read_text("utf-8") == "my own notes"


def test_a_run_on_other_images_moves_the_earlier_tracks_away(project, tmp_path):
    project.apply_to_all(out := tmp_path / "out", format="tif")
    other = egsis.open_project()
    other.objects(other.add_image(squares()[2])).import_labels(squares()[2])
    other.apply_to_all(out, format="tif")
    assert [path.parent.name[:7] for path in out.rglob("*.tracks.csv")] == ["earlier"]


def test_times_in_frames_beside_times_in_seconds_are_named(project):
    divide(project.objects(project.add_image(film(1), name="b", axes="TYX")))
    with pytest.warns(UserWarning, match="^'b': The times of its tracks are in frames"):
        table = project.tracks(unit="pixel").query("id == 2")
    assert table[["time_unit", "cell_cycle_time"]].to_numpy().tolist() == [
        ["second", 120],
        ["frame", 2],
    ]
