"""Which images, scenes and views are held back. None of it depends on the seed."""

import hashlib
import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

SPLITS = ("train", "val")
_FEWEST_COMPARED = 12  # Fewer views than this say too little of their order.
_NUMBER = re.compile(r"[0-9]+")
_DATE = re.compile(r"20[0-9]{2}[-_.]?[01][0-9][-_.]?[0-3][0-9][-_ T]+(at )?[0-9]{1,2}[-_.:]?[0-9]{2}[-_.:]?[0-9]{2}")
_GUARD = 0.025  # of the turn, on each side of the held-back arc: views that neither split gets
_SHORTEST_TURN = 6  # views
_REPEAT = 0.02  # how much nearer views are a turn apart than at the lags around, over the mean distance
_TWINS = 0.7  # Views that are nearer than this share of a step between neighbours show the same.

type Sides = tuple[np.ndarray, np.ndarray]  # for each view, whether it is trained on and whether it is held back


def image_position(index: int, share: float) -> tuple[str, int]:
    """An image's split, and its position in that split."""
    before, after = (math.floor(count * share + 1e-9) for count in (index, index + 1))
    return ("val", before) if after > before else ("train", index - before)


def split_scenes(names: Sequence[str], share: float) -> dict[str, list[str]]:
    ranked = sorted(names, key=_hash)
    held = _held_count(len(ranked), share)
    return {"train": ranked[held:], "val": ranked[:held]}


def split_views(
    name: str, stems: Sequence[str], share: float, compare: Callable[[], np.ndarray] | None = None
) -> dict[str, list[str]]:
    """Holds back one arc of an object's turn, as the names order it.

    `compare` gives the N×N distances between the views. With it, what they show overrules names that merely count.
    """
    positions = _named_positions(stems)
    if not (compare and share) or len(stems) < _FEWEST_COMPARED or _names_group_turns(stems, positions):
        sides = _arc(name, positions, share)
    else:
        sides = _by_content(name, stems, share, compare())
    return {split: [stems[view] for view in np.flatnonzero(side)] for split, side in zip(SPLITS, sides, strict=True)}


def _named_positions(stems: Sequence[str]) -> Sequence[Any]:
    """The number in the names that varies most. Names with a date and time, or with no number, sort themselves."""
    numbers_from_the_end = [_numbers(stem)[::-1] for stem in stems]
    columns = list(zip(*numbers_from_the_end, strict=False))
    if not columns or all(_DATE.search(stem) for stem in stems):
        return stems
    return max(columns, key=lambda column: len(set(column)))


def _names_group_turns(stems: Sequence[str], positions: Sequence[Any]) -> bool:
    """Whether the names have one pattern in which angles recur, as N1_30 and N2_30 do."""
    patterns = {_NUMBER.sub("#", stem) for stem in stems}
    return len(patterns) == 1 and len(set(positions)) <= 0.75 * len(stems)


def _by_content(name: str, stems: Sequence[str], share: float, distances: np.ndarray) -> Sides:
    """The same arc of every turn. If that has twins in training, the names' order is not the turn's: then a cluster."""
    order = sorted(range(len(stems)), key=lambda view: _natural_key(stems[view]))
    in_order = distances[np.ix_(order, order)]
    positions = np.argsort(order) % _turn_length(in_order)
    arc = _arc(name, positions.tolist(), share)
    step = np.median(np.diagonal(in_order, 1))
    has_twins = _separation(arc, distances) < _TWINS * step
    return _cluster(name, distances, share) if has_twins else arc


def _turn_length(distances: np.ndarray) -> int:
    """After how many steps a sequence of views looks alike again, or else its length."""
    from scipy.signal import find_peaks  # It is slow to import, and workers never need it.

    by_lag = np.array([np.diagonal(distances, lag).mean() for lag in range(2 * len(distances) // 3)])
    lags, dips = find_peaks(-by_lag, prominence=_REPEAT * distances.mean())
    turns = [(depth, lag) for depth, lag in zip(dips["prominences"], lags, strict=True) if lag >= _SHORTEST_TURN]
    return max(turns)[1] if turns else len(distances)


def _arc(name: str, positions: Sequence[Any], share: float) -> Sides:
    """Views with one position, as from several cameras, stay together. A view more or less moves the arc by one."""
    turn = sorted(set(positions))
    start = _pick(name, len(turn))
    rank_of = {position: (rank - start) % len(turn) for rank, position in enumerate(turn)}
    ranks = np.array([rank_of[position] for position in positions])
    held = _held_count(len(turn), share)
    guard = _guard_count(len(turn), held)
    return (held + guard <= ranks) & (ranks < len(turn) - guard), ranks < held


def _cluster(name: str, distances: np.ndarray, share: float) -> Sides:
    """The views nearest to one of them are held back, and those nearest to these go to neither side."""
    count = len(distances)
    held = _held_count(count, share)
    # Ranked by content, so that names do not decide.
    by_typicality = np.argsort(distances.sum(axis=1), kind="stable")
    centre = by_typicality[_pick(name, count)]
    val = np.argsort(distances[centre], kind="stable")[:held]
    by_nearness = np.argsort(distances[val].min(axis=0), kind="stable")
    others = by_nearness[~np.isin(by_nearness, val)]
    train = others[4 * _guard_count(count, held) :]  # A cluster has four sides where an arc has two.
    return np.isin(range(count), train), np.isin(range(count), val)


def _separation(sides: Sides, distances: np.ndarray) -> float:
    """The mean distance from a held-back view to the nearest training view."""
    train, val = sides
    return float(distances[np.ix_(val, train)].min(axis=1).mean())


def _numbers(stem: str) -> list[int]:
    return [int(digits) for digits in _NUMBER.findall(stem)]


def _natural_key(stem: str) -> str:
    """Sorts IMG_9 before IMG_10."""
    return _NUMBER.sub(lambda number: number[0].zfill(20), stem)


def _held_count(count: int, share: float) -> int:
    return min(max(1, round(share * count)), count - 1) if share else 0


def _guard_count(count: int, held: int) -> int:
    wanted = max(1, round(_GUARD * count))
    return min(wanted, (count - held) // 5) if held else 0


def _pick(name: str, count: int) -> int:
    """A number below `count`, at the same share of it whatever it is."""
    return int.from_bytes(_hash(name)[:4]) * count >> 32


def _hash(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
