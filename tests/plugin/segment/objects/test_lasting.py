"""Objects, their ids and their corrections outlast detours, and the dock counts them truly."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
from napari.layers import Labels

from napari_egsis.plugin.segment import advice
from napari_egsis.project.classes import Class
from napari_egsis.project.storage.files import read_project
from tests.plugin.crowd import CENTRES, DISKS, correct, crowd, dabs, ids_at
from tests.support import disc

SOME = (7 * DISKS[0] + 9 * DISKS[5]).astype(np.uint8)
"""Labels from elsewhere. They lack the second disk, which has a dab."""


def part(bench, as_objects=True):
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=as_objects))


def teach(bench, seeds=None):
    seeds = dabs() if seeds is None else seeds
    bench.do(bench.seeds.data_setitem, seeds.nonzero(), seeds[seeds > 0])


def bring(bench, labels=SOME):
    bench.do(bench.controller.proofreading.import_from, Labels(labels))


def saved(bench, folder):
    return read_project(bench.save(folder / "work.egsis")).present


def click(bench, place):
    """With the brush, on pixels that have its class already."""
    bench.do(bench.tools.use, "brush", 2)
    layer, event = (
        bench.seeds,
        SimpleNamespace(type="mouse_press", pos=np.zeros(2), position=place, button=1),
    )
    (ours,) = (call for call in layer.mouse_drag_callbacks if "egsis" in call.__module__)
    drag = ours(layer, event)
    next(drag)
    event.type = "mouse_release"
    bench.do(next, drag, None)


def test_ids_outlast_detours_and_saving_on_the_way(bench, tmp_path):
    bench.start(crowd(), dabs(), {"job": "find"})
    correct(bench, "merge", *CENTRES[:2])
    ids, settings = ids_at(bench.kept.data), bench.workspace.present.settings
    bench.do(bench.viewer.layers.remove, bench.result)
    assert ids_at(bench.kept.data) == ids
    bench.choose(settings=replace(settings, min_size=5000))
    assert "Merged" not in bench.status
    assert ids_at(saved(bench, tmp_path).objects.former.read())[2:] == ids[2:]
    bench.choose(settings=settings)
    assert ids_at(bench.kept.data) == ids
    assert "Merged" not in bench.status
    bench.choose(job="outline")
    assert ids_at(saved(bench, tmp_path).objects.labels.read()) == ids
    bench.choose(job="find")
    assert ids_at(bench.kept.data) == ids


def test_parting_anew_brings_back_the_objects_of_every_image(bench):
    bench.start(crowd(), dabs(), {"job": "classify"}, name="first")
    part(bench)
    bench.start(crowd(1), name="second")
    correct(bench, "delete", CENTRES[2])
    second = bench.workspace.present
    bench.go_to("first")
    part(bench, False)
    part(bench)
    assert bench.caveats(bench.workspace.project.annotations[1]) == []
    bench.go_to("second")
    assert ids_at(bench.kept.data) == ids_at(second.objects.labels.read())
    bench.do(bench.workspace.set_result, second.without_result())
    assert all(ids_at(bench.kept.data)[3:])


def test_a_series_keeps_its_ids_and_says_how_much_is_counted(bench):
    frames = np.array([crowd(n) for n in range(3)])
    bench.start(frames, choices={"job": "classify"}, axis_labels=("t", "y", "x"))
    part(bench)
    teach(bench, np.pad(dabs()[None], ((1, 1), (0, 0), (0, 0))))
    bench.do(bench.controller.segment)
    ids = list(map(ids_at, bench.kept.data))
    assert advice.total(bench.workspace.present)[0] == "<b>6 tracks</b>, 18 detections"
    assert ids[0] == ids[1] == ids[2]
    bench.paint(bench.seeds, np.s_[1, 60:63, 50:90], 1)
    assert "Only 1 of 3 frames is segmented." in bench.status
    assert advice.total(bench.workspace.present)[0] == "<b>6 objects</b> so far"
    bench.do(bench.controller.segment)
    assert list(map(ids_at, bench.kept.data)) == ids
    assert bench.caveats() == []
    bring(bench, np.array([SOME] * 3))
    assert advice.total(bench.workspace.present)[0] == "<b>2 tracks</b>, 6 detections"
    assert "Imported 6 objects, with 2 ids" in bench.status


def test_imported_labels_stand_alone_before_a_run_and_after(bench, tmp_path):
    bench.start(crowd(), dabs(), {"job": "classify", "live": False})
    part(bench)
    for _ in range(2):
        bring(bench)
        bench.choose(live=True)
        np.testing.assert_array_equal(bench.kept.data, SOME)
    assert saved(bench, tmp_path).objects.imported == bench.workspace.present.objects.imported
    bench.paint(bench.seeds, disc(SOME.shape, CENTRES[2], 3), 2)
    assert ids_at(bench.kept.data) == [7, 0, 10, 0, 0, 9]
    click(bench, CENTRES[1])
    assert ids_at(bench.kept.data) == [7, 11, 10, 0, 0, 9]


def test_first_dabs_find_more_and_one_on_an_old_dab_brings_its_object_back(bench):
    bench.start(crowd(), None, {"job": "find"})
    bring(bench)
    teach(bench)
    assert all(ids_at(bench.kept.data))
    correct(bench, "delete", *CENTRES[:2])
    click(bench, CENTRES[0])
    assert list(map(bool, ids_at(bench.kept.data)[:2])) == [True, False]
    bench.do(bench.controller.undo)
    assert ids_at(bench.kept.data)[:2] == [0, 0]


def test_saving_and_leaving_wait_for_queued_corrections(bench, tmp_path):
    def delete(*places):
        for place in places:
            bench.controller.proofreading.draw(np.transpose([place]))

    bench.start(crowd(), None, {"job": "find"})
    bring(bench, SOME + 3 * DISKS[1] + 4 * DISKS[2])
    correct(bench, "delete")
    delete(*CENTRES[:2])
    assert saved(bench, tmp_path).objects.accepted.ids == {4, 9}
    delete(CENTRES[2])
    bench.do(bench.workspace.show, None)
    assert bench.workspace.project.annotations[0].objects.accepted.ids == {9}


def test_classes_while_proofreading(bench):
    bench.start(crowd(), None, {"job": "find"})
    bring(bench)
    bench.do(bench.tools.add_class)
    bench.do(bench.tools.choose_class, 2)
    correct(bench, "add")
    bench.do(bench.tools.choose_class, 3)
    bench.do(bench.controller.proofreading.draw, np.transpose([CENTRES[2]]))
    assert bench.class_names() == {7: "object", 9: "object", 10: "class 3"}
    bench.do(bench.tools.edit_class, Class(3, "object", "#ff0000"))
    assert "Another class" in bench.problem
    bench.do(bench.tools.remove_class)
    np.testing.assert_array_equal(bench.kept.data, SOME)
    bench.do(bench.tools.choose_class, 1)
    assert bench.tools.tool == "brush"
