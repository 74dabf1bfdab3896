import tifffile

from napari_egsis.batch.recipe import Recipe
from napari_egsis.batch.results import write_results
from napari_egsis.batch.workers import Workers
from napari_egsis.io import documents
from napari_egsis.io.datasets import find_cases


def batch(dataset, folder):
    return write_results(find_cases(dataset), Recipe(), folder, Workers(), lambda _: None)


def test_a_migrated_result_is_still_up_to_date(monkeypatch, dataset, tmp_path):
    assert [row["outcome"] for row in batch(dataset, tmp_path / "out")] == ["written"] * 3
    monkeypatch.setitem(documents.MIGRATIONS, "result", (dict, dict))
    assert batch(dataset, tmp_path / "out") == [{"case": c, "outcome": "up to date"} for c in "abc"]


def test_a_newer_result_is_not_replaced(dataset, scene, tmp_path):
    path = tmp_path / "out" / "a.tif"
    path.parent.mkdir()
    record = {"format": "napari-egsis result", "version": 9}
    tifffile.imwrite(path, scene.seeds, metadata={"egsis": record})
    before = path.read_bytes()
    assert "update napari-egsis" in batch(dataset, path.parent)[0]["problem"]
    assert path.read_bytes() == before
