from collections import deque

import pytest
from napari.components import ViewerModel

from napari_egsis.engine.warmup import warm_up
from napari_egsis.plugin.control.workbench import Workbench


class Clock:
    """A scheduler without threads, so that a test decides what happens while a job runs."""

    def __init__(self):
        self.jobs, self.events = deque(), deque()
        self.background, self.post = self.jobs.append, self.events.append

    def deliver(self):
        while self.events:
            self.events.popleft()()

    def settle(self):
        """Return the number of jobs that ran."""
        for count in range(100):
            self.deliver()
            if not self.jobs:
                return count
            self.jobs.popleft()()
        raise AssertionError("The work never ends.")


@pytest.fixture
def clock():
    warm_up()
    return Clock()


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def bench(viewer, clock):
    return Workbench(viewer, clock)


@pytest.fixture
def do(bench, clock):
    """Does what a widget would, and waits for the outcome."""

    def act(change, *arguments):
        bench.action(change)(*arguments)
        clock.settle()

    return act


@pytest.fixture
def start(viewer, bench, clock, do):
    """Opens an image, makes new seeds, and paints `strokes` in them."""

    def begin(image, strokes=None, choices=None, **options):
        viewer.add_image(image, name="image", **options)
        clock.settle()
        for name, value in (choices or {}).items():
            do(setattr, bench.selection, name, value)
        do(bench.tools.new_seeds)
        seeds = bench.selection.seeds
        if strokes is not None:
            seeds.data_setitem(strokes.nonzero(), strokes[strokes > 0])
            clock.settle()
        return seeds

    return begin
