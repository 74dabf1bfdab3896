"""Train a network on all that the user has accepted, deleted, painted or marked as done."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from napari_egsis.core.words import counted
from napari_egsis.engine.classifier.model import Model
from napari_egsis.engine.network.trained import TrainedNetwork
from napari_egsis.engine.progress import Progress
from napari_egsis.engine.training.rounds import Plan, rounds
from napari_egsis.project.annotation import Annotation
from napari_egsis.project.document import Changes, Snapshot
from napari_egsis.project.edits.training import TRAINED, following, with_network
from napari_egsis.workflows.examples import labelled_work
from napari_egsis.workflows.exports.contents import as_kept
from napari_egsis.workflows.exports.names import named

STEP = "training"
"""The name under which Undo takes a training back."""


@dataclass(frozen=True)
class Training:
    """One training of a set, on the project as it was when that began."""

    project: Snapshot
    lead: Annotation
    """The annotation whose settings and model the training starts from."""

    @property
    def earlier(self) -> Model | None:
        own = self.lead.searching
        return own.classifier if own.job == TRAINED else None

    def models(
        self, progress: Progress, steps: int | None = None, seed: int = 0
    ) -> Iterator[Model]:
        """Yield a better model after each round."""
        work = [as_kept(one) for one in self.project.in_set(self.lead.set_name)]
        own = self.lead.searching
        objects = own.wants_objects or own.step.can_keep
        if self.earlier and not self.earlier.trained_for_objects:
            objects = own.wants_objects and any(one.objects.accepted for one in work)
        settings = replace(own.settings, method="refined", prior="none")
        labelled, domain = labelled_work(work, settings, objects=objects)
        return rounds(labelled, domain, settings, Plan(self.earlier, steps, seed), progress)

    def changes(self, project: Snapshot, model: Model) -> Changes:
        """Make a model of this training the method of its set, in the project as it is now."""
        work = tuple(map(as_kept, project.in_set(self.lead.set_name)))
        lead = next((one for one in work if one.id == self.lead.id), self.lead)
        return following(
            replace(project, annotations=work), with_network(lead, model, self.earlier)
        )

    @property
    def summary(self) -> str:
        """Say what the training learns from, since a done mark can teach much by mistake."""
        work = self.project.in_set(self.lead.set_name)
        count = sum(
            len((one.objects.labels if one.done else one.objects.accepted).ids) for one in work
        )
        text = f"Training on {counted(count, 'object') if count else 'your strokes'} has begun."
        empty = [one.image.name for one in work if one.done and not one.objects]
        return (
            f"{text} {named(empty)}: done without objects, so all background."
            if count and empty
            else text
        )


def describe(network: TrainedNetwork) -> str:
    """Say how well a network did on the examples that were held out."""
    if not (found := network.validation):
        return "There are too few examples to estimate the accuracy."
    low, high = found.interval
    name, unit = ("F1", "object") if network.finds_objects else ("IoU", "area")
    held_out = counted(found.count, f"held-out {unit}")
    return f"{name} {found.score:.2f} against {held_out} of yours (likely {low:.2f} to {high:.2f})."
