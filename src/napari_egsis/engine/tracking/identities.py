"""Give object ids to the pixels of a followed time-lapse, for both the API and the dock."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.measure import label

from napari_egsis.core.arrays import Array
from napari_egsis.core.objects import Detections
from napari_egsis.engine.lineage.linking import link_frames
from napari_egsis.engine.tracking.marks import SPECK, regions_in, split_at_strokes
from napari_egsis.engine.tracking.motion import REACH
from napari_egsis.engine.tracking.numbering import MOTHER
from napari_egsis.engine.tracking.shapes import ObjectMask, shapes_of

_GAP = 10
"""An object that was lost for at most this many frames continues in one that starts near it."""
_PACE = 3
"""An object's last velocity is measured over this many steps."""
_FOLLOWED, _REGION, _LOOSE = range(3)


class _Key(NamedTuple):
    kind: int
    origin: int
    number: int = 0


Trajectory = dict[int, ObjectMask]
"""An object's shape in each frame where it is seen."""


def identify(
    labels: Array, tracks: Array, seeds: Mapping[int, Array], *, local: bool
) -> Detections:
    """Give ids from 1 to the nonzero `labels` of all frames, with each id's class and mother.

    `tracks` comes from `numbered`. Of the pixels that it leaves, a class's regions are one object,
    rims and specks join the object beside them, and the rest is linked. `local` is the reach. A
    class that was not followed, and never has two pieces at once, is one object.
    """
    several, mothers = set[int](), dict[int, int]()
    trajectories: dict[_Key, Trajectory] = {}

    def loose_objects() -> Iterator[tuple[int, Detections]]:
        """Yield each frame's objects that need linking, and record the others."""
        for time, (classes, codes) in enumerate(zip(labels, tracks, strict=True)):
            numbers = codes
            if codes.max() >= MOTHER:
                numbers, born = codes % MOTHER, np.unique(codes[codes >= MOTHER]).tolist()
                mothers.update({code % MOTHER: code // MOTHER for code in born})
            dabs = (seeds.get(time, 0) == classes) & (classes > 0)
            found = _objects_in(classes, numbers, dabs, local=local)
            loose, kinds = np.zeros(classes.shape, np.uint32), [0]
            order = sorted((s.window.starts, k) for k, s in found.items() if k.origin == _LOOSE)
            for _, key in order:
                found.pop(key).paint(loose, len(kinds))
                kinds.append(key.kind)
            counts = Counter(kinds)
            several.update(kind for kind, count in counts.items() if count > 1)
            several.update(k.kind for k in found if k.origin == _FOLLOWED or k.kind in counts)
            for key, shape in found.items():
                trajectories.setdefault(key, {})[time] = shape
            yield 0, Detections(loose, np.array(kinds), dabs)

    for time, linked in enumerate(link_frames(loose_objects(), None)):
        for n, shape in _shapes(linked.labels).items():
            trajectories.setdefault(_Key(int(linked.classes[n]), _LOOSE, n), {})[time] = shape
    followed = {key.number: key for key in trajectories if key.origin == _FOLLOWED}
    kin = {followed[n]: followed[m] for n, m in mothers.items() if n in followed and m in followed}
    if linked.predecessors is not None:
        loose = {key.number: key for key in trajectories if key.origin == _LOOSE}
        kin |= {key: loose[m] for n, key in loose.items() if (m := int(linked.predecessors[n]))}
    moving = {
        k: own for k, own in trajectories.items() if k.origin != _REGION and k.kind in several
    }
    firsts, objects = _merged(moving, kin, labels.shape[1:]), np.zeros(labels.shape, np.uint32)
    ids: dict[_Key, int] = {}
    for key in sorted(trajectories):
        number = ids.setdefault(firsts.get(key, _Key(key.kind, _REGION)), len(ids) + 1)
        for time, shape in trajectories[key].items():
            shape.paint(objects[time], number)
    predecessors = np.zeros(len(ids) + 1, np.int64)
    for daughter, mother in kin.items():
        if daughter in firsts and mother in firsts:
            predecessors[ids[firsts[daughter]]] = ids[firsts[mother]]
    return Detections(objects, np.array([0, *(key.kind for key in ids)]), predecessors=predecessors)


def _shapes(labels: Array) -> dict[int, ObjectMask]:
    return shapes_of(labels, np.ones(labels.ndim))


def _objects_in(
    classes: Array, numbers: Array, dabs: Array, *, local: bool
) -> dict[_Key, ObjectMask]:
    """The objects of one frame, which together cover all its nonzero `classes`."""
    owners = numbers.astype(np.uint32) * (classes > 0)
    shapes, rest = _shapes(owners), classes * (owners == 0)
    keys = {n: _Key(int(shape.under(classes)[0]), _FOLLOWED, n) for n, shape in shapes.items()}
    if not rest.any():
        return {keys[n]: shape for n, shape in shapes.items()}
    pieces, count = label(rest), max(keys, default=0)
    regions, region_of = regions_in(pieces), dict[int, int]()
    trees: dict[int, tuple[list[int], KDTree]] = {}
    largest = Counter[int]()
    for n, shape in shapes.items():
        largest[keys[n].kind] = max(largest[keys[n].kind], shape.size)

    def host_of(speck: ObjectMask, kind: int) -> int:
        """The nearest object of a class beside which a piece is a speck, or 0."""
        if speck.size >= SPECK * largest[kind]:
            return 0
        if kind not in trees:  # Pieces come by size, so all that can hold a speck are known.
            own = [n for n in shapes if keys[n].kind == kind]
            trees[kind] = own, KDTree([shapes[n].centre for n in own])
        own, tree = trees[kind]
        nearest = (own[tree.query(speck.centre, [k + 1])[1][0]] for k in range(len(own)))
        return next(n for n in nearest if speck.size < SPECK * shapes[n].size)

    for number, piece in sorted(_shapes(pieces).items(), key=lambda item: -item[1].size):
        kind, window = int(piece.under(rest)[0]), piece.around(1, classes.shape)
        mask, near = piece.within(window), owners[window.slices]
        own = dabs[piece.window.slices] & piece.mask
        touched = np.unique(near[ndimage.binary_dilation(mask, np.ones((3,) * mask.ndim))])
        hosts = [n for n in touched.tolist() if n and keys[n].kind == kind]
        hosts = [n for n in hosts if local or 2 * piece.thickness < shapes[n].thickness]
        if number in regions:
            n = region_of.setdefault(kind, count := count + 1)
            keys[n], near[mask] = _Key(kind, _REGION), n
            largest[kind] = max(largest[kind], shapes.setdefault(n, piece).size)
        elif hosts:
            _, nearest = ndimage.distance_transform_edt(~np.isin(near, hosts), return_indices=True)
            near[mask] = near[*nearest][mask]
        elif local and not own.any() and (host := host_of(piece, kind)):
            near[mask] = host
        else:
            for shape in split_at_strokes(piece, own):
                count += 1
                keys[count], shapes[count] = _Key(kind, _LOOSE, count), shape
                largest[kind] = max(largest[kind], shape.size)
                shape.paint(owners, count)
    return {keys[n]: shape for n, shape in _shapes(owners).items()}


def _merged(
    trajectories: Mapping[_Key, Trajectory], mothers: Mapping[_Key, _Key], frame: tuple[int, ...]
) -> dict[_Key, _Key]:
    """Map each trajectory to the first of those that are the same object and share no frame.

    Nothing continues a mother, and a daughter continues nothing.
    """
    firsts = {key: key for key in trajectories}
    members = {key: [key] for key in trajectories}
    times = {key: set(trajectory) for key, trajectory in trajectories.items()}
    divided = set(mothers.values())
    for _, lost, found in sorted(_continuations(trajectories, frame)):
        if lost in divided or found in mothers:
            continue
        first, other = sorted((firsts[lost], firsts[found]))
        if times[first].isdisjoint(times[other]):
            times[first] |= times[other]
            members[first] += members[other]
            firsts.update(dict.fromkeys(members.pop(other), first))
    return firsts


def _continuations(
    trajectories: Mapping[_Key, Trajectory], frame: tuple[int, ...]
) -> Iterator[tuple[float, _Key, _Key]]:
    """Yield the cost and the keys of pairs where one starts on the path that the other was lost on.

    Objects that the linker told apart stay apart, and one that left the field has ended.
    """
    starts: dict[tuple[int, int], list[_Key]] = {}
    for key, trajectory in trajectories.items():
        for time in (time for time in trajectory if time - 1 not in trajectory):
            starts.setdefault((key.kind, time), []).append(key)
    trees = {
        start: KDTree([trajectories[key][start[1]].centre for key in keys])
        for start, keys in starts.items()
    }
    for key, trajectory in trajectories.items():
        for end in (
            t for t in trajectory if t + 1 not in trajectory and not trajectory[t].is_cut(frame)
        ):
            last, since = trajectory[end], min(trajectory.keys() & range(end - _PACE, end + 1))
            velocity = (last.centre - trajectory[since].centre) / max(end - since, 1)
            for time in range(end + 1, end + _GAP + 2):
                if (start := (key.kind, time)) not in starts:
                    continue
                way = last.centre + np.arange(time - end + 1)[:, None] * velocity
                near = set().union(*trees[start].query_ball_point(way, REACH * last.radius))
                for other in (starts[start][n] for n in near):
                    if _FOLLOWED in (key.origin, other.origin):
                        misses = np.linalg.norm(way - trajectories[other][time].centre, axis=1)
                        yield float(misses.min() + misses[-1]), key, other
