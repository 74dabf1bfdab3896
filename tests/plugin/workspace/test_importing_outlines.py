"""Outlines are read in the background, while the user goes on working."""

import numpy as np
import pytest

from napari_egsis.plugin.jobs.runner import Runner
from napari_egsis.plugin.workspace.importing_objects import import_outlines
from napari_egsis.project.document import Document
from napari_egsis.project.edits import definitions
from napari_egsis.project.folder import Folder
from tests.outline_files import SIZE, boxes_on, feature, photographs, write


@pytest.fixture
def start(bench, tmp_path):
    """Starts an import. The list that it returns gets the message or the failure."""
    runner, said = Runner(bench.clock), []
    runner.failed.connect(said.append)

    def importing(name, content):
        import_outlines(bench.workspace, [write(tmp_path / name, content)], 2, runner, said.append)
        return said

    return importing


@pytest.fixture
def folder(bench, tmp_path):
    photographs(tmp_path / "photos", "cat.png", "dog.png", "owl.png")
    definitions.use_folder(bench.workspace.project, Folder.opened(tmp_path / "photos", None))
    bench.go_to("dog")


def shown(bench):
    return bench.workspace.present.image.name, np.count_nonzero(
        bench.kept.data if bench.kept else 0
    )


@pytest.mark.usefixtures("folder")
def test_a_folder_gets_its_objects_in_one_step(bench, start):
    said = start("all.json", boxes_on("cat.png", "dog.png", "owl.png"))
    assert (said, shown(bench)) == ([], ("dog", 0))
    bench.clock.settle()
    assert said[0].startswith("Imported 3 objects onto 3 images.")
    assert (shown(bench), bench.class_names()) == (("dog", 2), {1: "cell"})
    bench.do(bench.workspace.undo)
    assert (shown(bench), len(bench.workspace.project.annotations)) == (("dog", 0), 1)
    bench.do(bench.workspace.redo)
    bench.go_to("owl")
    assert shown(bench) == ("owl", 3)
    assert np.any(bench.workspace.axes.layer.data)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(("name", "image"), [("export.geojson", "dog"), ("owl.geojson", "owl")])
def test_a_single_file_goes_to_the_present_image_unless_it_names_another(bench, start, name, image):
    start(name, feature(0, 0, 2, 2))
    bench.clock.settle()
    assert shown(bench) == (image, 4)


@pytest.mark.usefixtures("folder")
def test_work_that_is_done_meanwhile_stays(bench, start):
    start("all.json", boxes_on("cat.png", "dog.png", "owl.png"))
    job = bench.clock.jobs.pop()
    bench.go_to("owl")
    bench.choose(live=False)
    bench.paint(bench.seeds, np.s_[9:11, 9:11], 2)
    job()
    bench.clock.settle()
    names = sorted(one.image.name for one in bench.workspace.project.annotations)
    assert (names, shown(bench)) == (["cat", "dog", "owl"], ("owl", 3))
    assert np.count_nonzero(bench.seeds.data) == 4
    assert bench.class_names() == {1: "cell"}
    assert bench.workspace.project.snapshot().class_names()[2] == "object"


@pytest.mark.usefixtures("folder")
def test_another_project_gets_nothing(bench, start):
    said = start("dog.geojson", feature(0, 0, 2, 2))
    bench.do(bench.workspace.use, Document())
    assert "another project was opened" in said[0]
    assert not bench.workspace.project.annotations


def test_image_layers_join_the_project(bench, start):
    for name in ("cat", "unlisted", "dog"):
        bench.start(np.zeros(SIZE), name=name)
    start("all.json", boxes_on("cat.png", "dog.png"))
    bench.clock.settle()
    bench.go_to("cat")
    assert shown(bench) == ("cat", 1)
    assert len(bench.workspace.project.annotations) == 2
    assert [layer.name for layer in bench.viewer.layers].count("cat") == 1
