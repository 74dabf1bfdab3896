"""Training in a project: what it learns from, and what it leaves alone."""

import numpy as np
import pytest
from skimage.measure import label

import napari_egsis as egsis
from napari_egsis.engine.classifier.classifier import model_of
from napari_egsis.workflows import training
from tests.relief import relief
from tests.support import disc
from tests.wells import well

FIRST, OTHER = relief(0), relief(1)


@pytest.fixture
def taught(monkeypatch):
    """Call it with an object set, to get the labelled images that its training would be given."""

    def labelled(objects):
        monkeypatch.setattr(training, "rounds", _stop_with)
        with pytest.raises(StopIteration) as stop:
            objects.train()
        return stop.value.value

    return labelled


def _stop_with(images, *_):
    raise StopIteration(images)


def counted_well():
    project, scene = egsis.open_project(), well()
    nuclei = project.objects(project.add_image(scene.image))
    nuclei.choose(job="find")
    nuclei.paint(scene.seeds)
    return nuclei, scene


def test_only_accepted_and_deleted_objects_and_strokes_teach(taught):
    nuclei, scene = counted_well()
    labels = nuclei.labels
    right, false = labels[*scene.centres[:4].T].tolist(), int(labels[*scene.centres[5]])
    nuclei.accept(right)
    nuclei.delete(false)
    (one,) = taught(nuclei)
    assert np.array_equal(one.objects[0], labels * np.isin(labels, right))
    assert one.classes == dict.fromkeys(right, 2)
    assert one.background[0][labels == false].mean() > 0.9
    assert np.array_equal(one.background[0] & (labels != false), scene.seeds == 1)


def test_a_complete_area_and_a_done_image_teach_their_background(taught):
    nuclei, _ = counted_well()
    labels = nuclei.labels
    nuclei.complete((0, 0), (90, 223))
    (one,) = taught(nuclei)
    assert np.array_equal(one.objects[0], labels * np.isin(labels, labels[:91]))
    assert np.array_equal(one.background[0, :91], labels[:91] == 0)
    assert not one.background[0, 110:, 10:].any()
    nuclei.done, labels = True, nuclei.labels
    (one,) = taught(nuclei)
    assert np.array_equal(one.objects[0], labels)
    assert np.array_equal(one.background[0], labels == 0)


def test_the_marks_of_an_outline_are_no_background(taught):
    project, scene = egsis.open_project(), well()
    cells = project.objects(project.add_image(scene.image))
    cells.paint(
        2 * disc(scene.seeds.shape, scene.centres[0], 3)
        + disc(scene.seeds.shape, scene.centres[1], 3)
    )
    (one,) = taught(cells)
    assert one.count == 1
    assert not one.background.any()


def test_imported_objects_are_not_taken_for_all_that_there_are():
    project = egsis.open_project()
    cells = project.objects(project.add_image(FIRST.image))
    cells.import_labels(FIRST.examples)
    with pytest.raises(egsis.InputError, match="no background to learn from"):
        cells.train()
    with pytest.raises(egsis.InputError, match="no earlier model"):
        cells.use_earlier_model()


def test_the_loop_improves_every_image_and_can_be_taken_back(tmp_path):
    pytest.importorskip("torch")
    project = egsis.open_project()
    first, other, done = (
        project.objects(project.add_image(one.image)) for one in (FIRST, OTHER, relief(2, count=3))
    )
    first.update(FIRST.examples)
    first.paint(FIRST.seeds)
    done.update(kept := relief(2, count=3).truth)
    done.done = True
    trained = first.train(steps=70)
    assert egsis.score_objects(other.labels, OTHER.truth).f1 > 0.95
    assert egsis.score_objects(first.labels, FIRST.truth).f1 > 0.95
    assert np.array_equal(first.labels * np.isin(first.labels, FIRST.examples), FIRST.examples)
    assert np.array_equal(done.labels, kept)
    assert len(project.table()) == sum(len(one.table()) for one in (first, other, done))

    again = other.train(steps=3)
    project.save(tmp_path / "cells.egsis")
    opened = egsis.open_project(tmp_path / "cells.egsis")
    for expected in (again, trained, again):
        layers = (model_of(one).trained.layers["fine.0"] for one in (opened.classifier(), expected))
        assert np.array_equal(*layers)
        opened.objects(opened.images[0]).use_earlier_model()
    project.undo()
    assert model_of(project.classifier()).trained is model_of(trained).trained
    first.use_earlier_model()
    with pytest.raises(egsis.InputError, match="no classifier yet"):  # There are no dabs.
        project.classifier()
    first.use_earlier_model()
    assert egsis.score_objects(other.labels, OTHER.truth).f1 > 0.95


def test_an_empty_image_that_is_no_longer_done_gets_objects():
    pytest.importorskip("torch")
    project, scene = egsis.open_project(), well()
    first, other = (project.objects(project.add_image(scene.image)) for _ in range(2))
    first.update(label(scene.truth > 1))
    first.paint(scene.seeds)
    first.train(steps=20)
    other.done = True
    first.train(steps=1)
    assert not other.labels.any()
    other.done = False
    assert len(other.table()) == 10
