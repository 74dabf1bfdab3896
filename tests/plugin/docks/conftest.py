import os
import sys

import napari
import pytest

from napari_egsis.engine.warmup import warm_up
from napari_egsis.plugin.docks import dialogs
from tests.plugin.docks.user import User


@pytest.fixture
def user(request):
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("It needs a display, which scripts/test.py provides.")
    request.getfixturevalue("qtbot")  # Fails the test on any exception in the event loop.
    warm_up()
    user = User(napari.Viewer())
    yield user
    if user.viewer:
        user.viewer.close()


@pytest.fixture
def answer(monkeypatch):
    """Sets the path that file dialogs give."""

    def with_path(path):
        for name in ("ask_to_open", "ask_to_save"):
            monkeypatch.setattr(dialogs, name, lambda *_: path)
        return path

    return with_path
