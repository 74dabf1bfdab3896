import napari_egsis as egsis
from tests.outline_files import boxes_on, feature, photographs, write


def test_import_makes_a_project_that_runs_and_can_be_added_to(run, tmp_path):
    photographs(tmp_path / "photos", "cat.png", "dog.png")
    write(tmp_path / "all.json", boxes_on("cat.png", "dog.png"))
    write(tmp_path / "dog.geojson", feature(0, 0, 3, 3))
    done = run("import", "all.json", "--images", "photos", "-o", "a.egsis")
    assert (done.status, "Imported 2 objects onto 2 images." in done.out) == (0, True)
    assert run("run", "a.egsis", "-o", "out", "--format", "tif").status == 0
    before = (tmp_path / "a.egsis").read_bytes()
    for flags, cause in (
        ("--images photos -o a.egsis", "exists already"),
        ("--images photos -o b.json", "must end in .egsis"),
        ("-o b.egsis", "--images"),
        ("lost.json --project a.egsis -o a.egsis", "lost.json cannot be read"),
    ):
        refused = run("import", "dog.geojson", *flags.split())
        assert (refused.status, cause in refused.err) == (1, True)
    assert (tmp_path / "a.egsis").read_bytes() == before
    flags = "--project", "a.egsis", "-o", "a.egsis", "--set", "spots", "--class", "bright"
    assert run("import", "dog.geojson", *flags).status == 0
    project = egsis.open_project(tmp_path / "a.egsis")
    assert project.table()[["class", "pixels"]].to_numpy().tolist() == [["cell", 1], ["cell", 2]]
    assert project.objects("dog", "spots").table()["class"].tolist() == ["bright"]
