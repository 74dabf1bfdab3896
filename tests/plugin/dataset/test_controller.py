import numpy as np
import pytest

from napari_egsis import InputError
from napari_egsis.plugin.dataset.controller import DatasetController
from tests.plugin.bench import Bench
from tests.support import save


@pytest.fixture
def browser(viewer, clock, bench, dataset):
    browser = DatasetController(viewer, clock)
    browser.open(dataset)
    return browser


def test_strokes_stay_with_their_case(viewer, clock, bench, browser):
    def step(by):
        browser.step(by)
        clock.settle()
        return {layer.name[0] for layer in viewer.layers}, len(viewer.layers)

    assert step(1) == ({"a"}, 4)
    viewer.layers["a seeds"].paint((8, 8), 3)
    assert step(1) == ({"b"}, 4)
    assert [browser.has_changes(case) for case in browser.cases()] == [True, False, False]
    assert step(-1) == ({"a"}, 4)
    assert viewer.layers["a result"].data[8, 8] == 3
    assert step(-1) == ({"c"}, 4)
    browser.close()
    bench.go_to("a")
    assert viewer.layers["a seeds"].data[8, 8] == 3


def test_each_edited_case_is_saved_and_found_again(clock, bench, browser, dataset, tmp_path):
    for label in (3, 4, 0):
        bench.do(browser.step, 1)
        bench.do(bench.seeds.paint, (8, 8), label)
    bench.do(browser.step, 1)
    again = Bench.opening(bench.save(tmp_path / "a.egsis"))
    browser = DatasetController(again.viewer, again.clock)
    browser.open(dataset)
    assert [browser.has_changes(case) for case in browser.cases()] == [True, True, False]
    for case, name, label in zip(browser.cases(), "abc", (3, 4, 0), strict=True):
        again.do(browser.show, case)
        assert again.viewer.layers[f"{name} seeds"].data[8, 8] == label
        assert [x.name for x in again.viewer.layers][:2] == [name, f"{name} truth"]


def test_run_all_puts_the_worst_first(clock, browser, dataset, scene):
    save(dataset / "truth" / "b.png", np.roll(scene.truth, 9))
    (dataset / "images" / "c.png").write_text("not a picture")
    browser.worst_first = True
    browser.run_all()
    clock.settle()
    assert [case.name for case in browser.cases()] == ["c", "b", "a"]
    assert "2 of 3 cases were scored (Default method)" in browser.status
    with pytest.raises(InputError, match=r"c\.png cannot be read"):
        browser.step(1)
    browser.step(1)
    assert browser.current.name == "b"


def test_run_all_can_be_cancelled(clock, browser):
    browser.run_all()
    browser.cancel()
    clock.settle()
    assert browser.table.empty
    assert not browser.busy


def test_objects_are_scored_and_their_truth_is_opened(viewer, clock, browser, dataset, scene):
    for name, shift in (("a", 0), ("b", 30)):
        save(dataset / "instances" / f"{name}.png", np.roll(scene.truth - 1, shift, axis=1))
    browser.open(dataset)
    browser.worst_first = browser.objects = True
    browser.run_all()
    clock.settle()
    assert [case.name for case in browser.cases()] == ["c", "b", "a"]
    assert (
        "2 of 3 cases were scored (Pixel classifier). The mean F1 of objects is 0.500"
        in browser.status
    )
    browser.show(browser.cases()[2])
    np.testing.assert_array_equal(viewer.layers["a instances"].data, scene.truth - 1)
