"""Corrections of links last through runs, linking and files, and every route finds a division."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import tifffile
from skimage.segmentation import relabel_sequential
from typer.testing import CliRunner

import napari_egsis as egsis
from napari_egsis.cli.commands import app
from tests.films import dabs, family, film

IMAGES, TRUTH = family(frames=8)
SEEDS = np.zeros_like(TRUTH)
SEEDS[0] = dabs(TRUTH[0], 2)


def at(label, time, truth=TRUTH):
    return time, *np.argwhere(truth[time] == label).mean(axis=0).round().astype(int).tolist()


def found(images=IMAGES, seeds=SEEDS):
    project = egsis.open_project()
    objects = project.objects(project.add_image(images, name="cells", axes="TYX"))
    objects.choose(job="find", stack="each plane")
    objects.paint(seeds)
    return project, objects


def spans(objects):
    """Each track's first and last frame, and its mother's last one."""
    tracks = objects.tracks().set_index("id")
    mothers = tracks["parent"].map(tracks["last_frame"]).fillna(-1).astype(int)
    return sorted(zip(tracks["first_frame"], tracks["last_frame"], mothers, strict=True))


def run_again(objects, row=4):
    seeds = np.zeros(objects.labels.shape, np.uint8)
    seeds[0, row, 4:20] = 1
    objects.paint(seeds)


DIVIDED = [(0, 3, -1), (4, 7, 3), (4, 7, 3)]
EDITS = {
    "none": (lambda objects: None, DIVIDED),
    "break": (lambda o: o.disconnect(at(3, 6)), [(0, 3, -1), (4, 5, 3), (4, 7, 3), (6, 7, -1)]),
    "break a daughter off": (lambda o: o.disconnect(at(3, 4)), [(0, 7, -1), (4, 7, -1)]),
    "undivide": (lambda o: o.unmark_division(at(4, 5)), [(0, 7, -1), (4, 7, -1)]),
    "divide again": (
        lambda o: (o.disconnect(at(3, 4)), o.mark_division(at(2, 3), at(3, 4), at(4, 4))),
        DIVIDED,
    ),
    "delete a daughter": (lambda o: o.delete(o.labels[at(3, 5)]), [(0, 7, -1)]),
    "delete the mother": (lambda o: o.delete(o.labels[at(2, 0)]), [(4, 7, -1), (4, 7, -1)]),
    "delete one frame": (lambda o: o.delete(o.labels[at(3, 5)], frame=5), DIVIDED),
    "accept the mother": (lambda o: o.accept(o.labels[at(2, 0)]), DIVIDED),
    "accept all but a sister": (
        lambda o: o.accept([o.labels[at(n, t)] for n, t in ((2, 0), (3, 5))]),
        DIVIDED,
    ),
    "set a daughter's class": (lambda o: o.set_class(o.labels[at(3, 5)], 3), DIVIDED),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_lasts_through_a_run_and_a_file(name, tmp_path):
    (project, objects), (edit, expected) = found(), EDITS[name]
    project.add_class("other")
    edit(objects)
    assert spans(objects) == expected
    ids = [objects.labels[at(label, time)] for label, time in ((2, 0), (3, 5), (4, 7))]
    project.save(tmp_path / "a.egsis", include_images=True)
    objects = egsis.open_project(tmp_path / "a.egsis").objects("cells")
    run_again(objects)
    assert spans(objects) == expected
    assert [objects.labels[at(label, time)] for label, time in ((2, 0), (3, 5), (4, 7))] == ids


def test_confirming_a_division_keeps_the_ids_and_takes_it_off_the_uncertain_links():
    project, objects = found()
    labels = objects.labels
    objects.mark_division(at(2, 3), at(3, 4), at(4, 4))
    np.testing.assert_array_equal(objects.labels, labels)
    assert objects.uncertain_links().empty
    objects.unmark_division(at(3, 4))
    assert objects.labels[at(4, 4)] == labels[at(4, 4)]
    project.undo()
    assert spans(objects) == DIVIDED


def test_a_link_makes_the_next_linking_join_the_cells_that_it_leaves_over():
    images, truth = film(lambda t: (22, 30 + t), lambda t: (40, 30 + t), frames=6)
    _, objects = found(images, np.array([dabs(truth[0], 2), *(0 * truth[1:])]))
    objects.connect(at(2, 2, truth), at(3, 3, truth))
    assert spans(objects) == [(0, 2, -1), (0, 5, -1), (3, 5, -1)]
    assert objects.uncertain_links()["reason"][0] == "The track begins in mid-field."
    for again in (objects.link, lambda: run_again(objects)):
        again()
        assert spans(objects) == [(0, 5, -1), (0, 5, -1)]
        assert objects.labels[at(2, 0, truth)] == objects.labels[at(3, 5, truth)]


@pytest.mark.parametrize("edit", ["unmark_division", "disconnect"])
def test_a_removed_division_does_not_come_back_one_frame_earlier(edit):
    project, labels = egsis.open_project(), TRUTH.copy()
    labels[4][labels[4] == 4] = 0
    objects = project.objects(project.add_image(IMAGES, axes="TYX"))
    objects.import_labels(labels)
    objects.mark_division(at(3, 4), at(3, 5), at(4, 5))
    getattr(objects, edit)(at(3 + (edit == "disconnect"), 5))
    objects.link()
    assert not objects.tracks()["parent"].any()


def test_an_undivided_track_does_not_divide_with_another_sister_instead():
    project, labels = egsis.open_project(), TRUTH.copy()
    labels[5:, 2:12, 2:12] = 9
    objects = project.objects(project.add_image(IMAGES, axes="TYX"))
    objects.import_labels(labels)
    objects.mark_division(at(3, 4), at(3, 5), (5, 6, 6))
    objects.unmark_division(at(3, 5))
    objects.link()
    assert not objects.tracks()["parent"].any()


def test_moving_the_link_of_a_newborn_cell_keeps_her_mother():
    project = egsis.open_project()
    objects = project.objects(project.add_image(IMAGES, axes="TYX"))
    objects.import_labels(TRUTH)
    objects.link()
    objects.disconnect(at(3, 5))
    objects.connect(at(3, 4), at(4, 5))
    objects.link()
    tracks = objects.tracks().set_index("id")
    assert tracks.loc[objects.labels[at(3, 4)], "parent"] == objects.labels[at(2, 3)]


@pytest.mark.parametrize("frames", [(2, 3), (4, 5)])
def test_a_link_fills_a_gap_without_cutting_the_track(frames):
    project, labels = egsis.open_project(), np.zeros((7, 8, 8), int)
    labels[:, 2:6, 2:6] = np.array([1, 1, 1, 2, 2, 1, 1])[:, None, None]
    objects = project.objects(project.add_image(labels, axes="TYX"))
    objects.import_labels(labels)
    objects.connect(*((frame, 3, 3) for frame in frames))
    assert spans(objects) == [(0, 6, -1)]
    assert objects.labels.max() == 1


def test_ids_that_move_up_only_when_a_cell_vanishes_are_no_tracks():
    project, tracks = egsis.open_project(), np.zeros((12, 8, 40), int)
    for number in range(1, 5):
        tracks[: 6 if number == 2 else 12, 2:6, 8 * number : 8 * number + 4] = number
    renumbered = np.array([relabel_sequential(frame)[0] for frame in tracks])
    objects = project.objects(project.add_image(tracks, axes="TYX"))
    objects.import_labels(tracks)
    assert "warning" not in objects.tracks()
    objects.import_labels(renumbered)
    assert "Link the objects first" in objects.tracks()["warning"][0]
    objects.link()
    assert "warning" not in objects.tracks()
    np.testing.assert_array_equal(objects.labels, tracks)


def test_a_break_at_a_filled_in_cell_lasts_through_a_run():
    images, truth = film(lambda t: (22, 30 + t), lambda t: (45, 30 + t), frames=9)
    images[4][truth[4] == 3] = 40 + 0.3 * (images[4][truth[4] == 3] - 40)
    _, objects = found(images, np.array([dabs(truth[0], 2), *(0 * truth[1:])]))
    assert spans(objects) == [(0, 8, -1), (0, 8, -1)]
    objects.disconnect(at(3, 4, truth))
    run_again(objects)
    assert spans(objects) == [(0, 3, -1), (0, 8, -1), (4, 8, -1)]


def test_two_pinned_divisions_in_a_row_both_last():
    project, labels = egsis.open_project(), np.zeros((3, 8, 60), int)
    for number, time in enumerate([0, 1, 1, 2, 2], 1):
        labels[time, 2:6, 10 * number : 10 * number + 4] = number
    objects = project.objects(project.add_image(labels, axes="TYX"))
    objects.import_labels(labels)
    objects.mark_division((0, 3, 11), (1, 3, 21), (1, 3, 31))
    objects.mark_division((1, 3, 31), (2, 3, 41), (2, 3, 51))
    objects.link()
    assert spans(objects) == [(0, 0, -1), (1, 1, 0), (1, 1, 0), (2, 2, 1), (2, 2, 1)]


def test_adding_daughters_in_a_frame_that_lacks_them_dates_their_birth():
    project, labels, images = egsis.open_project(), TRUTH.copy(), IMAGES.copy()
    labels[4], labels[:, 2:14, 2:14], images[:, 2:14, 2:14] = 0, 9, 160
    objects = project.objects(project.add_image(images, axes="TYX"))
    objects.import_labels(labels)
    objects.link()
    for label in (3, 4):
        objects.add(at(label, 4))
    assert spans(objects) == sorted([*DIVIDED, (0, 7, -1)])


def test_a_cell_cycle_is_timed_across_a_change_of_class(tmp_path):
    labels = np.zeros((6, 8, 40), int)
    for number, (first, last) in enumerate([(0, 0), (1, 5), (1, 3), (4, 4), (5, 5), (5, 5)], 1):
        labels[first : last + 1, 2:6, 6 * number - 4 : 6 * number] = number
    classes = ["cell", "cell", "cell", "mitotic", "cell", "cell"]
    tracks = pd.DataFrame({"id": range(1, 7), "parent": [0, 1, 1, 3, 4, 4], "class": classes})
    for name, timed in (("a.tif", 4), ("a.geff", None), ("a.ctc", 3)):
        egsis.Lineage(labels, tracks).export(tmp_path / name)
        read = egsis.read_lineage(tmp_path / name).tracks.dropna(subset="cell_cycle_time")
        assert read[["cell_cycle_time", "generation"]].to_numpy().tolist() == [[4, 1]]
        assert timed in (None, read["id"].item())


def test_a_background_stroke_on_a_cell_is_not_overruled_by_the_frames_around_it():
    seeds = SEEDS.copy()
    seeds[2][TRUTH[2] == 2] = 1
    seeds[1], seeds[3] = 2 * (TRUTH[1] > 0), 2 * (TRUTH[3] > 0)
    assert not found(seeds=seeds)[1].labels[2].any()


@pytest.mark.parametrize("seed", range(4))
def test_random_edits_leave_a_valid_lineage_whose_last_pin_linking_keeps(seed):
    rng, project = np.random.default_rng(seed), egsis.open_project()
    objects = project.objects(project.add_image(IMAGES, axes="TYX"))
    objects.import_labels(TRUTH)
    objects.link()
    assert spans(objects) == DIVIDED
    points = [at(label, time) for time, own in enumerate(TRUTH) for label in np.unique(own)[1:]]
    edits = {
        objects.connect: 2,
        objects.disconnect: 1,
        objects.mark_division: 3,
        objects.unmark_division: 1,
    }
    for _ in range(12):
        edit = list(edits)[rng.integers(len(edits))]
        chosen = sorted(points[n] for n in rng.choice(len(points), edits[edit], replace=False))
        with suppress(egsis.InputError):
            edit(*chosen)
            for then in (lambda: None, objects.link):
                then()
                labels, tracks = objects.labels, objects.tracks().set_index("id")
                np.testing.assert_array_equal(labels > 0, TRUTH > 0)
                assert tracks["detections"].sum() == len(points)
                for mother, own in tracks[tracks["parent"] > 0].groupby("parent"):
                    assert len(own) == 2
                    assert own["first_frame"].min() > tracks.loc[mother, "last_frame"]
                first, *others = (labels[point] for point in chosen)
                if edit == objects.connect:
                    assert others == [first]
                elif edit == objects.mark_division:
                    assert tracks.loc[others, "parent"].tolist() == [first, first]


def test_run_predict_and_segment_give_the_same_lineage(tmp_path, monkeypatch):
    def command(*words):
        result = CliRunner().invoke(app, words)
        assert result.exit_code == 0, result.output

    monkeypatch.chdir(tmp_path)
    for name, array in (("cells.tif", IMAGES), ("seeds.tif", SEEDS)):
        tifffile.imwrite(name, array, ome=True, metadata={"axes": "TYX"})
    project = egsis.open_project()
    objects = project.objects(project.add_image("cells.tif"))
    objects.choose(job="classify", objects=True, stack="each plane")
    objects.paint(SEEDS)
    assert spans(objects) == DIVIDED
    project.save("a.egsis")
    egsis.write_classifier("c.json", project.classifier())
    command("run", "a.egsis", "-o", "own")
    command("run", "a.egsis", "cells.tif", "-o", "other")
    command("predict", "c.json", "cells.tif", "-o", "predicted.tif", "--objects")
    command("segment", "cells.tif", "seeds.tif", "-o", "segmented.tif", "--objects")
    for path in ("own/cells.ome.zarr", "other/cells.ome.zarr", "predicted.tif", "segmented.tif"):
        lineage = egsis.read_lineage(path)
        assert np.mean(lineage.labels != objects.labels) < 1e-3  # Some have no strokes to obey.
        assert lineage.tracks["parent"].tolist() == [0, 1, 1]
    assert pd.read_csv("other/objects.tracks.csv")["parent"].tolist() == [0, 1, 1]
