"""Whatever the user does, what reopens is what was on screen, and undo leads back to the start."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from napari.layers import Labels

from napari_egsis.project.classes import Class
from tests.plugin.bench import LEFT, RIGHT, Bench, two_discs
from tests.plugin.crowd import correct, line

NAMES = ("filed", "loose")
PLACES = st.tuples(st.integers(0, 29), st.integers(0, 49))
GESTURES = {
    "add": [(15, 35)],
    "delete": [(15, 35)],
    "merge": [line((15, 12), (15, 35))],
    "split": [(15, 9), (15, 16)],
}
on_screen = precondition(lambda self: self.bench.workspace.present)


class Session(RuleBasedStateMachine):
    """It looks only at the layers, and remembers what each image last showed."""

    def __init__(self):
        super().__init__()
        self.folder, self.bench = tempfile.TemporaryDirectory(), Bench()
        self.path = Path(self.folder.name, "work.egsis")
        tifffile.imwrite(image := self.path.with_name("filed.tif"), two_discs()[::2, ::2])
        self.bench.open(image)
        self.bench.start(two_discs(1)[::2, ::2], name="loose")
        self.outline(12)
        self.seen = {}
        self.reopen()

    def look(self):
        if present := self.bench.workspace.present:
            self.seen[present.image.name] = self.bench.screen()

    def all_screens(self, bench):
        screens = {}
        for name in NAMES:
            bench.go_to(name)
            screens[name] = bench.screen()
        return screens

    @on_screen
    @rule(column=st.sampled_from([12, 35]))
    def outline(self, column):
        self.paint((15, column), 2)
        self.paint((2, 25), 1)

    @on_screen
    @rule(place=PLACES, label=st.sampled_from([0, 1, 2, 3, 300]))
    def paint(self, place, label):
        self.bench.do(self.bench.tools.use, "brush", label, 3)
        self.bench.do(self.bench.seeds.paint, place, label)

    @on_screen
    @rule(role=st.sampled_from(["result", "kept"]), place=PLACES, label=st.integers(0, 3))
    def edit(self, role, place, label):
        if layer := getattr(self.bench, role):
            self.bench.do(layer.paint, place, label)

    @on_screen
    @rule(place=PLACES, box=st.booleans())
    def prompt(self, place, box):
        bench = self.bench
        bench.do(bench.tools.use, "box" if box else "points")
        corners = [np.add(place, [(-8.1, -8), (8, 8)])]
        bench.do(*(bench.shapes.add_rectangles, corners) if box else (bench.points.add, place))

    @on_screen
    @rule(name=st.sampled_from(["cell", "=1"]))
    def rename_a_class(self, name):
        self.bench.do(self.bench.tools.edit_class, Class(2, name, "#ff0000"))

    @on_screen
    @rule(job=st.sampled_from(["find", "outline"]))
    def choose_a_job(self, job):
        self.bench.choose(job=job)

    @on_screen
    @rule(first=st.sampled_from([1, 255]))
    def import_objects(self, first):
        bench, labels = self.bench, (first * LEFT + (first + 1) * RIGHT)[::2, ::2]
        bench.do(bench.controller.proofreading.import_from, Labels(labels))

    @on_screen
    @rule(tool=st.sampled_from(list(GESTURES)))
    def proofread(self, tool):
        if not self.bench.workspace.present.objects:
            self.import_objects(1)
        bench, before = self.bench, self.bench.workspace.present
        correct(bench, tool, *GESTURES[tool])
        bench.do(bench.tools.use, "brush")
        old, new = (one.objects.labels.read() for one in (before, bench.workspace.present))
        touched = old[*np.vstack(GESTURES[tool]).T]
        assert np.isin(old[old != new], [0, *touched]).all()

    @on_screen
    @rule()
    def keep(self):
        self.bench.do(self.bench.controller.keep)

    @rule()
    def undo(self):
        self.look()
        self.bench.do(self.bench.controller.undo)

    @rule()
    def redo(self):
        self.look()
        self.bench.do(self.bench.controller.redo)

    @rule(name=st.sampled_from(NAMES))
    def switch_image(self, name):
        self.look()
        self.bench.go_to(name)
        assert self.bench.screen() == self.seen[name]

    @on_screen
    @rule(number=st.integers(0, 5))
    def delete_a_layer(self, number):
        layers = self.bench.viewer.layers
        self.look()
        self.bench.do(layers.pop, number % len(layers))

    @rule(crash=st.booleans())
    def save_and_reopen(self, crash):
        self.reopen(crash)

    def reopen(self, crash=False):
        old = self.bench
        self.look()
        screen = old.screen()
        if crash and old.workspace.project.unsaved:
            old.clock.ring()
            old.clock.settle()
            old.storage._recovery.leave()  # As the system does for a process that is killed.
            self.bench = Bench()
            self.bench.do(self.bench.storage.recover, self.bench.storage.offers[0])
        else:
            self.bench = Bench.opening(old.save(self.path))
        assert not self.bench.problem
        assert self.bench.screen() == screen or not screen
        shown = self.bench.workspace.present.image.name
        self.start = self.all_screens(self.bench)
        assert self.seen.items() <= self.start.items()
        self.seen = dict(self.start)
        self.bench.go_to(shown)
        self.undo_all(old)
        self.origin = self.start

    def undo_all(self, bench):
        if hasattr(self, "origin"):
            while bench.workspace.project.undoable:
                bench.do(bench.controller.undo)
            assert self.all_screens(bench) == self.origin

    def teardown(self):
        self.reopen()
        self.folder.cleanup()


@pytest.mark.usefixtures("clock")
def test_nothing_is_lost():
    run_state_machine_as_test(Session, settings=settings(max_examples=7, stateful_step_count=20))
