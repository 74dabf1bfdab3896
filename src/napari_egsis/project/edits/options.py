"""Change the options of an object set. Each function makes one change that can be undone."""

from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from napari_egsis.core.objects import Status
from napari_egsis.engine.seeds import BACKGROUND
from napari_egsis.errors import InputError
from napari_egsis.measuring.conditions import CHILD_SIZE, Filters, Range
from napari_egsis.project.document import Definitions, Document
from napari_egsis.project.options import Ratio, Threshold

MAX_DISTANCE = 1000


def set_options(project: Document, name: str, **changes: Any) -> None:
    options = replace(project.definitions.of(name), **changes)
    if options.parent != project.definitions.of(name).parent:
        options = replace(options, inside=changes.get("inside"))
        check_reparenting(project, name)
    check_options(new := project.definitions.with_options(name, options))
    project.change(f"a change of the set '{name}'", {}, new)


def set_threshold(
    project: Document, name: str, class_id: int, column: str, limits: Range, **changes: Any
) -> None:
    """Replace a class's threshold on a column. A range without limits removes it."""
    if class_id == BACKGROUND:
        raise InputError("An object cannot have the class of the background. Use a filter instead.")
    old = project.definitions.of(name).thresholds
    kept = tuple(one for one in old if (one.class_id, one.column) != (class_id, column))
    new = (Threshold(class_id, column, limits),) * bool(limits)
    set_options(project, name, thresholds=kept + new, **changes)


def set_ratio(project: Document, name: str, ratio: Ratio) -> None:
    """Add a column, or replace the ratio of its name."""
    if not ratio.name.strip():
        raise InputError("Give the ratio a name.")
    if CHILD_SIZE.fullmatch(ratio.name):
        raise InputError(f"'{ratio.name}' would look like a size. Try a name such as 'area_ratio'.")
    ratios = {one.name: one for one in (*project.definitions.of(name).ratios, ratio)}
    set_options(project, name, ratios=tuple(ratios.values()))


def remove_ratio(project: Document, name: str, column: str) -> None:
    if column in (options := project.definitions.of(name)).columns:
        raise InputError(f"A threshold, a filter or a ratio uses '{column}'. Remove that first.")
    set_options(project, name, ratios=tuple(x for x in options.ratios if x.name != column))


def set_filters(project: Document, name: str, filters: Filters) -> None:
    set_options(project, name, filters=tuple(one for one in filters.items() if one[1]))


def check_reparenting(project: Document, name: str) -> None:
    """Corrected objects keep the ids of their old parents, which another set gives to others."""
    check_unused(project.definitions, name)
    rows = (row for one in project.snapshot().in_set(name) for row in one.objects.rows.values())
    if any(row.parent and row.status != Status.PREDICTED for row in rows):
        raise InputError(
            f"You have corrected objects of '{name}', which stay with their parents. Make a new "
            "set for other parents."
        )


def check_unused(definitions: Definitions, name: str) -> None:
    """Refuse to take a set from a parent whose options use its columns."""
    parent = definitions.of(name).parent
    if used := [one for one in definitions.of(parent).columns if one.startswith(f"{name}_")]:
        raise InputError(
            f"The set '{parent}' has a ratio, a threshold or a filter on '{used[0]}'. Remove that "
            "in its table first."
        )


def check_options(definitions: Definitions) -> None:
    for options in definitions.options.values():
        if not 0 <= options.distance <= MAX_DISTANCE:
            raise InputError(
                f"The distance must be from 0 to {MAX_DISTANCE} pixels, not {options.distance}."
            )
        if not -1 <= options.sensitivity <= 1:
            raise InputError(f"The sensitivity must be from -1 to 1, not {options.sensitivity}.")
        if options.inside and definitions.of(options.parent).classifies:
            raise InputError(
                f"Objects cannot be sought in one class of '{options.parent}' while phenotypes or "
                "thresholds give its classes. Look in all of it, and filter by 'parent_class'."
            )
        if options.inside is not None and not options.parent:
            raise InputError("To seek objects inside others, say which set they belong to.")
    sources = {name: options.sources for name, options in definitions.options.items()}
    if unknown := set(sources).union(*sources.values()) - set(definitions.sets):
        raise InputError(f"The project has no set '{min(unknown)}'.")
    try:
        TopologicalSorter(sources).prepare()
    except CycleError as error:
        names = error.args[1]
        through = f" through '{names[1]}'" * (len(names) > 2)
        raise InputError(f"The set '{names[0]}' would belong to itself{through}.") from None


def with_set_renamed(definitions: Definitions, old: str, name: str) -> Definitions:
    """Rename a set wherever it is named, also in the columns that it gives to its parent."""

    def own(one: str) -> str:
        return name if one == old else one

    def column(title: str) -> str:
        return name + title[len(old) :] if title.startswith(f"{old}_") else title

    options = {
        own(key): replace(one, parent=own(one.parent), without=own(one.without))
        for key, one in definitions.options.items()
    }
    if parent := options.get(key := definitions.of(old).parent):
        options[key] = replace(
            parent,
            thresholds=tuple(replace(x, column=column(x.column)) for x in parent.thresholds),
            ratios=tuple(
                Ratio(x.name, column(x.numerator), column(x.denominator)) for x in parent.ratios
            ),
            filters=tuple((column(title), one) for title, one in parent.filters),
        )
    return replace(definitions, sets=tuple(map(own, definitions.sets)), options=options)


def without_set(definitions: Definitions, name: str) -> Definitions:
    """Remove a set, also from the options of the others."""
    check_unused(definitions, name)
    options = {key: one for key, one in definitions.options.items() if key != name}
    for key, one in options.items():
        if one.parent == name:
            options[key] = one = replace(one, parent="", inside=None)
        if one.without == name:
            options[key] = replace(one, without="")
    return replace(
        definitions, sets=tuple(x for x in definitions.sets if x != name), options=options
    )


def without_thresholds(definitions: Definitions, class_id: int) -> Definitions:
    """Drop the thresholds of a class. One that objects are sought in cannot go."""
    for name, one in definitions.options.items():
        if one.inside == class_id:
            raise InputError(f"The set '{name}' is sought inside this class. Change that first.")
        kept = tuple(x for x in one.thresholds if x.class_id != class_id)
        definitions = definitions.with_options(name, replace(one, thresholds=kept))
    return definitions
