import npe2
import pytest


@pytest.fixture(autouse=True, scope="session")
def _discover_plugins():
    """A real viewer does this as it opens; a `ViewerModel` does not."""
    npe2.PluginManager.instance().discover()
