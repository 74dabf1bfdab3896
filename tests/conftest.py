import pytest
from hypothesis import HealthCheck, Phase, settings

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
