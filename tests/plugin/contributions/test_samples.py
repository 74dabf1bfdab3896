"""The samples that show channels and time, as the Segment dock opens them."""

import numpy as np
from napari.layers import Layer

import napari_egsis as egsis
from napari_egsis.plugin.contributions import samples, scenes
from napari_egsis.project.marks import count_objects


def opened(bench, sample):
    """The sample's annotation, and its true objects."""
    layers = [Layer.create(*data) for data in sample()]
    bench.do(bench.viewer.layers.extend, layers)
    return bench.workspace.present, layers[1].data


def test_the_time_lapse_gives_a_track_for_each_cell(bench):
    annotation, truth = opened(bench, samples.time_lapse)
    time = annotation.image.geometry(None)["T"]
    assert (time.step, time.unit) == (5, "minute")
    assert count_objects(annotation) == (120, 12)
    assert egsis.score_objects(annotation.objects.labels.read(), truth).by_iou[0.8].f1 == 1


def test_the_marker_tells_positive_from_negative_nuclei(bench):
    annotation, truth = opened(bench, samples.two_channels)
    assert annotation.channel_names == ("DAPI", "marker")
    assert annotation.image.geometry(0).pixel_size() == "0.5 × 0.5 µm"
    objects, names = annotation.objects.labels.read(), bench.class_names()
    assert egsis.score_objects(objects, truth).f1 == 1
    *_, centres, positive = scenes.marker_scene()
    expected = np.where(positive, "positive", "negative").tolist()
    assert [names[number] for number in objects[*centres.T]] == expected
