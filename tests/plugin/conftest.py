import os
import sys
from collections import deque

import napari
import npe2
import pytest
from napari.components import ViewerModel

from napari_egsis.engine.warmup import warm_up
from napari_egsis.plugin.segment.controller import SegmentController


@pytest.fixture(autouse=True, scope="session")
def _discover_plugins():
    """A real viewer does this as it opens; a `ViewerModel` does not."""
    npe2.PluginManager.instance().discover()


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
def controller(viewer, clock):
    return SegmentController(viewer, clock)


@pytest.fixture
def do(controller, clock):
    """Does what a widget would, and waits for the outcome."""

    def act(change, *arguments):
        controller.action(change)(*arguments)
        clock.settle()

    return act


@pytest.fixture
def start(viewer, controller, clock, do):
    """Opens an image, makes new seeds, and paints `strokes` in them."""

    def begin(image, strokes=None, choices=None, **options):
        viewer.add_image(image, name="image", **options)
        clock.settle()
        for name, value in (choices or {}).items():
            do(setattr, controller.selection, name, value)
        do(controller.tools.new_seeds)
        seeds = controller.selection.seeds
        if strokes is not None:
            seeds.data_setitem(strokes.nonzero(), strokes[strokes > 0])
            clock.settle()
        return seeds

    return begin


@pytest.fixture
def user(request):
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("It needs a display, which scripts/test.py provides.")
    from tests.plugin.user import User  # Only the tests with a window need Qt.

    request.getfixturevalue("qtbot")  # Fails the test on any exception in the event loop.
    warm_up()
    user = User(napari.Viewer())
    yield user
    if user.viewer:
        user.viewer.close()


@pytest.fixture
def answer(monkeypatch):
    """Sets the path that file dialogs give."""

    from napari_egsis.plugin.widgets import dialogs

    def with_path(path):
        for name in ("ask_to_open", "ask_to_save"):
            monkeypatch.setattr(dialogs, name, lambda *_: path)
        return path

    return with_path
