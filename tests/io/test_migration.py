import json
import shutil

import pytest

import napari_egsis as egsis
from napari_egsis.evaluation.comparison import Comparison
from napari_egsis.io import documents
from napari_egsis.project.storage.files import read_project
from tests.support import STORED, read_record, write_two_results


@pytest.fixture
def add_steps(monkeypatch):
    known = documents.MIGRATIONS
    return lambda kind, *steps: monkeypatch.setitem(known, kind, known[kind] + steps)


@pytest.mark.parametrize(
    ("kind", "version"), [("settings", 1), ("work", 3), ("result", 3), ("ratings", 2)]
)
def test_each_format_is_written_at_its_version(kind, version):
    assert documents.stamp(kind, {}) == {"format": f"napari-egsis {kind}", "version": version}


@pytest.mark.parametrize(("version", "expected"), [(1, "ab"), (2, "b"), (3, "")])
def test_the_steps_after_a_documents_version_run_in_order(add_steps, version, expected):
    add_steps("settings", lambda c: {"ran": c["ran"] + "a"}, lambda c: {"ran": c["ran"] + "b"})
    document = {"format": "napari-egsis settings", "version": version, "ran": ""}
    assert documents.decode("settings", json.dumps(document).encode()) == {"ran": expected}
    assert json.loads(documents.encode("settings", {}))["version"] == 3
    assert documents.present_version("work") == 3


def test_settings_are_migrated(add_steps):
    add_steps("settings", lambda content: content | {"steps": content["steps"] + 1})
    assert egsis.read_settings(STORED / "version-1-settings.json").steps == 41


def test_work_is_migrated(add_steps):
    add_steps("work", lambda content: content | {"controls": {"live": False}})
    assert not read_project(STORED / "version-1.egsis").controls.live


def test_ratings_are_migrated(add_steps, tmp_path):
    paths = write_two_results(tmp_path, "abcd")
    shutil.copy(STORED / "version-1-ratings.json", paths[-1])
    add_steps("ratings", lambda content: content | {"choices": content["choices"][:1]})
    assert Comparison(*paths).remaining == 3


def test_a_results_record_is_migrated(add_steps):
    add_steps("result", lambda content: content | {"tiles": None})
    record = read_record(STORED / "version-1-result.tif")
    assert (record["role"], record["tiles"], record["release"]) == ("result", None, "0.1.0")


@pytest.mark.parametrize("kind", documents.MIGRATIONS)
@pytest.mark.parametrize("version", ["true", "1.5", "1.0", '"1"', "0", "-1", "null", "[1]", "NaN"])
def test_a_nonsensical_version_is_refused_and_quoted(kind, version):
    text = f'{{"format": "napari-egsis {kind}", "version": {version}}}'
    with pytest.raises(egsis.InputError, match="whole number from 1 up") as refusal:
        documents.decode(kind, text.encode())
    assert f"is {version}," in str(refusal.value)


@pytest.mark.parametrize("kind", documents.MIGRATIONS)
@pytest.mark.parametrize(
    ("entries", "message"), [({}, "is missing"), ({"version": 9}, r"up to version \d.*update")]
)
def test_a_missing_or_newer_version_is_refused(kind, entries, message):
    with pytest.raises(egsis.InputError, match=message):
        documents.migrate(kind, {"format": f"napari-egsis {kind}"} | entries)
