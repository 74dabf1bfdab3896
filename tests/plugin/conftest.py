import os
import sys

import napari
import npe2
import pytest
from napari.components import ViewerModel

from napari_egsis.engine.warmup import warm_up
from napari_egsis.plugin.jobs import streaming
from tests.plugin.bench import Bench, Clock


@pytest.fixture(autouse=True, scope="session")
def _discover_plugins():
    """A real viewer does this as it opens; a `ViewerModel` does not."""
    npe2.PluginManager.instance().discover()


@pytest.fixture
def clock():
    warm_up()
    return Clock()


@pytest.fixture
def viewer():
    return ViewerModel()


@pytest.fixture
def bench(viewer, clock):
    return Bench(viewer, clock)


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
    """Sets the path that file dialogs give, and the `kind` that is chosen for an export."""

    from napari_egsis.plugin.widgets import dialogs

    def with_path(path, *more, kind=None):
        for name in ("ask_to_open", "ask_to_save", "ask_for_folder"):
            monkeypatch.setattr(dialogs, name, lambda *_: path)
        monkeypatch.setattr(dialogs, "ask_to_open_several", lambda *_: [path, *more])
        monkeypatch.setattr(dialogs, "ask_to_export", lambda *given: (path, kind or given[2]))
        return path

    return with_path


@pytest.fixture
def meanwhile(clock, monkeypatch):
    """Sets what the user does after each partial answer, all of which are shown."""
    hand_over, calls = streaming.Stream.hand_over, []

    def shown(stream, make, **options):
        hand_over(stream, make, **options)
        clock.deliver()
        for call in calls:
            call()
        clock.deliver()

    monkeypatch.setattr(streaming, "_PAUSE", 0)
    monkeypatch.setattr(streaming, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(streaming.Stream, "hand_over", shown)
    return lambda *new: calls.__setitem__(slice(None), new)
