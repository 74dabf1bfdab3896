"""An outline spreads through slices or frames in plain sight, and can be stopped and corrected."""

import numpy as np
import pytest
import tifffile

from napari_egsis.core.labels import LabelStore
from napari_egsis.io.cases import Case, load_inputs
from napari_egsis.io.formats.endings import open_source
from napari_egsis.plugin.contributions import writers
from napari_egsis.project.annotation import Result
from napari_egsis.workflows.datasets.recipe import Recipe
from tests.plugin.bench import Bench
from tests.support import disc, iou

SHAPE = (48, 72)
TRUTH = np.array([disc(SHAPE, (24, 16 + 4 * n), 9) for n in range(7)])
IMAGE = 100 + 60 * TRUTH + np.random.default_rng(0).normal(0, 3, TRUTH.shape)
KINDS = {"slice": {"scale": (4, 1, 1)}, "frame": {"axis_labels": ("t", "y", "x")}}


@pytest.fixture(params=KINDS)
def noun(request, bench):
    bench.start(IMAGE, **KINDS[request.param])
    return request.param


def mark(bench):
    seeds = np.zeros(TRUTH.shape, np.uint8)
    seeds[1, 22:27, 18:23], seeds[1, 4:7, 5:65], seeds[1, 42:45, 5:65] = 2, 1, 1
    bench.do(bench.seeds.data_setitem, seeds.nonzero(), seeds[seeds > 0])


def reached(bench):
    return np.flatnonzero((bench.result.data == 2).any(axis=(1, 2))).tolist()


def test_it_appears_one_by_one_as_no_step(bench, noun, meanwhile):
    seen = []
    meanwhile(lambda: seen.append((reached(bench), bench.status)))
    mark(bench)
    assert seen[0][0] == [1]
    assert {len(indices) for indices, _ in seen} == set(range(1, 8))
    assert all("spreading" in status for _, status in seen)
    assert iou(bench.result.data, 1 + TRUTH) > 0.9
    whole = bench.result.data.copy()
    bench.do(bench.controller.undo)
    assert not np.any([bench.seeds.data, bench.result.data])
    meanwhile(pytest.fail)
    bench.do(bench.controller.redo)
    np.testing.assert_array_equal(bench.result.data, whole)
    (index,) = bench.workspace.present.result.uncertain[0].values()
    assert f"The most uncertain is {noun} {index}" in bench.status
    for place in bench.workspace.present.result.uncertain[:2]:
        bench.do(bench.controller.go_to_least_certain)
        assert bench.viewer.dims.current_step[0] == place[0]


def test_an_uncertain_end_asks_for_a_correction_until_that_slice_is_marked(bench):
    bench.start(IMAGE - 60 * TRUTH * (np.arange(7) == 4)[:, None, None], **KINDS["slice"])
    mark(bench)
    assert "may not really end at slice 4." in bench.status
    bench.do(bench.controller.go_to_least_certain)
    assert bench.viewer.dims.current_step[0] == 4
    bench.do(bench.seeds.data_setitem, (np.full(5, 4), np.full(5, 24), np.arange(28, 33)), 1)
    assert "may not really end" not in bench.status


@pytest.mark.parametrize("then", ["continue", "keep", "reopen"])
def test_a_cancelled_one_stays_and_is_never_whole(bench, noun, meanwhile, then, tmp_path):
    meanwhile(lambda: len(reached(bench)) == 3 and bench.controller.cancel())
    mark(bench)
    meanwhile()
    bench.do(bench.viewer.dims.set_current_step, 0, 6)
    assert len(reached(bench)) == 3
    assert "unfinished" in bench.status
    if then == "reopen":
        bench = Bench.opening(bench.save(tmp_path / "work.egsis"))
    else:
        bench.do(bench.controller.keep if then == "keep" else bench.controller.segment)
    found = bench.kept.data > 0 if then == "keep" else bench.result.data == 2
    assert iou(1 + found, 1 + TRUTH) > 0.9
    assert not bench.workspace.present.result.partial


def test_an_unfinished_layer_is_saved_as_such(bench, meanwhile, monkeypatch, tmp_path):
    bench.start(IMAGE, **KINDS["slice"])
    meanwhile(bench.controller.cancel)
    mark(bench)
    monkeypatch.setattr(writers, "show_warning", (warned := []).append)
    writers.write_ids(str(tmp_path / "part.tif"), *bench.result.as_layer_data_tuple()[:2])
    assert "unfinished" in warned[0]
    assert open_source(tmp_path / "part.tif").record["partial"]


def test_a_stroke_interrupts_it_and_shows_first(bench, noun, meanwhile, tmp_path):
    seen = []

    def correct():
        if len(reached(bench)) == 3:
            bench.seeds.data_setitem(tuple(np.mgrid[2:3, 22:27, 58:63].reshape(3, -1)), 2)
            meanwhile(lambda: seen.append(bench.result.data[2, 24, 60]))

    meanwhile(correct)
    mark(bench)
    assert seen[0] == 2
    image, seeds = tmp_path / "image.tif", tmp_path / "seeds.tif"
    bench.seeds.save(str(seeds), "napari-egsis")
    tifffile.imwrite(image, IMAGE, metadata={"axes": "ZYX" if noun == "slice" else "TYX"})
    expected = Recipe().apply(load_inputs(Case("a", image, seeds)))
    np.testing.assert_array_equal(bench.result.data, expected)


def test_a_series_from_before_objects_were_followed_opens_as_it_was(bench):
    bench.start(IMAGE, **KINDS["frame"])
    mark(bench)
    lent = LabelStore.of(np.broadcast_to(bench.result.data[1], TRUTH.shape))
    present = bench.workspace.present
    stamps = {key: (marks, "") for key, (marks, _) in present.result.solved.items()}
    bench.do(bench.workspace.set_result, present.with_result(Result(lent, stamps)))
    np.testing.assert_array_equal(bench.result.data, lent.read())


def test_a_box_on_one_is_followed_out_of_it_and_kept_as_one_object(bench, noun):
    bench.do(bench.tools.use, "box")
    corners = [(1, 10, 6), (1, 10, 34), (1, 38, 34), (1, 38, 6)]
    bench.do(lambda: bench.shapes.add(np.array(corners), shape_type="rectangle"))
    bench.do(bench.controller.keep)
    assert iou(1 + bench.kept.data, 1 + TRUTH) > 0.9
    assert bench.kept.data.max() == 1
