"""What holds for one object set on all images, apart from its job: its relatives and its table."""

from dataclasses import dataclass

from napari_egsis.measuring.conditions import Filter, Range

ANY_CLASS = 0


@dataclass(frozen=True)
class Threshold:
    """An object has a class if it meets all the thresholds of that class."""

    class_id: int
    column: str
    limits: Range


@dataclass(frozen=True)
class Ratio:
    name: str
    numerator: str
    denominator: str


@dataclass(frozen=True)
class SetOptions:
    """Columns are named by their titles, such as "area (µm²)", so the table's unit changes none."""

    parent: str = ""
    """The set that these objects belong to, or are made from."""
    inside: int | None = None
    """The parent's class in which objects are sought, or `ANY_CLASS`. None means anywhere."""
    without: str = ""
    """The set whose pixels are cut out of objects that are made from the parent's."""
    distance: float = 0.0
    """How many pixels objects grow by. With 0, they follow the image."""
    sensitivity: float = 0.0
    """From -1 for only the clearest spots to 1 for the faintest too."""
    phenotypes: bool = False
    """Whether the objects whose class the user has set teach the classes of all others."""
    dinov2: bool = False
    """Whether phenotypes are also told apart by DINOv2."""
    thresholds: tuple[Threshold, ...] = ()
    ratios: tuple[Ratio, ...] = ()
    filters: tuple[tuple[str, Filter], ...] = ()

    @property
    def sources(self) -> list[str]:
        """The other sets that the options name."""
        return [name for name in dict.fromkeys((self.parent, self.without)) if name]

    @property
    def columns(self) -> list[str]:
        """The titles that the thresholds, filters and ratios use."""
        used = [one.column for one in self.thresholds] + [title for title, _ in self.filters]
        return used + [title for one in self.ratios for title in (one.numerator, one.denominator)]

    @property
    def classifies(self) -> bool:
        return self.phenotypes or bool(self.thresholds)
