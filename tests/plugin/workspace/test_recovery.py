import pickle
import subprocess
import sys

import pytest

from napari_egsis.project.document import Document
from napari_egsis.project.storage.recovery import offers
from tests.plugin.bench import Bench, two_discs
from tests.support import ROOT


@pytest.fixture(params=["local disk", "share"])
def worked(request, file_system):
    file_system.is_share = request.param == "share"
    bench = request.getfixturevalue("bench")
    bench.start(two_discs())
    bench.mark(25)
    autosave(bench)
    return bench


def autosave(bench):
    bench.clock.ring()
    bench.clock.settle()


@pytest.mark.usefixtures("user", "clock", "local_disk")
def test_three_images_are_recovered_after_the_process_is_killed(tmp_path):
    command = [sys.executable, "-m", "tests.plugin.workspace.doomed", str(tmp_path)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "painted\n"
            assert offers() == []  # Not while its window is open.
        finally:
            child.kill()
    bench = Bench()
    (offer,) = bench.storage.offers
    bench.do(bench.storage.recover, offer)
    for name, screen in pickle.loads((tmp_path / "screens").read_bytes()).items():
        bench.go_to(name)
        assert bench.screen() == screen
        assert {f"{name} result", f"{name} objects"} <= screen.keys()
    assert (offer.names, bench.workspace.project.unsaved) == (("a", "b", "c"), True)


@pytest.mark.usefixtures("user", "clock", "local_disk")
def test_the_last_stroke_is_recovered_after_python_ends_with_the_window_open(tmp_path):
    command = [sys.executable, "-m", "tests.plugin.workspace.leaving", str(tmp_path)]
    subprocess.run(command, cwd=ROOT, check=True)
    bench = Bench()
    (offer,) = bench.storage.offers
    bench.do(bench.storage.recover, offer)
    assert bench.workspace.present.strokes.read().any()
    assert bench.screen() == pickle.loads((tmp_path / "screen").read_bytes())


@pytest.mark.parametrize("end", ["saved", "undone"])
def test_nothing_is_left_to_recover(worked, recovery_folder, tmp_path, end):
    assert list(recovery_folder.iterdir())
    if end == "saved":
        worked.save(tmp_path / "a.egsis")
    for _ in range(2 * (end == "undone")):
        worked.do(worked.controller.undo)
    autosave(worked)
    assert not list(recovery_folder.iterdir())


def test_replaced_work_is_on_offer_with_its_last_stroke(worked, tmp_path):
    path = worked.save(tmp_path / "a.egsis")
    worked.seeds.paint((8, 8), 3)
    worked.storage.use(Document())
    worked.do(worked.storage.recover, *worked.storage.offers)
    assert (worked.seeds.data[8, 8], worked.storage.offers) == (3, [])
    worked.do(worked.storage.save)
    assert Bench.opening(path).seeds.data[8, 8] == 3


def test_two_windows_cannot_take_the_same_work(worked):
    worked.storage.close()
    first, second = Bench(), Bench()
    (stale,) = second.storage.offers
    first.do(first.storage.recover, *first.storage.offers)
    second.do(second.storage.discard, *second.storage.offers)
    assert "another window" in second.problem
    first.storage.close()
    assert len(offers()) == 1
    second.do(second.storage.discard, stale)
    assert "continued since" in second.problem
    second.do(second.storage.discard, *offers())
    assert offers() == []


def test_work_that_cannot_be_secured_is_not_replaced(bench, recovery_folder):
    recovery_folder.touch()
    bench.start(two_discs())
    bench.mark(25)
    autosave(bench)
    assert "not safe from a crash" in bench.problem
    bench.do(bench.storage.use, Document())
    assert "save it first" in bench.problem
    assert bench.seeds.data.any()


def test_a_crash_in_the_middle_of_autosaving_leaves_the_copy_before(worked, monkeypatch):
    before = worked.screen()
    worked.mark(70)
    with monkeypatch.context() as patch:
        patch.setattr("napari_egsis.io.documents.encode", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            autosave(worked)
    worked.storage._recovery.leave()
    bench = Bench()
    bench.do(bench.storage.recover, *bench.storage.offers)
    assert bench.screen() == before
