"""A file of each format, as each release wrote it, opens whole."""

import json
import shutil

import npe2
import numpy as np
import pytest
from napari.components import ViewerModel

import napari_egsis as egsis
from napari_egsis.evaluation.comparison import Comparison
from napari_egsis.io.checksums import pixel_checksum
from napari_egsis.io.formats.endings import open_source
from napari_egsis.project.marks import marks_of
from napari_egsis.project.storage.files import read_project
from napari_egsis.project.storage.references import load
from napari_egsis.workflows.caveats import OUTDATED, caveats
from tests.assay import CENTRES, marked, positives
from tests.plugin.bench import LEFT, RIGHT, class_names
from tests.relief import relief
from tests.support import STORED, disc, disc_scene, read_labels, read_record, write_two_results

SETTINGS = {
    "method": "refined",
    "features": "gabor",
    "reach": "image",
    "superpixels": 700,
    "compactness": 12.5,
    "sigma": 0.25,
    "neighbors": 3,
    "competition": 0.5,
    "steps": 40,
    "refine": False,
    "model": "modèles/dinov2",
}


def test_settings():
    assert egsis.read_settings(STORED / "version-1-settings.json") == egsis.Settings(**SETTINGS)


def test_a_classifier_gives_the_labels_that_it_gave():
    """Its weights mean something only with the filters that they were fitted to."""
    classifier = egsis.read_classifier(STORED / "version-1.classifier")
    stored = np.load(STORED / "version-1-classified.npz")
    assert (classifier.classes, classifier.channels, classifier.spacing) == ((1, 2), 2, (0.5, 0.5))
    found = classifier.probabilities(stored["image"], spacing=(0.6, 0.6))[1]
    assert np.abs(found - stored["probabilities"]).mean() < 0.002


def test_a_result_from_the_command_line():
    path = STORED / "version-1-result.tif"
    np.testing.assert_array_equal(read_labels(path), disc_scene().truth)
    record = read_record(path)
    assert egsis.Settings(**record["settings"]) == egsis.Settings(superpixels=500)
    assert (record["release"], record["encoding"], record["box"]) == ("0.1.0", "auto", False)
    assert (record["spacing"], record["channel_axis"]) == ([0.5, 0.5], 2)
    assert [len(checksum) for checksum in record["sha256"]] == [64, 64]


@pytest.mark.parametrize("ending", [".tif", ".ome.tif", ".nii.gz"])
def test_a_calibrated_result(ending):
    result = open_source(STORED / f"version-2-result{ending}")
    assert (result.names, result.shape, result.record["role"]) == ("ZYX", (12, 40, 44), "result")
    assert result.geometry.uniform("nanometer").spacing == pytest.approx((2000, 500, 500))
    assert result.record["pixels"] == pixel_checksum(result)


def test_ratings_with_checksums(tmp_path):
    paths = write_two_results(tmp_path, "abc")
    shutil.copy(STORED / "version-2-ratings.json", paths[-1])
    assert "(good) won 2 of 2" in Comparison(*paths).summary()


def test_a_result_saved_from_its_layer():
    path = STORED / "version-1-layer.tif"
    assert np.unique(read_labels(path)).tolist() == [1, 2, 3]
    assert egsis.Settings(**read_record(path)["settings"]) == egsis.Settings(superpixels=400)


def test_ratings_are_summarised_and_continued(tmp_path):
    dataset, good, poor, ratings = write_two_results(tmp_path, "abcde")
    shutil.copy(STORED / "version-1-ratings.json", ratings)
    comparison = Comparison(dataset, good, poor, ratings)
    assert "You have rated 4, and called 1 of them a tie" in comparison.summary()
    assert "(good) won 2 of 3" in comparison.summary()
    assert "IoU agreed with you in 2 of 3" in comparison.summary()
    earlier, trial = comparison.choices, comparison.draw()
    assert (trial.case, comparison.remaining) == ("e", 0)
    comparison.choose(trial, "tie")
    assert Comparison(dataset, good, poor, ratings).choices[:-1] == earlier


def test_a_project():
    project = read_project(STORED / "version-2.egsis")
    stored, filed = project.annotations
    assert (project.present, project.controls.outline) == (stored, True)
    np.testing.assert_array_equal(stored.image.pixels.levels[0], 100 * (LEFT | RIGHT))
    np.testing.assert_array_equal(stored.objects.accepted.read(), LEFT)
    expected = 1 + RIGHT
    expected[:2, :3] = 2  # Edited by hand.
    np.testing.assert_array_equal(stored.labels(), expected)
    assert np.count_nonzero(stored.edits.read()) == 6
    assert (stored.points[0].place, stored.shapes[0].corners[0]) == ((30, 70), (10, 50))
    assert (project.classes[1].name, class_names(project, stored)) == ("nucléus", {1: "nucléus"})
    assert stored.image.options["scale"] == [0.5, 0.5]
    marks = marks_of(stored, [stored.grid])[stored.grid]
    assert stored.result.solved["0,1 at "][0] == marks.checksum(stored.settings)
    load(filed.image.pixels)
    np.testing.assert_array_equal(filed.image.pixels.levels[0], disc_scene().truth)
    np.testing.assert_array_equal(filed.strokes.read(), disc_scene().seeds)
    assert (filed.job, filed.settings) == ("find", egsis.Settings(reach="image"))


def test_a_project_of_proofread_objects():
    (stored,) = (project := read_project(STORED / "version-2-objects.egsis")).annotations
    objects = stored.objects.labels.read()
    assert np.bincount(objects.ravel()).tolist() == [7129, 0, 198, 419, 0, 199, 200, 47]
    assert (objects[46, 24], objects[46, 41], objects[16, 112], objects[16, 80]) == (3, 3, 7, 0)
    assert (stored.objects.accepted.ids, bool(stored.objects.rejected.read()[16, 80])) == (
        {3, 7},
        True,
    )
    assert class_names(project, stored) == dict.fromkeys([2, 3, 5, 6, 7], "object")
    assert caveats(stored, project.snapshot()) == []


def test_a_project_whose_images_had_classes_of_their_own():
    document = read_project(path := STORED / "version-2-classes.egsis")
    assert [(one.id, one.name, one.color) for one in document.classes[1:]] == [
        (2, "cat", "#ff0000"),
        (3, "dog", "#00ff00"),
    ]
    doubts = {one.image.name: caveats(one, document.snapshot()) for one in document.annotations}
    assert {name: said for name, said in doubts.items() if said} == {"outdated": [OUTDATED]}
    project = egsis.open_project(path)
    with np.load(STORED / "version-2-classes.npz") as shown:
        for name, labels in shown.items():
            objects, own = project.objects(name), 2 if name == "cats" else 3
            assert set(objects.table()["class"]) == {project.classes[own]}
            assert np.unique(objects.seeds).tolist() == [0, 1, own]
            if name == "slide":  # Only the accepted objects were stored outside its window.
                assert egsis.score_objects(objects.labels, labels).f1 == 1
                assert objects.labels[46, 24] == objects.labels[46, 41] == labels[46, 24]
            elif name != "outdated":
                np.testing.assert_array_equal(objects.labels, labels)


def test_a_project_of_several_sets():
    project = egsis.open_project(STORED / "version-3-sets.egsis")
    nuclei, foci, saved = (project.objects("cells", name) for name in project.sets)
    statuses = nuclei.records.set_index("id")["status"].to_dict()
    assert (project.sets, statuses[3], statuses[4]) == (
        ["nuclei", "foci", "saved"],
        "rejected",
        "accepted",
    )
    assert max(statuses) == 6  # The box's outline is not kept yet, and counts as object 7.
    assert (nuclei.table()["id"].tolist(), nuclei.table()["unit"][0]) == (
        [1, 2, 4, 6, 7],
        "micrometer",
    )
    assert foci.records[["id", "class"]].to_numpy().tolist() == [[1, "foci"]]
    assert len(saved.table()) == 6
    nuclei.choose(job="find")
    assert np.unique(nuclei.seeds).tolist() == [0, 1, 2]


def test_a_project_with_an_analysis():
    project = egsis.open_project(STORED / "version-3-assay.egsis")
    table = project.objects("cells").table()
    assert table["foci_count"].tolist() == [1, 2]  # A filter leaves out the first nucleus.
    assert table["class"].tolist() == ["excluded", "many foci"]
    assert table["nc"].round(1).tolist() == [0.5, 1.9]
    assert project._own.definitions.plate_map.table()["drug"].tolist() == ["taxol"]


def test_work():
    npe2.PluginManager.instance().discover()
    layers = ViewerModel().open(STORED / "version-1-channels.egsis", plugin="napari-egsis")
    roles = [layer.metadata["egsis"]["role"] for layer in layers]
    assert roles == ["image", "channel", "kept", "result", "points", "shapes", "seeds"]
    image, channel, kept, result, points, shapes, seeds = layers
    assert (image.name, channel.name, seeds.name) == ("dna", "actin", "dna seeds")
    for layer in layers:
        assert (layer.scale.tolist(), layer.translate.tolist()) == ([0.5, 0.5], [3, 4])
        assert [str(unit) for unit in layer.units] == ["micrometer"] * 2
    first, second, third = (disc((40, 120), (20, column), 11) for column in (20, 60, 100))
    np.testing.assert_array_equal(image.data, 100 + 900 * (first | second))
    np.testing.assert_array_equal(channel.data, 50 + 700 * third)
    np.testing.assert_array_equal(kept.data, first)
    assert kept.metadata["egsis"]["names"] == {"1": "nucléus"}
    expected = 1 + second + 2 * third
    expected[:3, :4], expected[19:22, 66:69] = 3, 1  # Edited by hand.
    np.testing.assert_array_equal(result.data, expected)
    assert result.metadata["egsis"]["settings"]["superpixels"] == 400
    assert (points.data.tolist(), points.features["class"].tolist()) == ([[20, 100]], [3])
    assert shapes.shape_type == ["rectangle"]
    assert shapes.data[0].tolist() == [[4, 42], [36, 42], [36, 116], [4, 116]]
    assert np.bincount(seeds.data.ravel()).tolist()[1:] == [75, 24]
    noted = seeds.metadata["egsis"]
    assert egsis.Settings(**noted["settings"]) == egsis.Settings(superpixels=400)
    assert [(c["id"], c["name"], c["color"]) for c in noted["classes"][1:]] == [
        (2, "nucléus", "#ff0000"),
        (3, "fibre", "#00ff00"),
    ]
    assert seeds.get_color(3).tolist() == pytest.approx([0, 1, 0, 1])


@pytest.mark.parametrize("count", [0, 9, 25])
def test_a_classifier_of_version_2_tells_its_classes_by_their_brightness(count):
    classifier = egsis.read_classifier(STORED / "version-2.classifier")
    assert np.array_equal(classifier.predict(marked(count))[CENTRES], 2 + positives(count))
    assert classifier.predict_objects(marked(count)).max() == 25


def test_a_trained_classifier_of_version_3_finds_its_cells_without_training():
    classifier, scene = egsis.read_classifier(STORED / "version-3.classifier"), relief(1)
    assert egsis.score_objects(classifier.predict_objects(scene.image), scene.truth).f1 == 1
    assert (classifier.validation.score, classifier.validation.count) == (1, 6)


@pytest.mark.parametrize(
    ("message", "damage"),
    [
        ("does not match", lambda layers: layers.pop("coarse.1")),
        ("does not match", lambda layers: layers["fine.1"].update(columns=8)),
        ("not numbers", lambda layers: layers["head.0"].update(float16="AHwAfAB8" * 45 + "AHw=")),
        ("base64", lambda layers: layers["head.0"].update(float16="?")),
    ],
)
def test_a_damaged_network_is_refused(tmp_path, message, damage):
    document = json.loads((STORED / "version-3.classifier").read_bytes())
    damage(document["network"]["layers"])
    (tmp_path / "bad").write_text(json.dumps(document))
    with pytest.raises(egsis.InputError, match=message):
        egsis.read_classifier(tmp_path / "bad")
