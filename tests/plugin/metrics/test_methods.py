"""The methods side by side: the dock's figures, the names of its rows, and its background work."""

import numpy as np
import pytest
from napari.layers import Layer

import napari_egsis as egsis
from napari_egsis.batch.workers import Workers
from napari_egsis.engine.pretrained.weights import Weights
from napari_egsis.evaluation import same_marks
from napari_egsis.evaluation.side_by_side import compare_methods
from napari_egsis.evaluation.study import Study
from napari_egsis.io.datasets import find_cases
from napari_egsis.plugin.contributions.reader import read_case
from napari_egsis.plugin.metrics.controller import MetricsController
from napari_egsis.scoring.metrics import METRICS
from napari_egsis.workflows.runner import StepRunner
from tests.engine.sam import stand_in
from tests.support import as_trimap, disc, read_labels, save

DEFAULT, THESIS, BASELINE = NAMES = ["Default method", "Thesis preset", "Image-blind baseline"]
SHAPE = (60, 80)
TRUTH = disc(SHAPE, (30, 36), 17) | disc(SHAPE, (24, 52), 8)
IMAGE = (100 + 30 * TRUTH + np.random.default_rng(0).normal(0, 12, SHAPE)).astype(np.uint8)
LASSO = (2 * disc(SHAPE, (30, 36), 9) + ~disc(SHAPE, (30, 39), 26)).astype(np.uint8)
BOX = np.pad(np.zeros((43, 53), np.uint8), ((9, 8), (14, 13)), constant_values=1)


@pytest.fixture
def case(tmp_path):
    """The trimap of a GrabCut case that is too noisy for any method to be perfect."""
    save(tmp_path / "data" / "a.bmp", IMAGE)
    save(tmp_path / "segmentation" / "a.bmp", TRUTH * np.uint8(255))
    return save(tmp_path / "lasso" / "a.bmp", as_trimap(LASSO))


@pytest.fixture
def metrics(viewer, clock):
    return MetricsController(viewer, clock)


@pytest.fixture
def segmented(monkeypatch):
    """The annotations that the Metrics dock has had segmented."""
    seen, answer = [], StepRunner.answer

    def noting(runner, request, *arguments):
        seen.extend([request.annotation] * (request.mode.name == "COMPLETE"))
        return answer(runner, request, *arguments)

    monkeypatch.setattr(StepRunner, "answer", noting)
    return seen


def figures(metrics):
    """The exported metrics by method, without the rows of single classes."""
    table = metrics.csv_table()
    return table[~table["row"].str.startswith("Class")].set_index("method_name")[list(METRICS)]


def evaluated(root):
    study = Study(find_cases(root), grid={"preset": ["default", "thesis"]})
    table = study.run(Workers(), lambda _: None)
    assert table["method_name"].tolist() == [DEFAULT, THESIS]
    return np.vstack([table[list(METRICS)], table[[f"floor_{name}" for name in METRICS]][:1]])


def test_the_dock_the_command_and_python_give_the_same_figures(bench, metrics, case, segmented):
    bench.open(case)
    table = figures(metrics)
    assert table.index.tolist() == NAMES
    assert table["iou"].nunique() == 3
    assert [(one.settings, one.truths) for one in segmented] == [(egsis.Settings.thesis(), ())]
    np.testing.assert_array_equal(table, evaluated(case.parents[1]))
    np.testing.assert_array_equal(table, compare_methods(IMAGE, LASSO, TRUTH).loc[NAMES])


def test_without_a_result_all_methods_are_scored_on_all_truths(viewer, clock, metrics, dataset):
    save(dataset / "truth-2" / "a.png", np.roll(read_labels(dataset / "truth" / "a.png"), 4))
    for name in "bc":
        for path in dataset.glob(f"*/{name}.*"):
            path.unlink()
    viewer.layers.extend([Layer.create(*data) for data in read_case(dataset / "images" / "a.png")])
    clock.settle()
    assert metrics.result is None
    assert figures(metrics).index.tolist() == [*NAMES, "References' agreement"]
    np.testing.assert_array_equal(figures(metrics)[:3], evaluated(dataset))


def test_a_drawn_box_reaches_every_method(bench, metrics, case):
    bench.open(case)
    bench.paint(bench.seeds, np.s_[:], 0)
    shapes = bench.workspace.layers.ensure("shapes")
    bench.do(shapes.add_rectangles, np.array([[9, 14], [51, 66]]))
    np.testing.assert_array_equal(figures(metrics), compare_methods(IMAGE, BOX, TRUTH))
    assert "cannot work from a box" in metrics.status


def test_the_result_on_screen_is_named_for_what_it_is(bench, metrics, case):
    def own_name():
        table = figures(metrics)
        np.testing.assert_array_equal(table.loc[NAMES], presets)
        return table.index[0]

    bench.open(case)
    presets = figures(metrics)
    bench.choose(settings=egsis.Settings.thesis())
    assert own_name() == THESIS
    bench.choose(settings=egsis.Settings(superpixels=50))
    assert own_name() == "Default method with superpixels=50"
    bench.choose(live=False, settings=egsis.Settings())
    assert own_name() == "Default method with superpixels=50"
    bench.choose(live=True)
    bench.paint(bench.result, np.s_[:5, :5], 2)
    assert own_name() == "Default method, edited by hand"
    bench.choose(live=False)
    bench.paint(bench.seeds, np.s_[22:26, 52:56], 2)
    table = figures(metrics)
    assert table.index[0].startswith("Outdated result")
    np.testing.assert_array_equal(table[1:], compare_methods(IMAGE, bench.seeds.data, TRUTH))


def test_neither_sam_nor_kept_objects_pass_for_the_default_method(
    bench, metrics, case, monkeypatch
):
    stand_in.install(monkeypatch)
    monkeypatch.setattr(Weights, "download_is_due", lambda _: False)
    monkeypatch.setattr(Weights, "revision", lambda _: "abc")
    bench.open(case)
    bench.choose(settings=egsis.Settings(prior="sam2"))
    assert figures(metrics).index.tolist() == ["Default method with prior=sam2", *NAMES]
    assert metrics.scores.names["Mean"].heading == "Result with SAM"
    bench.choose(settings=egsis.Settings())
    bench.do(bench.controller.runs.keep)
    assert figures(metrics).index.tolist() == ["Your kept objects, with any open outline"]
    bench.do(bench.seeds.data_setitem, LASSO.nonzero(), LASSO[LASSO > 0])
    assert figures(metrics).index.tolist() == ["Your kept objects, with any open outline", *NAMES]


def test_the_methods_are_computed_again_only_for_other_marks(bench, metrics, case, segmented):
    bench.open(case)
    before, metrics.show_errors = figures(metrics), True
    metrics.truth.visible = True
    bench.paint(metrics.truth, np.s_[:5, :5], 255)
    assert (figures(metrics)["recall"] < before["recall"]).all()
    assert len(segmented) == 1
    bench.paint(bench.seeds, np.s_[22:26, 52:56], 2)
    assert [one.settings.method for one in segmented] == ["thesis", "thesis"]


def test_the_comparison_can_be_cancelled_and_resumed(bench, clock, case):
    bench.open(case)
    metrics = MetricsController(bench.viewer, clock)
    clock.deliver()
    clock.jobs.popleft()()
    clock.deliver()
    assert metrics.awaited == [THESIS]
    with pytest.raises(egsis.InputError, match="still being computed"):
        metrics.csv_table()
    bench.do(metrics.cancel)
    bench.do(metrics.update)
    assert "cancelled" in metrics.status
    assert figures(metrics).index.tolist() == [DEFAULT, BASELINE]
    bench.do(metrics.resume)
    assert figures(metrics).index.tolist() == NAMES


def test_a_large_image_or_a_hidden_dock_waits(bench, metrics, case, segmented, monkeypatch):
    monkeypatch.setattr(same_marks, "_PLANE_PIXELS", TRUTH.size - 1)
    bench.open(case)
    assert "This image is large" in metrics.status
    metrics.others.set_in_sight(False)
    bench.do(metrics.resume)
    assert not segmented
    bench.do(metrics.others.set_in_sight, True)
    assert figures(metrics).index.tolist() == NAMES


def test_a_classifiers_examples_are_not_given_to_the_seeded_methods(bench, metrics, case):
    bench.open(case)
    bench.choose(job="find")
    bench.do(bench.controller.runs.renew)
    assert figures(metrics).index.tolist() == ["Pixel classifier", BASELINE]
