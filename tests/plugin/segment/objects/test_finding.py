"""Look-alikes are objects with lasting ids, as soon as there are dabs."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.project.storage.files import read_project
from napari_egsis.workflows import fitting as training
from tests.plugin.bench import Bench
from tests.plugin.crowd import DISKS, crowd, dabs, ids_at
from tests.support import disc

STORED = Path(__file__).parents[3] / "stored"


def start(bench, job, image=None):
    bench.start(crowd() if image is None else image, None, {"job": job})
    bench.do(bench.workspace.choose, "parting", lambda a: replace(a, as_objects=True))
    bench.do(bench.seeds.data_setitem, dabs().nonzero(), dabs()[dabs() > 0])


@pytest.mark.parametrize("job", ["find", "classify"])
def test_objects_are_the_apis_and_keep_their_ids(bench, job):
    start(bench, job)
    first, expected = ids_at(bench.kept.data), egsis.segment_objects(crowd(), dabs())
    assert sorted(first) == [1, 2, 3, 4, 5, 6]
    np.testing.assert_array_equal(bench.kept.data, expected)
    assert not bench.result.visible
    bench.paint(bench.seeds, DISKS[2], 1)
    assert ids_at(bench.kept.data) == [*first[:2], 0, *first[3:]]
    bench.do(bench.controller.undo)
    assert ids_at(bench.kept.data) == first


@pytest.mark.parametrize("job", ["find", "classify"])
def test_parting_and_the_least_size_need_no_new_fit(bench, monkeypatch, job):
    start(bench, job)
    monkeypatch.delattr(training, "learn")
    monkeypatch.delattr(training.Fit, "to_dabs")
    settings = bench.workspace.present.settings
    bench.choose(settings=replace(settings, parting=-1))
    pair = ids_at(bench.kept.data)[3:5]
    assert pair[0] == pair[1] > 0
    bench.choose(settings=replace(settings, parting=-1, min_size=400))
    assert ids_at(bench.kept.data)[2:] == [0, *pair, 0]


def test_planes_share_no_object_and_borrow_the_look_but_not_the_dabs(bench):
    seeds = np.pad(dabs()[None], ((0, 1), (0, 0), (0, 0)))
    image = np.array([crowd(), crowd(1, DISKS[1:])])
    bench.start(image, seeds, {"job": "find", "stack": "each plane"})
    first, second = map(ids_at, bench.kept.data)
    assert second[0] == 0
    assert len({*first, *second[1:]} - {0}) == 11


def test_in_a_volume_an_object_has_one_id_on_all_slices(bench):
    z, y, x = np.ogrid[:9, :32, :64]
    balls = [(2 * z - 8) ** 2 + (y - 16) ** 2 + (x - at) ** 2 < 49 for at in (14, 46)]
    image = 100 + 80 * sum(balls) + np.random.default_rng(0).normal(0, 2, balls[0].shape)
    seeds = np.zeros(image.shape, np.uint8)
    seeds[4][disc((32, 64), (16, 14), 3)], seeds[4, 2:4, 4:60] = 2, 1
    bench.start(image, seeds, {"job": "find"}, scale=(2, 1, 1))
    assert bench.kept.data[2:7, 16, [14, 46]].tolist() in ([[1, 2]] * 5, [[2, 1]] * 5)


def test_a_result_that_was_saved_without_objects_stays_until_it_is_renewed(bench, tmp_path):
    """Version 1 found look-alikes as one class, and did not part them."""
    with zipfile.ZipFile(STORED / "version-1.egsis") as old:
        members = {name: old.read(name) for name in old.namelist()}
    index = json.loads(members["work.json"].replace(b'"local"', b'"image"'))
    index["layers"] = [one for one in index["layers"] if one["options"]["role"] != "shapes"]
    members["work.json"] = json.dumps(index)
    with zipfile.ZipFile(path := tmp_path / "older.egsis", "w") as new:
        for name, content in members.items():
            new.writestr(name, content)
    stored, again = read_project(path).present, Bench.opening(path)
    assert (again.workspace.present.job, bool(stored.result.labels)) == ("find", True)
    np.testing.assert_array_equal(again.result.data, stored.labels())
    assert not again.workspace.present.objects.predicted
    assert "Press 'Run'" in again.status
    again.do(again.controller.segment)
    assert again.workspace.present.objects.predicted


def test_an_edit_of_the_hidden_result_counts_as_a_stroke(bench):
    start(bench, "find")
    bench.paint(bench.result, DISKS[2], 1)
    assert ids_at(bench.kept.data).index(0) == 2


def test_with_live_off_the_objects_wait(bench):
    start(bench, "find")
    bench.choose(live=False)
    assert "older" not in bench.status
    bench.paint(bench.seeds, DISKS[2], 1)
    assert "older" in bench.status
    assert all(ids_at(bench.kept.data))
