"""Find the cases of a data set, in GrabCut's layout or in images/, seeds/, truth/, instances/."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from filecmp import cmp
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.cases import Case
from napari_egsis.io.folders.files import group_folder, is_image, plain_stem
from napari_egsis.io.folders.grouping import Grouping, Skipped
from napari_egsis.io.folders.inputs import Input, same_name_problem, with_unique_names
from napari_egsis.io.formats.endings import OME_TIFF, ending_of
from napari_egsis.io.trimaps import SCRIBBLES

Files = dict[str, list[Path]]
"""A folder's files, by the name of their case."""
_ROLES = {
    "data": "images",
    "data_gt": "images",
    "boundary_gt_lasso": "lasso",
    "boundary_gt_rect": "rect",
    "boundary_gt": "truth",
    "segmentation": "truth",
}
_SEED_KINDS = ("lasso", "seeds", "scribbles", "rect")
"""A folder of seeds has a name that starts with one of these, in order of preference."""


def role_of(folder: Path) -> str:
    return _ROLES.get(folder.name.lower(), folder.name.lower())


def is_truth_folder(folder: Path) -> bool:
    return role_of(folder).startswith("truth")


def is_instances_folder(folder: Path) -> bool:
    return role_of(folder) == "instances"


def is_seeds_folder(folder: Path) -> bool:
    return role_of(folder).startswith(_SEED_KINDS)


def holds_inputs(folder: Path, cases: Sequence[Case]) -> bool:
    """Whether the data set reads from this folder, or would if the folder existed."""
    paths = (path for case in cases for path in (case.image, case.seeds, *case.truths) if path)
    used, real = {path.parent for path in paths}, folder.resolve()
    roots = {parent.parent.resolve() for parent in used}
    return real in {parent.resolve() for parent in used} or any(
        _has_role(one) and one.parent.resolve() in roots for one in (folder.absolute(), real)
    )


def images_folder(root: Path, *, own: bool = True) -> Path:
    """A data set's folder of images, or else `root`. With `own`, images in `root` come first."""
    with reading(root, "a folder"):
        own = own and any(map(is_image, root.iterdir()))
    return root if own else _folders(root).get("images", root)


def seed_kinds(root: Path) -> list[str]:
    """The names of a data set's folders of seeds, with the default first."""
    return [role for kind in _SEED_KINDS for role in _folders(root) if role.startswith(kind)]


def find_cases(root: Path, seeds: str | None = None, pattern: str | None = None) -> list[Case]:
    """List every case, also those that lack a file. `seeds` names the folder of seeds."""
    return list_dataset(root, seeds, pattern)[0]


def list_dataset(root: Path, seeds: str | None, pattern: str | None) -> tuple[list[Case], Skipped]:
    """The cases, and the files that grouping the folder of images skipped."""
    folders, kinds = _folders(root.absolute()), seed_kinds(root)
    if "images" not in folders or not (kinds or seeds):
        raise InputError(
            f"{root} is not a data set. It needs the folders images and seeds, or GrabCut's data "
            "and lasso; truth or segmentation may lie beside them."
        )
    kind = role_of(Path(seeds)) if seeds else kinds[0]
    if kind not in folders:
        raise InputError(f"{root} has no seeds called {seeds!r}. Choose from: {', '.join(kinds)}.")
    cases, skipped = _cases(folders, kind, pattern, ask=True)
    if not all(case.seeds for case in cases):  # An OME-TIFF's other files are not cases.
        used = {path for case in cases if case.seeds for path in case.input_files()}
        cases = [case for case in cases if case.seeds or case.image not in used]
    if not cases:
        raise InputError(f"{folders['images']} holds no images.")
    return cases, skipped


def list_labelled(
    root: Path, seeds: str | None, instances: str | None, pattern: str | None
) -> tuple[list[Case], Skipped]:
    """Like `list_dataset`, for training: the folder of seeds or that of `instances` is enough."""
    folders = _folders(root.absolute())
    for name in filter(None, (seeds, instances)):
        if role_of(Path(name)) not in folders:
            raise InputError(f"{root} has no folder called {name!r}.")
    if instances:
        folders["instances"] = folders[role_of(Path(instances))]
    kind = role_of(Path(seeds)) if seeds else next(iter(seed_kinds(root)), "")
    if "images" not in folders or not (kind or "instances" in folders):
        raise InputError(
            f"{root} is not a data set. It needs the folder images, and instances, seeds or both."
        )
    return _cases(folders, kind, pattern, ask=True)


def locate_case(path: Path, pattern: str | None = None) -> Case | None:
    """The case that a file belongs to, if the file lies in one of a data set's folders."""
    path = path.absolute()
    if not _has_role(folder := path.parent):
        return None
    folders = _folders(folder.parent) | {role_of(folder): folder}
    kinds = [role_of(folder)] if is_seeds_folder(folder) else seed_kinds(folder.parent) or [""]
    name = case_key(path, is_seeds_folder(folder))
    cases = (case for kind in kinds for case in _cases(folders, kind, pattern, ask=False)[0])
    found = [case for case in cases if name == key_of(case) or path in _files_of(case)]
    case = next((case for case in found if case.seeds), found[0] if found else None)
    if case and role_of(folder) == "images" and case.image is None:
        return replace(case, image=path, problem="")  # Of the files whose names clash, use this.
    return case


def files_by_case(folder: Path | None, seeds: bool = False) -> Files:
    found = defaultdict(list)
    with reading(folder or "", "a folder"):
        for path in sorted(folder.iterdir()) if folder else ():
            if is_image(path):
                found[case_key(path, seeds)].append(path)
    return dict(found)


def by_image(files: Files, images: Sequence[Input]) -> Files:
    """Regroup label files by image: one may be named after any channel. Copies count once."""
    owners = {
        plain_stem(path): image.name
        for image in images
        if image.parts and (image.parts.shape[1:] == (1, 1) or len(image.folders()) > 1)
        for path in image.files()
    }
    found: Files = defaultdict(list)
    for name, paths in files.items():
        own = found[owners.get(name, name)]
        if not (own and all(cmp(own[0], path, shallow=False) for path in paths)):
            own += paths
    return dict(found)


def duplicates_problem(files: Sequence[Path]) -> str:
    """The error message for an image that has several files in one role. Empty for one file."""
    if len({plain_stem(path) for path in files}) < 2:
        return same_name_problem(files)
    names = " and ".join(path.name for path in files)
    return f"{names} are for one image. Keep one, or set the pattern to 'none' to keep files apart."


def case_key(path: Path, seeds: bool = False) -> str:
    """The part of a file's name that all the files of its case share."""
    return plain_stem(path).removesuffix(SCRIBBLES) if seeds else plain_stem(path)


def key_of(case: Case) -> str:
    return case.name.removesuffix(".ome")


def _has_role(folder: Path) -> bool:
    named = role_of(folder) in ("images", "instances")
    return named or is_seeds_folder(folder) or is_truth_folder(folder)


def _files_of(case: Case) -> list[Path | None]:
    parts = case.parts.paths(case.image) if case.parts and case.image else []
    return [*parts, case.seeds, *case.truths, *case.instances]


def _cases(
    folders: dict[str, Path], kind: str, pattern: str | None, *, ask: bool
) -> tuple[list[Case], Skipped]:
    listed = [files_by_case(folders.get(kind), seeds=True), files_by_case(folders.get("instances"))]
    listed += [files_by_case(folder) for folder in folders.values() if is_truth_folder(folder)]
    named = {name for files in listed for name in files}
    folder = folders.get("images")
    found, skipped = _images(folder, named, pattern, ask=ask) if folder else Grouping([], {})
    painted = by_image(listed[0], found)
    found = [part for one in found for part in _split_by_seeds(one, painted.get(one.name, []))]
    seeds, instances, *truths = (by_image(files, found) for files in listed)
    images, cases = {image.name: image for image in with_unique_names(found)}, []
    for name in sorted(images.keys() | seeds.keys()):
        image, groups = images.get(name), [files.get(name, []) for files in (seeds, *truths)]
        problems = [image.problem if image else "", *map(duplicates_problem, groups)]
        seed, *references = (group[0] if len(group) == 1 else None for group in groups)
        path = image.path if image and (image.parts or not image.problem) else None
        parts = image.parts if image else None
        ome = all(one and ending_of(one) in OME_TIFF for one in (path, seed))
        cases.append(
            Case(
                name=name + ".ome" * ome,  # So that its result, NAME.tif, is an OME-TIFF too.
                image=path,
                seeds=seed,
                truths=tuple(one for one in references if one),
                encoding="trimap" if kind in ("lasso", "rect") else "auto",
                box=kind.startswith("rect"),
                problem=next(filter(None, problems), ""),
                instances=tuple(instances.get(name, ())),
                parts=parts,
            )
        )
    return cases, skipped


def _split_by_seeds(image: Input, seeds: list[Path]) -> list[Input]:
    """Split a grouped image into one image per file, if each file has its own seeds."""
    files = image.files()
    return [Input(plain_stem(p), p) for p in files] if len(seeds) == len(files) > 1 else [image]


def _images(folder: Path, labelled: set[str], pattern: str | None, *, ask: bool) -> Grouping:
    """Group the images. A series whose frames or planes are `labelled` one by one is split.

    Ambiguous names raise no error if every file has labels of its own.
    """
    ask = ask and not files_by_case(folder).keys() <= labelled
    whole, skipped = group_folder(folder, pattern, ask=ask)
    taken = {plain_stem(path) for one in whole for path in one.files()}
    left = labelled - taken  # A file that has labels is never skipped as a preview.
    images = [Input(plain_stem(p), p) for p in skipped if plain_stem(p) in left and is_image(p)]
    planes: dict[Path, Input] = {}
    if any(one.parts and one.parts.shape[1:] != (1, 1) for one in whole):
        planes = {one.path: one for one in group_folder(folder, pattern, along="C", ask=False)[0]}
    for one in whole:
        own = [planes[path] for path in one.files() if path in planes]
        names = {plain_stem(path) for path in one.files() if path.parent == folder}
        names |= {plane.name for plane in own}
        images += own if own and one.name not in labelled and names & labelled else [one]
    return Grouping(images, skipped)


def _folders(root: Path) -> dict[str, Path]:
    """A data set's folders by role. Of two with the same role, the one with images counts."""
    found: dict[str, Path] = {}
    with reading(root, "a data set"):
        for path in sorted(one for one in root.iterdir() if one.is_dir() and not ending_of(one)):
            other = found.setdefault(role_of(path), path)
            if other != path and _has_role(path) and files_by_case(path):
                if files_by_case(other):
                    raise InputError(
                        f"Both {other.name} and {path.name} would be its {role_of(path)}. Rename "
                        "or move one of these folders."
                    )
                found[role_of(path)] = path
    return dict(sorted(found.items()))
