"""Seeded segmentation of images and volumes with EGSIS. These names are the whole public API."""

from napari_egsis.api import (
    Segmenter,
    fit,
    link_objects,
    segment,
    segment_box,
    segment_objects,
    track,
    train,
)
from napari_egsis.engine.classifier.classifier import Classifier
from napari_egsis.engine.growing.arrays import grow_objects
from napari_egsis.engine.phenotypes.arrays import ObjectClassifier, fit_object_classifier
from napari_egsis.engine.spots.arrays import find_spots
from napari_egsis.errors import InputError
from napari_egsis.evaluation.side_by_side import compare_methods
from napari_egsis.io.classifier_file import read_classifier, write_classifier
from napari_egsis.io.folders.images import Image, read_images
from napari_egsis.io.settings_file import read_settings, write_settings
from napari_egsis.measuring.arrays import measure
from napari_egsis.measuring.relations import relate_objects
from napari_egsis.scoring.agreement import Agreement, agreement
from napari_egsis.scoring.baseline import nearest_seed
from napari_egsis.scoring.clicks import count_clicks
from napari_egsis.scoring.metrics import Score, score
from napari_egsis.scoring.objects import ObjectScore, score_objects
from napari_egsis.scripting.project import open_project
from napari_egsis.settings import Settings
from napari_egsis.workflows.lineage import Lineage, read_lineage
from napari_egsis.workflows.linking import link_lineage

__all__ = [
    "Agreement",
    "Classifier",
    "Image",
    "InputError",
    "Lineage",
    "ObjectClassifier",
    "ObjectScore",
    "Score",
    "Segmenter",
    "Settings",
    "agreement",
    "compare_methods",
    "count_clicks",
    "find_spots",
    "fit",
    "fit_object_classifier",
    "grow_objects",
    "link_lineage",
    "link_objects",
    "measure",
    "nearest_seed",
    "open_project",
    "read_classifier",
    "read_images",
    "read_lineage",
    "read_settings",
    "relate_objects",
    "score",
    "score_objects",
    "segment",
    "segment_box",
    "segment_objects",
    "track",
    "train",
    "write_classifier",
    "write_settings",
]
