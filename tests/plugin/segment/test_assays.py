"""A dose series in the dock, with a choice of channels and an image that does not belong."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from napari_egsis.plugin.workspace.channels import channels_to_segment_on, segment_on
from tests.assay import CENTRES, dabs, marked, positives
from tests.cli.test_assays import DOSES, save_well
from tests.engine.classifier.test_assays import with_stray_marker
from tests.plugin.bench import Bench
from tests.plugin.segment.test_classifying import paint, pause


@pytest.fixture
def taught(bench, tmp_path):
    save_well(tmp_path / "plate/a.ome.tif", marked(12))
    save_well(tmp_path / "plate/inverted.ome.tif", 4095 - marked(3))
    for name, count in DOSES.items():
        save_well(tmp_path / f"plate/{name}.ome.tif", marked(count))
    bench.open_plate(tmp_path / "plate")
    bench.do(bench.workspace.choose, "parting", lambda own: replace(own, as_objects=True))
    paint(bench, dabs(12))
    return bench


def test_the_window_and_apply_to_all_count_each_class(taught, tmp_path):
    for name, count in DOSES.items():
        taught.go_to(name)
        assert np.array_equal(taught.result.data[CENTRES], 2 + positives(count))
    taught.do(taught.controller.applying.apply_to_all, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/objects.csv")
    assert pd.crosstab(table["image"], table["class"])["class 3"][list(DOSES)].to_dict() == DOSES
    assert taught.problem.startswith("inverted: It seems to be inverted")
    assert taught.controller.applying.news.endswith("1 may be wrong.")
    assert "may be wrong" not in taught.status
    taught.go_to("inverted")
    assert taught.status.startswith("This image's result may be wrong. It seems to be inverted")


def test_an_odd_image_leads_the_least_certain(taught):
    pause(taught)
    (member, found), *others = taught.controller.ranking.ranked()
    assert (member.name, "inverted" in found.problem) == ("inverted", True)
    assert all(found.uncertainty < 0.05 and not found.problem for _, found in others)


def test_the_choice_of_channels_goes_by_name_and_is_saved(taught, tmp_path):
    assert channels_to_segment_on(taught.workspace.present) == (["1: DAPI", "2: PH3"],) * 2
    taught.do(segment_on, taught.workspace, [0])
    taught.do(segment_on, taught.workspace, [])
    assert "at least one channel" in taught.problem
    reopened = Bench.opening(taught.save(tmp_path / "work.egsis")).workspace.present
    assert reopened.settings.channels == "DAPI"
    assert channels_to_segment_on(reopened)[1] == ["1: DAPI"]


@pytest.mark.parametrize("job", ["find", "outline"])
def test_a_layer_that_is_left_out_does_not_drive_the_result(bench, job):
    image, seeds = with_stray_marker(25), dabs(25, positive=2)
    alone = Bench()
    alone.start(image[..., 0], seeds, {"job": job})
    bench.start(image[..., 0], seeds, {"job": job})
    bench.choose(channels=[bench.viewer.add_image(image[..., 1], name="m", blending="additive")])
    assert not np.array_equal(bench.result.data, alone.result.data)
    bench.do(segment_on, bench.workspace, [0])
    assert channels_to_segment_on(bench.workspace.present) == (["1: image", "2: m"], ["1: image"])
    assert np.array_equal(bench.result.data, alone.result.data)
