"""The samples that show channels and time, as the Segment dock opens them."""

import re

import numpy as np
from napari.layers import Layer
from scipy.ndimage import center_of_mass

import napari_egsis as egsis
from napari_egsis.plugin.contributions import samples, scenes
from napari_egsis.project.marks import count_objects
from tests.plugin.family import use


def opened(bench, sample):
    """The sample's annotation, and its true objects."""
    layers = [Layer.create(*data) for data in sample()]
    bench.do(bench.viewer.layers.extend, layers)
    return bench.workspace.present, layers[1].data


def test_the_time_lapse_gives_its_true_lineage_after_the_tutorials_correction(bench):
    annotation, truth = opened(bench, samples.time_lapse)
    time = annotation.image.geometry(None)["T"]
    assert (time.step, time.unit) == (1, "hour")
    assert count_objects(annotation) == (220, 22)
    labels = annotation.objects.labels.read()
    assert egsis.score_objects(labels, truth).by_iou[0.8].f1 == 1
    ids = {n: int(np.median(labels[truth == n])) for n in range(1, 23)}
    mothers = {ids[n]: ids[mother] for n, mother in scenes.time_lapse_scene()[2].items()}
    assert mothers.items() - annotation.objects.predecessors.items() == {(21, 9), (22, 9)}
    bench.do(bench.controller.proofreading.next_link)
    assert re.match(r"Track 2[12], frame 21 .*begins in mid-field", bench.status)
    places = ((17, 9), (21, 21), (21, 22))
    use(bench, "divide", *((t, *map(int, center_of_mass(labels[t] == n))) for t, n in places))
    bench.do(bench.controller.proofreading.link)
    assert bench.workspace.present.objects.predecessors == mothers


def test_the_marker_tells_positive_from_negative_nuclei(bench):
    annotation, truth = opened(bench, samples.two_channels)
    assert annotation.channel_names == ("DAPI", "marker")
    assert annotation.image.geometry(0).pixel_size() == "0.5 × 0.5 µm"
    objects, names = annotation.objects.labels.read(), bench.class_names()
    assert egsis.score_objects(objects, truth).f1 == 1
    *_, centres, positive = scenes.marker_scene()
    expected = np.where(positive, "positive", "negative").tolist()
    assert [names[number] for number in objects[*centres.T]] == expected
