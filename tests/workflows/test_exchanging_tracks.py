"""A lineage goes into a project and out of it, in Python."""

import numpy as np
import pandas as pd
import pytest

import napari_egsis as egsis
from napari_egsis.workflows.lineage import Lineage, read_lineage
from tests.lineages import MOTHERS, graph, labels, lineage, mothers_in, write_graph


def opened(*names, axes="TYX", depth=0):
    project = egsis.open_project()
    for number, name in enumerate(names):
        project.add_image((labels(depth) > 0) * np.uint8(99 + number), name=name, axes=axes)
    return project


@pytest.mark.parametrize("name", ["a.ctc", "a.geff", "a.tif"])
def test_tracks_are_imported_as_accepted_and_exported_again(tmp_path, name):
    lineage().export(tmp_path / name)
    own = (project := opened("a")).objects("a")
    own.import_labels(tmp_path / name)
    assert set(own.records["status"]) == {"accepted"}
    assert mothers_in(own.records, "predecessor") == MOTHERS
    own.export(tmp_path / name)
    np.testing.assert_array_equal((back := read_lineage(tmp_path / name)).labels, labels())
    assert mothers_in(back.tracks) == MOTHERS
    project.undo()
    assert own.records.empty


@pytest.mark.parametrize("ending", ["_RES", ".geff"])
def test_a_whole_project_goes_out_and_in_by_name(tmp_path, ending):
    project, other = (opened("01", "02", axes="TZYX", depth=2) for _ in range(2))
    project.objects("01").import_labels(lineage(labels(2)))
    project.objects("02").import_labels(lineage(labels(2), {5: 3, 6: 3}))
    folder = project.export(tmp_path / f"all{ending}")
    assert sorted(path.name for path in folder.iterdir()) == [f"01{ending}", f"02{ending}"]
    said = other.import_outlines(sorted(folder.iterdir()))
    assert (
        said == "01: Imported 6 tracks, with 2 divisions. 02: Imported 6 tracks, with 1 division."
    )
    for name in other.images:
        pd.testing.assert_frame_equal(other.objects(name).records, project.objects(name).records)


def test_points_link_the_present_objects_and_classes_go_by_name(tmp_path):
    (nodes, edges), own = graph(), (project := opened("a")).objects("a")
    own.import_labels(labels() + (labels() > 0) * 30 * np.arange(6)[:, None, None])
    project.add_class("dead")
    nodes["class"] = np.where(nodes["track"] == 8, "dead", "alive")
    path = write_graph(tmp_path / "a.geff", nodes, edges, track_node_props={"tracklet": "track"})
    with pytest.warns(UserWarning, match="To keep the classes 'alive'"):
        own.import_labels(path)
    np.testing.assert_array_equal(own.labels, labels())
    assert mothers_in(own.records, "predecessor") == MOTHERS
    assert own.records.query("`class` == 'dead'")["id"].tolist() == [8]


def test_a_lone_daughter_is_not_written_as_her_mothers_track(tmp_path):
    with pytest.warns(UserWarning, match="1 division had no mother or only one daughter"):
        lineage(labels() * (labels() != 8)).export(tmp_path / "a.ctc")
    assert read_lineage(tmp_path / "a.ctc").tracks["id"].tolist() == [3, 5, 6, 7, 20]


def test_a_volume_has_no_tracks(tmp_path):
    own = opened("a", axes="ZYX").objects("a")
    with pytest.raises(egsis.InputError, match="not taken as a time-lapse"):
        own.import_labels(lineage())
    own.import_labels(labels())
    with pytest.raises(egsis.InputError, match="has no tracks"):
        own.export(tmp_path / "a.geff")


def test_a_lineage_checks_its_table_and_the_ending(tmp_path):
    lineage().export(tmp_path / "a.tracks.csv")
    assert mothers_in(pd.read_csv(tmp_path / "a.tracks.csv")) == MOTHERS
    for own, name, message in (
        (lineage(mothers={5: 99}), "a.geff", "Row 1 gives the track 5 the unknown parent 99"),
        (lineage(mothers=MOTHERS | {3: 7}), "a.ctc", "descends from itself: 3 → 7 → 5 → 3"),
        (Lineage(labels(), lineage().tracks.iloc[[0, 1, 0]]), "a.ctc", "Rows 0 and 2"),
        (lineage(labels()[0]), "a.ctc", "no time-lapse"),
        (lineage(), "a.json", "cannot hold a lineage"),
        (lineage(), "a_res", "names no format"),
    ):
        with pytest.raises(egsis.InputError, match=message):
            own.export(tmp_path / name)


def test_imported_links_outlast_a_run_and_a_save(tmp_path):
    own = (project := opened("a")).objects("a")
    own.import_labels(lineage())
    own.choose(job="find")
    seeds = np.zeros_like(labels())
    seeds[0, 3, 2], seeds[0, 12:14] = 2, 1
    own.paint(seeds)
    assert own.result.max() == 2
    project.save(tmp_path / "a.egsis")
    for one in (own, egsis.open_project(tmp_path / "a.egsis").objects("a")):
        np.testing.assert_array_equal(one.labels, labels())
        assert mothers_in(one.records, "predecessor") == MOTHERS
