import errno

import pytest
import tifffile

from napari_egsis import InputError, Settings
from napari_egsis.batch.workers import Workers
from napari_egsis.io import documents
from napari_egsis.io.access import PARTIAL
from napari_egsis.io.datasets import find_cases
from napari_egsis.workflows.datasets.recipe import Recipe
from napari_egsis.workflows.datasets.results import write_results


def batch(dataset, folder, recipe=None):
    return write_results(find_cases(dataset), recipe or Recipe(), folder, Workers(), lambda _: None)


def test_a_migrated_result_is_still_up_to_date(monkeypatch, dataset, tmp_path):
    assert [row["outcome"] for row in batch(dataset, tmp_path / "out")] == ["written"] * 3
    monkeypatch.setitem(documents.MIGRATIONS, "result", (dict, dict))
    assert batch(dataset, tmp_path / "out") == [{"case": c, "outcome": "up to date"} for c in "abc"]


@pytest.mark.usefixtures("local_disk")
def test_a_second_run_into_the_folder_is_refused_until_the_first_has_ended(dataset, tmp_path):
    folder = tmp_path / "out"
    unfinished = folder / f".b{PARTIAL}"

    def second_run(_row):
        unfinished.touch()
        with pytest.raises(InputError, match="Another run is writing"):
            batch(dataset, folder, Recipe(Settings.thesis()))
        assert unfinished.exists()

    rows = write_results(find_cases(dataset), Recipe(), folder, Workers(), second_run)
    assert [row["outcome"] for row in rows] == ["written"] * 3
    assert [row["outcome"] for row in batch(dataset, folder)] == ["up to date"] * 3
    assert sorted(path.name for path in folder.iterdir()) == ["a.tif", "b.tif", "c.tif"]


@pytest.mark.usefixtures("local_disk")
@pytest.mark.parametrize("code", ["ENOLCK", "ENOSYS", "ENOTSUP"])
def test_a_share_without_locks_is_still_written_to(monkeypatch, dataset, tmp_path, code):
    def refuse(*_):
        raise OSError(getattr(errno, code), "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    assert [row["outcome"] for row in batch(dataset, tmp_path / "out")] == ["written"] * 3
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["a.tif", "b.tif", "c.tif"]


def test_a_newer_result_is_not_replaced(dataset, scene, tmp_path):
    path = tmp_path / "out" / "a.tif"
    path.parent.mkdir()
    record = {"format": "napari-egsis result", "version": 9}
    tifffile.imwrite(path, scene.seeds, metadata={"egsis": record})
    before = path.read_bytes()
    assert "update napari-egsis" in batch(dataset, path.parent)[0]["problem"]
    assert path.read_bytes() == before


def correct_as_version_1(path):
    """Paint a corner of a result, and leave it the record that release 0.1.0 wrote."""
    with tifffile.TiffFile(path) as file:
        labels, record = file.asarray(), file.shaped_metadata[0]["egsis"]
    for added in ("role", "axes", "series", "units", "pixels"):
        del record[added]
    labels[:4, :4] = 7
    tifffile.imwrite(path, labels, metadata={"egsis": record | {"version": 1}})
    return path.read_bytes()


@pytest.mark.parametrize("fails_first", [False, True])
def test_a_result_that_cannot_show_corrections_is_never_destroyed(dataset, tmp_path, fails_first):
    folder = tmp_path / "out"
    batch(dataset, folder)
    corrected = correct_as_version_1(folder / "a.tif")
    assert batch(dataset, folder)[0]["outcome"] == "up to date"
    if fails_first:
        image = find_cases(dataset)[0].image
        whole = image.read_bytes()
        image.write_bytes(b"")
        assert batch(dataset, folder)[0]["problem"]
        assert not (folder / "a.tif").exists()
        image.write_bytes(whole)
    row = batch(dataset, folder, Recipe(Settings.thesis()))[0]
    batch(dataset, folder)
    (spared,) = folder.glob("*.earlier")
    assert spared.read_bytes() == corrected
    assert 7 not in tifffile.imread(folder / "a.tif")
    assert row["outcome"] == "written"
    assert fails_first or spared.name in row["assumptions"]


@pytest.mark.parametrize("kind", ["tif", "ome.tif", "nii", "nii.gz"])
def test_a_large_result_is_not_open_while_it_is_renewed(monkeypatch, dataset, tmp_path, kind):
    """The tests' file system refuses to rename an open file, as Windows does."""
    monkeypatch.setattr("napari_egsis.io.source.image.IN_MEMORY_BYTES", 0)
    cases = find_cases(dataset)[:1]
    for recipe in (Recipe(), Recipe(Settings(superpixels=300))):
        (row,) = write_results(cases, recipe, tmp_path / "out", Workers(), lambda _: None, kind)
        assert row.get("outcome") == "written", row
