import sys

import numpy as np
import pytest

import napari_egsis as egsis
from napari_egsis.engine.training import rounds
from napari_egsis.extras import install_command
from napari_egsis.workflows.runner import StepRunner
from tests.plugin.bench import Bench
from tests.wells import well

SCENE = well()


@pytest.fixture
def bench(monkeypatch):
    """Five found nuclei are accepted, and a training takes a few steps."""
    monkeypatch.setattr(rounds, "STEPS", 80)
    monkeypatch.setattr(rounds, "FURTHER_STEPS", 6)
    bench = Bench()
    bench.start(SCENE.image, SCENE.seeds, {"job": "find"})
    bench.do(bench.controller.proofreading.use, "accept")
    bench.do(bench.controller.proofreading.draw, SCENE.centres[:5].T)
    return bench


def network(bench):
    return bench.workspace.present.classifier.trained


def train_until(bench, rounds_seen, interrupt):
    """Run the training's job, and let the window act after each round, as it would meanwhile."""
    bench.controller.action(bench.controller.train)()
    job, post, seen = bench.clock.jobs.pop(), bench.clock.events.append, set()

    def deliver(call):
        post(call)
        bench.clock.deliver()
        if (model := bench.workspace.present.classifier) and model not in seen:
            seen.add(model)
            if len(seen) == rounds_seen:
                interrupt()

    bench.controller.training.runner._stream._post = deliver
    job()
    bench.clock.settle()
    return len(seen)


def test_results_update_in_rounds_which_are_one_step_for_undo(bench):
    pytest.importorskip("torch")
    before = bench.workspace.present.objects
    assert "Accepted 5 objects" in bench.status
    assert train_until(bench, 0, None) == 5
    assert bench.status.startswith("Training has finished.")
    assert bench.workspace.present.objects.accepted == before.accepted
    assert egsis.score_objects(bench.kept.data, before.labels.read()).f1 == 1
    bench.do(bench.controller.undo)
    assert (bench.workspace.present.job, bench.workspace.present.classifier) == ("find", None)
    assert np.array_equal(bench.kept.data, before.labels.read())


def test_cancel_keeps_the_last_model_and_the_earlier_one_comes_back(bench):
    pytest.importorskip("torch")
    assert train_until(bench, 2, bench.controller.cancel) == 2
    assert bench.status.startswith("Training was cancelled. The last model stays")
    early = network(bench)
    bench.do(bench.controller.train)
    assert network(bench).checkpoint.steps > early.checkpoint.steps
    bench.do(bench.controller.training.go_back)
    assert network(bench) is early


def test_an_undo_ends_the_training(bench):
    pytest.importorskip("torch")
    train_until(bench, 1, bench.controller.undo)
    assert bench.workspace.present.job == "find"
    assert "Training has stopped" in bench.status


def test_without_pytorch_the_dock_names_the_extra(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    bench.do(bench.controller.train)
    assert "'deep' extra" in bench.problem
    assert bench.problem.endswith(install_command("deep"))
    assert bench.workspace.present.job == "find"


def test_outlining_meanwhile_is_not_interrupted_and_ends_with_the_last_model(bench):
    pytest.importorskip("torch")
    assert train_until(bench, 1, lambda: bench.tools.choose_job("outline")) == 1
    present = bench.workspace.present
    assert (present.job, present.set_aside) == ("trained network", None)
    assert network(bench).checkpoint.steps == 15
    current = StepRunner().updated(present, bench.workspace.project.snapshot())
    assert np.array_equal(bench.kept.data, current.objects.labels.read())


def test_without_pytorch_the_command_is_named_once_even_if_examples_are_lacking(bench, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    bench.do(bench.controller.train)
    assert bench.problem.count(install_command("deep")) == 1
    bench.do(bench.controller.undo)
    bench.do(bench.controller.proofreading.draw, SCENE.centres[:1].T)
    bench.do(bench.controller.train)
    assert "at least 3" in bench.problem
    assert bench.problem.count(install_command("deep")) == 1
