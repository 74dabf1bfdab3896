"""The steps that label an image with a classifier, and split what it finds into objects."""

from collections.abc import Sequence

import numpy as np

from napari_egsis.core.arrays import Array
from napari_egsis.core.grid import Grid
from napari_egsis.core.objects import Detections
from napari_egsis.core.window import Window
from napari_egsis.engine.classifier.prediction import Painted, Prediction
from napari_egsis.engine.instances.finding import Fit
from napari_egsis.engine.instances.inputs import surroundings
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.seeds import BACKGROUND, OBJECT
from napari_egsis.errors import InputError
from napari_egsis.io.checksums import checksum_of
from napari_egsis.io.classifier_file import content_of
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.classes import usual_class
from napari_egsis.project.document import Snapshot
from napari_egsis.project.edits.training import TRAINED
from napari_egsis.project.lazy_image import LazyImage
from napari_egsis.project.marks import changed_settings, refuse_trimap_levels, usual_axes
from napari_egsis.workflows.draft import Draft
from napari_egsis.workflows.fitting import Trainer, TrainingImage
from napari_egsis.workflows.overlays import draw_shares
from napari_egsis.workflows.request import Mode, Request, ShowPartial
from napari_egsis.workflows.step import Step
from napari_egsis.workflows.steps.outlining import OutlineStep

_POOLED = (
    "Each dab has an id of its own, so all objects are of one class. To tell classes apart, name "
    "them, or dab each class twice."
)


class ClassifierStep(Step):
    """The engine reads a window with the halo that its filters need, so `halo` stays 0."""

    learns = True

    def __init__(self) -> None:
        self._trainer, self._warning = Trainer(), ""

    @classmethod
    def training_set(cls, annotation: Annotation, project: Snapshot) -> list[Annotation]:
        return [one for one in project.sharing(annotation.set_name) if one.seeds]

    @classmethod
    def painted_ids(cls, annotation: Annotation, project: Snapshot) -> frozenset[int]:
        return frozenset().union(*(one.seeds.ids for one in cls.training_set(annotation, project)))

    @classmethod
    def pools_dabs(cls, annotation: Annotation, project: Snapshot) -> bool:
        return False

    @classmethod
    def checksums(
        cls, annotation: Annotation, parts: Sequence[Grid], project: Snapshot
    ) -> dict[Grid, str]:
        """Proofreading needs no new run, so it does not count."""
        if len(cls.painted_ids(annotation, project)) < 2:
            return {}
        images = [
            (
                one.seeds.checksum,
                usual_axes(one),
                LazyImage.of(one).geometry.spacing,
                len(one.images),
            )
            for one in cls.training_set(annotation, project)
        ]
        choices = annotation.wants_objects, cls.pools_dabs(annotation, project)
        checksum = checksum_of(cls.key, images, changed_settings(annotation.settings), choices)
        return dict.fromkeys(parts, checksum)

    def draft(self, request: Request, offer: ShowPartial | None) -> Draft:
        draft = super().draft(request, offer)
        refuse_trimap_levels(draft.answer.ids)
        return draft

    def fit(self, request: Request, progress: Progress) -> Fit:
        annotation, project = request.annotation, request.project
        if len(self.painted_ids(annotation, project)) < 2:
            raise InputError("There is no classifier yet. Paint the objects and the background.")
        axes = None if self.shared else request.present.space
        images = [TrainingImage.of(one, axes) for one in self.training_set(annotation, project)]
        pooling = self.pools_dabs(annotation, project)
        return self._trainer.fit(images, request.settings, progress, dabs=pooling)

    def predict(
        self, model: Fit, request: Request, part: Grid, progress: Progress
    ) -> Detections | Array:
        prediction, window, painted = self._inputs(model, request, part)
        self._warning = self._warning or prediction.warning
        if request.annotation.wants_objects and BACKGROUND in model.model.ids:
            return model.detect(prediction, window, painted, progress)
        classes = np.empty(window.shape, np.uint8)
        for one, tile in prediction.tiles(window, painted, progress):
            classes[one.within(window)] = tile.classes
        return model.model.id_array[classes]

    def mends(self, model: Fit) -> bool:
        return model.model.allows_mending

    def run(self, request: Request, draft: Draft, progress: Progress) -> None:
        """The window also gets the model, its warning and the overlays when nothing is due."""
        answer, self._warning = draft.answer, ""
        watching = request.mode in (Mode.LIVE, Mode.AFRESH) and (self.shared or request.overlays)
        if watching and request.present in draft.stamps:
            answer.model = fit = self.fit(request, progress)
            prediction, window, painted = self._inputs(fit, request, request.present)
            draft.warning = draft.warning or prediction.warning * self.shared
            if request.overlays & {"probabilities", "uncertainty"}:
                shares = np.empty((len(fit.model.ids), *window.shape), np.float32)
                for one, tile in prediction.tiles(window, painted, progress):
                    shares[:, *one.within(window)] = tile.probabilities()
                answer.overlays = draw_shares(
                    request.overlays, fit.model.ids, shares, request.present
                )
        super().run(request, draft, progress)
        draft.warning = draft.warning or self._warning * self.shared
        answer.advice = _POOLED * bool(answer.model and answer.model.dab_ids is not None)

    def _inputs(self, fit: Fit, request: Request, part: Grid) -> tuple[Prediction, Window, Painted]:
        """The classifier on a part's plane or volume, the part's window, and the marks near it."""
        own = TrainingImage.of(request.annotation, part.space)
        whole, window = own.around(part), own.window_of(part)
        prediction = self._trainer.image(own, whole, fit.model.domain).prediction(fit.model)
        near = prediction.surroundings(window, corrected=True)
        if request.annotation.wants_objects:
            near = surroundings(prediction, window)
        marks = np.zeros(near.shape, np.uint8)
        for plane, there, seeds in self._trainer.painted(own):
            if plane == whole and (common := there.common(near)):
                marks[common.within(near)] = fit.marks(seeds[common.within(there)])
        return prediction, window, (near, marks)


class FindStep(ClassifierStep):
    """The classifier with one training image."""

    key, title = "find", "Find all objects like these"
    tooltip = "Mark a few cells or other objects, and find all similar ones in this image."
    advice = (
        "Paint a small dab on about five objects. Include dim, small and large ones.",
        "Now choose 'background' (Q), and paint between the objects.",
        "If cells stay together, paint background between them. Correct single objects under "
        "Review. The table is under Results.",
    )
    can_keep = True

    @classmethod
    def training_set(cls, annotation: Annotation, project: Snapshot) -> list[Annotation]:
        return [annotation]

    @classmethod
    def pools_dabs(cls, annotation: Annotation, project: Snapshot) -> bool:
        """Ids that the user has named are classes, even with one dab each."""
        names, ids = project.class_names(annotation.seeds.ids), annotation.seeds.ids
        return all(names[n] == usual_class(n).name for n in ids if n > OBJECT and len(ids) > 3)

    @classmethod
    def checksums(
        cls, annotation: Annotation, parts: Sequence[Grid], project: Snapshot
    ) -> dict[Grid, str]:
        """Outside a series, only the planes or volumes that have marks get objects."""
        if not annotation.uses_classifier:
            return OutlineStep.checksums(annotation, parts, project)
        if BACKGROUND not in annotation.seeds.ids:
            return {}
        if len(parts) > 1 and not annotation.stack.startswith("each"):
            seeds = annotation.seeds.read()
            parts = [part for part in parts if seeds[annotation.grid.index(part)].any()]
        return super().checksums(annotation, parts, project)


class ClassifyStep(ClassifierStep):
    key, title = "classify", "Teach once, apply to all"
    tooltip = "Train one classifier with strokes on any image, and use it on a folder or a slide."
    advice = (
        "Paint along the middle of a few objects. Include dim ones.",
        "Now choose 'background' (Q), and paint beside the objects and on any debris.",
        "Paint over any mistake, here or on other images. Then press 'Apply to all' under Results.",
    )
    finds_objects, shared = None, True


class SavedClassifierStep(ClassifierStep):
    key, title = "saved classifier", "Use the opened classifier"
    tooltip = "Use a saved classifier. A stroke corrects the result nearby, and does not train it."
    advice = (
        "Open a classifier's file to use it.",
        "Open a classifier's file to use it.",
        "Paint over any mistake to correct that place. Then apply the classifier to all.",
    )
    finds_objects, shared, learns = None, True, False

    @classmethod
    def painted_ids(cls, annotation: Annotation, project: Snapshot) -> frozenset[int]:
        return frozenset(annotation.classifier.ids if annotation.classifier else ())

    @classmethod
    def checksums(
        cls, annotation: Annotation, parts: Sequence[Grid], project: Snapshot
    ) -> dict[Grid, str]:
        if not (model := annotation.classifier):
            return {}
        own = content_of(model), annotation.seeds.checksum, annotation.wants_objects
        return dict.fromkeys(parts, checksum_of(*own, changed_settings(annotation.settings)))

    def fit(self, request: Request, progress: Progress) -> Fit:
        if not (model := request.annotation.classifier):
            raise InputError("Open a classifier's file first.")
        if model.dinov2 and request.settings.features != "dinov2":
            raise InputError(
                "This classifier needs DINOv2. Set 'features' to that, and download it."
            )
        return Fit(model.with_split_settings(request.settings))


class TrainedStep(SavedClassifierStep):
    key, title = TRAINED, "Use the trained network"
    tooltip = "Use the network that 'Train' made. A stroke corrects nearby, until you train again."
    advice = (
        "Press 'Train' to make a network.",
        "Press 'Train' to make a network.",
        "Correct what is wrong, here or on other images, and train again. N goes to the place "
        "where a correction helps most.",
    )
