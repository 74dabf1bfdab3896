"""Object sets, the project's classes, and what a change of job or of project leaves alone."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from napari.utils.notifications import notification_manager

import napari_egsis as egsis
from napari_egsis.plugin.contributions.writers import write_ids
from napari_egsis.plugin.objects.controller import ObjectsController
from napari_egsis.plugin.widgets import dialogs
from napari_egsis.plugin.workspace.choosing import go_to, on_offer
from napari_egsis.project.classes import Class
from napari_egsis.project.document import Document
from napari_egsis.project.edits.definitions import remove_set, rename_set
from tests.plugin.bench import Bench
from tests.plugin.crowd import CENTRES, DISKS, SHAPE, correct, crowd, dabs, ids_at
from tests.support import disc, save

FOCI = [disc(SHAPE, (y + 3, x + 3), 2.5) for y, x in CENTRES]


def paint(bench, seeds):
    bench.do(bench.tools.use, "brush")
    bench.do(bench.seeds.data_setitem, seeds.nonzero(), seeds[seeds > 0])


def box(bench, centre):
    bench.do(bench.tools.use, "box")
    bench.do(bench.shapes.add_rectangles, [np.add(centre, [(-12, -12), (12, 12)])])


def part(bench):
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))


def plate(bench, folder, names="ab"):
    for number, name in enumerate(names):
        save(folder / f"{name}.tif", crowd(number))
    bench.open_plate(folder)
    return folder


def test_foci_lie_inside_nuclei_in_a_set_of_their_own(bench, tmp_path):
    bench.start(crowd() + 300 * sum(FOCI), dabs(), {"job": "find"})
    nuclei = bench.kept.data.copy()
    bench.do(bench.controller.add_set, "foci")
    assert (bench.tools.label, bench.workspace.present.job) == (3, "find")
    np.testing.assert_array_equal(bench.viewer.layers["image: the set 'objects'"].data, nuclei)
    paint(
        bench,
        3 * sum(FOCI[:3])
        + (dabs() == 1)
        + sum(disc(SHAPE, (y - 4, x - 3), 2) for y, x in CENTRES[:3]),
    )
    foci = bench.kept.data.copy()
    assert list(bench.class_names().values()) == ["foci"] * 6
    assert nuclei[foci > 0].all()
    bench.do(bench.workspace.edit, rename_set, "foci", "spots")
    again = Bench.opening(bench.save(tmp_path / "work.egsis"))
    np.testing.assert_array_equal(again.kept.data, foci)
    again.do(again.workspace.choose_set, "objects")
    np.testing.assert_array_equal(again.kept.data, nuclei)
    again.do(again.controller.applying.apply_to_all, out := tmp_path / "out")
    tables = [pd.read_csv(folder / "objects.csv") for folder in (out, out / "spots")]
    assert [table["class"].tolist() for table in tables] == [["object"] * 6, ["foci"] * 6]
    again.do(again.workspace.edit, remove_set, "objects")
    assert again.workspace.project.definitions.sets == ("spots",)
    again.do(again.controller.undo)
    assert len(again.workspace.project.annotations) == 2


def test_the_set_stays_from_image_to_image(bench, tmp_path):
    plate(bench, tmp_path / "plate")
    part(bench)
    paint(bench, dabs())
    bench.do(bench.controller.add_set, "foci")
    bench.go_to("b")
    assert (bench.workspace.present.set_name, bench.tools.label, bench.kept) == ("foci", 3, None)
    bench.do(bench.workspace.choose_set, "objects")
    assert (bench.workspace.present.image.name, all(ids_at(bench.kept.data))) == ("b", True)
    bench.go_to("a")
    assert bench.workspace.present.is_marked


@pytest.mark.parametrize("name", ["", "a/b", "CON", "corrections", "Objects", "x" * 41, ".."])
def test_a_sets_name_must_do_for_a_folder(bench, name):
    bench.start(crowd())
    bench.do(bench.controller.add_set, name)
    assert bench.problem
    assert bench.workspace.project.definitions.sets == ("objects",)


@pytest.mark.parametrize("job", ["find", "classify"])
def test_outlining_one_more_object_keeps_the_found_ones(bench, job):
    bench.start(crowd(), dabs(), {"job": job})
    part(bench)
    correct(bench, "delete", CENTRES[5])
    found = ids_at(bench.kept.data)
    bench.choose(job="outline")
    assert (ids_at(bench.kept.data), bench.seeds.data.any()) == (found, False)
    box(bench, CENTRES[5])
    bench.do(bench.controller.keep)
    assert ids_at(bench.kept.data) == [*found[:5], 7]
    bench.choose(job=job)
    assert (ids_at(bench.kept.data), bench.caveats()) == ([*found[:5], 7], [])
    np.testing.assert_array_equal(bench.seeds.data, dabs())


def test_switching_job_changes_no_result_and_each_job_has_its_settings(bench, tmp_path):
    bench.start(crowd(), dabs(), {"job": "regions"})
    bench.choose(settings=(far := egsis.Settings(reach="image", superpixels=500)))
    result = bench.result.data.copy()
    for job in ("outline", "find", "classify"):
        bench.choose(job=job)
        np.testing.assert_array_equal(bench.result.data, result)
        assert "still from the last method" in bench.status
    again = Bench.opening(bench.save(tmp_path / "work.egsis"))
    np.testing.assert_array_equal(again.result.data, result)
    again.choose(job="regions")
    assert (again.workspace.present.settings, "last job" in again.status) == (far, False)
    again.choose(job="find")
    again.do(again.controller.segment)
    assert all(ids_at(again.kept.data))


def test_a_look_at_another_job_leaves_the_other_images_results_alone(bench, tmp_path):
    plate(bench, tmp_path / "plate")
    paint(bench, dabs())
    bench.go_to("b")
    result = bench.result.data.copy()
    bench.go_to("a")
    bench.choose(job="outline")
    bench.go_to("b")
    np.testing.assert_array_equal(bench.result.data, result)


def test_a_box_has_the_chosen_class(bench, tmp_path):
    bench.start(crowd())
    bench.do(bench.tools.add_class)
    box(bench, CENTRES[0])
    assert Bench.opening(bench.save(tmp_path / "work.egsis")).result.data[CENTRES[0]] == 3
    bench.do(bench.controller.keep)
    bench.do(bench.tools.choose_class, 2)
    assert bench.tools.tool == "box"
    box(bench, CENTRES[2])
    bench.do(bench.controller.keep)
    assert bench.class_names() == {1: "class 3", 2: "object"}


def test_classes_are_the_projects_in_the_dock_the_table_and_coco(bench, tmp_path):
    dock = ObjectsController(bench.viewer, bench.clock)
    bench.start(crowd(), dabs(), {"job": "find"}, name="a")
    correct(bench, "merge", *CENTRES[3:5])
    bench.start(crowd(1), name="b")
    bench.do(bench.tools.edit_class, Class(2, "nucleus", "#ff0000"))
    bench.do(bench.tools.add_class)
    paint(bench, dabs() + (dabs() == 2))
    found = {}
    for name in "ab":
        bench.go_to(name)
        assert [one.name for one in bench.tools.classes] == ["background", "nucleus", "class 3"]
        bench.do(dock.session.exporting.image, path := tmp_path / f"{name}.json")
        coco = json.loads(path.read_text())
        assert coco["categories"] == [{"id": 1, "name": "nucleus"}, {"id": 2, "name": "class 3"}]
        found[name] = {one["category_id"] for one in coco["annotations"]}
    assert found == {"a": {1}, "b": {2}}
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/objects.csv")
    assert table.groupby(["image", "class"]).size().to_dict() == {
        ("a", "nucleus"): 5,
        ("b", "class 3"): 6,
    }


def test_a_second_plate_does_not_delete_the_first_plates_table(bench, tmp_path):
    plate(bench, tmp_path / "first")
    part(bench)
    paint(bench, dabs())
    for _ in range(2):
        bench.do(bench.controller.applying.apply_to_all, out := tmp_path / "out")
    first = (out / "objects.csv").read_bytes()
    assert not list(out.glob("earlier-*"))
    plate(bench, tmp_path / "second", "cd")
    bench.do(bench.controller.applying.apply_to_all, out)
    assert set(pd.read_csv(out / "objects.csv")["image"]) == {"c", "d"}
    assert [path.read_bytes() for path in out.glob("earlier-*/objects.csv")] == [first]
    assert "another folder was opened after them: 'first/a'" in bench.controller.applying.news


def test_a_box_from_naparis_own_controls_has_the_chosen_class_too(bench):
    bench.start(crowd())
    bench.do(bench.tools.use, "box")
    bench.do(bench.tools.use, "brush")
    bench.do(bench.tools.add_class)
    bench.viewer.layers.selection.active = bench.shapes
    bench.do(setattr, bench.shapes, "mode", "add_rectangle")
    bench.do(bench.shapes.add_rectangles, [np.add(CENTRES[0], [(-12, -12), (12, 12)])])
    assert bench.result.data[CENTRES[0]] == 3


def one_csv(bench, path):
    table = ObjectsController(bench.viewer, bench.clock)
    bench.do(table.session.exporting.project, path)
    return pd.read_csv(path).groupby("image").size().to_dict(), table.status


def test_one_csv_leaves_out_an_earlier_plate_with_the_same_names(bench, tmp_path):
    plate(bench, tmp_path / "first")
    part(bench)
    paint(bench, dabs())
    plate(bench, tmp_path / "second")
    correct(bench, "delete", CENTRES[0])
    counts, said = one_csv(bench, tmp_path / "all.csv")
    assert (counts, "after them: 'first/a'" in said) == ({"a": 5, "b": 6}, True)


def test_outdated_objects_under_an_outline_name_the_job_that_renews_them(bench, tmp_path):
    plate(bench, tmp_path / "plate")
    part(bench)
    paint(bench, dabs())
    bench.do(go_to, bench.workspace, on_offer(bench.workspace)["b"])
    bench.do(bench.tools.choose_job, "outline")
    box(bench, CENTRES[0])
    bench.do(go_to, bench.workspace, on_offer(bench.workspace)["a"])
    paint(bench, 2 * disc(SHAPE, CENTRES[5], 2))
    bench.do(go_to, bench.workspace, on_offer(bench.workspace)["b"])
    bench.do(bench.controller.session.exporting.image, tmp_path / "a.csv")
    assert "'Teach once, apply to all', so choose that" in bench.controller.applying.news
    bench.do(bench.tools.choose_job, "classify")
    bench.do(bench.controller.segment)
    assert "outdated" not in one_csv(bench, tmp_path / "a.csv")[1]


def test_a_new_project_has_nothing_of_the_old_one(bench, tmp_path):
    plate(bench, tmp_path / "plate")
    paint(bench, dabs())
    bench.do(bench.tools.add_class)
    bench.do(bench.controller.applying.apply_to_all, tmp_path / "out")
    bench.do(bench.tools.choose_region, "drawn box")
    assert (bench.controller.applying.news[:6], "EGSIS region" in bench.viewer.layers) == (
        "2 of 2",
        True,
    )
    bench.do(bench.storage.use, Document())
    assert (list(bench.viewer.layers), bench.controller.applying.news) == ([], "")
    assert (len(bench.tools.classes), bench.tools.region) == (2, "whole image")


def test_the_window_opens_a_classifier_and_keeps_it_in_the_project(bench, tmp_path):
    classifier = egsis.fit([crowd(5)], [dabs()], settings=egsis.Settings(min_size=20))
    egsis.write_classifier(path := tmp_path / "nuclei.classifier", classifier)
    plate(bench, tmp_path / "plate")
    bench.do(bench.controller.open_classifier, path)
    path.unlink()
    bench.go_to("b")
    np.testing.assert_array_equal(bench.kept.data, classifier.predict_objects(crowd(1)))
    paint(bench, DISKS[2].astype(np.uint8))
    assert ids_at(bench.kept.data)[2] == 0
    again = Bench.opening(bench.save(tmp_path / "work.egsis"))
    again.go_to("a")
    np.testing.assert_array_equal(again.kept.data, classifier.predict_objects(crowd(0)))
    again.do(again.controller.applying.apply_to_all, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out/objects.csv").groupby("image").size().tolist() == [6, 5]


def test_every_export_of_a_partly_segmented_time_lapse_says_so(user, tmp_path):
    dock = user.open_dock("Segment")
    user.viewer.add_image(
        np.array([crowd(n) for n in range(4)]), name="a", axis_labels=("t", "y", "x")
    )
    user.wait()
    user.tick(dock.segment.jobs.buttons["classify"])
    user.tick(dock.segment.splitting.as_objects)
    user.viewer.layers["a seeds"].data = np.pad(dabs()[None], ((1, 2), (0, 0), (0, 0)))
    user.wait()
    before = len(notification_manager.records)
    user.press(dock.head.steps["Results"])
    dock.controller.session.exporting.image(tmp_path / "menu.tif")
    user.wait()
    assert "Only 1 of 4 frames" in dock.results.news.value
    write_ids(
        str(tmp_path / "layer.tif"), *user.viewer.layers["a objects"].as_layer_data_tuple()[:2]
    )
    told = [
        (str(one.severity), "Only 1 of 4 frames" in one.message)
        for one in notification_manager.records[before:]
    ]
    assert told == [("warning", True)]


def test_apply_to_all_goes_on_when_the_dock_is_closed(bench, tmp_path):
    plate(bench, tmp_path / "plate")
    paint(bench, dabs())
    bench.controller.applying.apply_to_all(tmp_path / "out")
    bench.controller.close()
    bench.clock.settle()
    assert len(list(tmp_path.glob("out/*.zarr"))) == 2
    assert Bench(bench.viewer, bench.clock).controller.applying.news.startswith("2 of 2")


def test_the_menu_of_sets_in_a_real_window(user, monkeypatch):
    dock = user.open_dock("Segment")
    user.viewer.add_image(crowd(), name="a")
    user.wait()
    monkeypatch.setattr(dialogs, "ask_for_text", lambda *_: "foci")
    dock.segment.jobs._entries()["New set…"]()
    user.wait()
    assert (dock.segment.jobs.sets.text, "a foci seeds" in user.viewer.layers) == (
        "Set: foci",
        True,
    )
    dock.segment.jobs._entries()["objects"]()
    user.wait()
    assert [layer.name for layer in user.viewer.layers] == ["a", "a seeds"]
