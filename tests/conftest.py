import gc
import os
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, Phase, settings

from tests.file_systems import StrictFileSystem
from tests.hub import serving
from tests.support import DATA, disc_scene, write_dataset

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    phases=[Phase.explicit, Phase.generate],  # Shrinking a failure would take minutes.
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# With napari and PyTorch loaded, a full collection takes half a second, so make them rare.
gc.set_threshold(20_000, 10, 20)


@pytest.fixture(autouse=True)
def recovery_folder(monkeypatch, tmp_path_factory):
    """No test sees another's unsaved work, or the user's."""
    folder = tmp_path_factory.getbasetemp() / f"recovery-{uuid4().hex}"
    monkeypatch.setenv("NAPARI_EGSIS_RECOVERY", str(folder))
    return folder


@pytest.fixture(autouse=True)
def file_system(monkeypatch, tmp_path_factory):
    """Every test writes as if on Windows, and to a share that has no chmod, fsync or locks."""
    strict = StrictFileSystem(tmp_path_factory.getbasetemp(), monkeypatch)
    yield strict
    strict.check()


@pytest.fixture(autouse=True)
def _quiet_subprocesses(monkeypatch):
    """scripts/test.py sets this for the tests' own process, where pytest filters its warnings."""
    monkeypatch.delenv("PYTHONWARNDEFAULTENCODING", raising=False)


@pytest.fixture
def local_disk(file_system):
    """For a test of file modes or locks."""
    file_system.is_share = False


@pytest.fixture
def posix_names(file_system):
    """For a test of names such as "<b>", which Windows does not allow."""
    if os.name == "nt":
        pytest.skip("It needs file names that Windows does not allow.")
    file_system.checks_names = False


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("The evaluation data is absent. Set EGSIS_DATA to its folder.")
    return DATA


@pytest.fixture
def scene():
    return disc_scene()


@pytest.fixture
def dataset(tmp_path):
    return write_dataset(tmp_path / "set")


@pytest.fixture
def hub(monkeypatch, tmp_path, local_disk):
    with serving(monkeypatch, tmp_path / "hub") as server:
        yield server


@pytest.fixture(autouse=True, scope="module")
def _spare_the_collector_old_objects():
    """What is alive as a module's tests start is mostly the libraries' own, and stays so."""
    gc.collect()
    gc.freeze()
