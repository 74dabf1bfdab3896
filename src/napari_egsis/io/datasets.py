"""Find the cases of a data set, in GrabCut's layout or in images/, seeds/, truth/, instances/."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from napari_egsis.errors import InputError
from napari_egsis.io.access import reading
from napari_egsis.io.cases import Case
from napari_egsis.io.formats.endings import ENDINGS, OME_TIFF, ZARR, ending_of, stem_of
from napari_egsis.io.trimaps import SCRIBBLES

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
    """Whether the data set reads from this folder, or would once it exists."""
    paths = (path for case in cases for path in (case.image, case.seeds, *case.truths) if path)
    used, real = {path.parent for path in paths}, folder.resolve()
    roots = {parent.parent.resolve() for parent in used}
    return real in {parent.resolve() for parent in used} or any(
        _has_role(one) and one.parent.resolve() in roots for one in (folder.absolute(), real)
    )


def images_folder(root: Path) -> Path:
    """That of a data set, or else the folder itself."""
    return root if files_by_case(root) else _folders(root).get("images", root)


def seed_kinds(root: Path) -> list[str]:
    """The sets of seeds that a data set offers, the default first."""
    return [role for kind in _SEED_KINDS for role in _folders(root) if role.startswith(kind)]


def find_cases(root: Path, seeds: str | None = None) -> list[Case]:
    """Every case, also those that lack a file. `seeds` names the folder of seeds."""
    folders, kinds = _folders(root.absolute()), seed_kinds(root)
    if "images" not in folders or not (kinds or seeds):
        raise InputError(
            f"{root} is not a data set. It needs the folders images and seeds, or GrabCut's data "
            "and lasso; truth or segmentation may lie beside them."
        )
    kind = role_of(Path(seeds)) if seeds else kinds[0]
    if kind not in folders:
        raise InputError(f"{root} has no seeds called {seeds!r}. Choose from: {', '.join(kinds)}.")
    cases = _cases(folders, kind)
    if not all(case.seeds for case in cases):  # The further files of an OME-TIFF are no cases.
        used = {path for case in cases if case.seeds for path in case.input_files()}
        cases = [case for case in cases if case.seeds or case.image not in used]
    if not cases:
        raise InputError(f"{folders['images']} holds no images ({', '.join(ENDINGS)}).")
    return cases


def locate_case(path: Path) -> Case | None:
    """The case that any of its files belongs to, if the file lies in a data set's folder."""
    folder = path.absolute().parent
    if not _has_role(folder):
        return None
    folders = _folders(folder.parent) | {role_of(folder): folder}
    kinds = [role_of(folder)] if is_seeds_folder(folder) else seed_kinds(folder.parent) or [""]
    name = case_key(path, is_seeds_folder(folder))
    found = [case for kind in kinds for case in _cases(folders, kind) if key_of(case) == name]
    case = next((case for case in found if case.seeds), found[0] if found else None)
    if case and role_of(folder) == "images" and case.image is None:  # The user chose between two.
        return replace(case, image=path, problem="")
    return case


def files_by_case(folder: Path | None, seeds: bool = False) -> dict[str, list[Path]]:
    found = defaultdict(list)
    with reading(folder or "", "a folder"):
        for path in sorted(folder.iterdir()) if folder else ():
            ending = ending_of(path)
            if ending and not path.name.startswith(".") and path.is_dir() == (ending in ZARR):
                found[case_key(path, seeds)].append(path)
    return dict(found)


def case_key(path: Path, seeds: bool = False) -> str:
    """What the files of a case share. macOS stores accents decomposed, and others do not."""
    stem = unicodedata.normalize("NFC", stem_of(path).encode(errors="replace").decode())
    return stem.removesuffix(SCRIBBLES) if seeds else stem


def key_of(case: Case) -> str:
    return case_key(case.image) if case.image else case.name


def _has_role(folder: Path) -> bool:
    named = role_of(folder) in ("images", "instances")
    return named or is_seeds_folder(folder) or is_truth_folder(folder)


def _cases(folders: dict[str, Path], kind: str) -> list[Case]:
    images, seeds = (
        files_by_case(folders.get("images")),
        files_by_case(folders.get(kind), seeds=True),
    )
    truths = [files_by_case(folder) for folder in folders.values() if is_truth_folder(folder)]
    instances, cases = files_by_case(folders.get("instances")), []
    for name in sorted(images.keys() | seeds.keys()):
        groups = [files.get(name, []) for files in (images, seeds, *truths)]
        twins = [" and ".join(path.name for path in group) for group in groups if len(group) > 1]
        image, seed, *references = (group[0] if len(group) == 1 else None for group in groups)
        ome = all(path and ending_of(path) in OME_TIFF for path in (image, seed))
        cases.append(
            Case(
                name=name + ".ome" * ome,  # So that its result, NAME.tif, is an OME-TIFF too.
                image=image,
                seeds=seed,
                truths=tuple(path for path in references if path),
                encoding="trimap" if kind in ("lasso", "rect") else "auto",
                box=kind.startswith("rect"),
                problem=f"{twins[0]} have the same name. Rename or remove one." if twins else "",
                instances=tuple(instances.get(name, ())),
            )
        )
    return cases


def _folders(root: Path) -> dict[str, Path]:
    """By role. A folder without images does not compete for one."""
    found: dict[str, Path] = {}
    with reading(root, "a data set"):
        for path in sorted(
            path for path in root.iterdir() if path.is_dir() and not ending_of(path)
        ):
            other = found.setdefault(role_of(path), path)
            if other != path and _has_role(path) and files_by_case(path):
                if files_by_case(other):
                    raise InputError(
                        f"Both {other.name} and {path.name} would be its {role_of(path)}. Rename "
                        "or move one of these folders."
                    )
                found[role_of(path)] = path
    return dict(sorted(found.items()))
