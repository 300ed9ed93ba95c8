"""Where a graph's steps and arrows go: in columns, each step to the right of those before it."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from statistics import fmean
from typing import NamedTuple

BOX_HEIGHT = 44
LANE_HEIGHT = 2
ROW_GAP = 12
SWEEPS = 2
MOST_GRID_COLUMNS = 5

After = Mapping[str, Sequence[str]]


class Slot(NamedTuple):
    """A step's box, or in a later column the lane along which its arrows pass the boxes there."""

    step: str
    column: int


@dataclass(frozen=True)
class Layout:
    column_of: dict[str, int]
    middle_of: dict[Slot, float]  # From the top.
    links: list[tuple[Slot, Slot]]  # Each joins neighbouring columns.

    def is_box(self, slot: Slot) -> bool:
        return self.column_of[slot.step] == slot.column

    def half_height(self, slot: Slot) -> float:
        return (BOX_HEIGHT if self.is_box(slot) else LANE_HEIGHT) / 2

    @property
    def height(self) -> float:
        return max((y + self.half_height(slot) for slot, y in self.middle_of.items()), default=0)


def depths(after: After) -> dict[str, int]:
    """For each step, the length of the longest chain before it."""
    found: dict[str, int] = {}
    for name in TopologicalSorter(after).static_order():
        found[name] = max((found[earlier] + 1 for earlier in after[name]), default=0)
    return {name: found[name] for name in after}


def arrange(after: After, depth: Mapping[str, int]) -> Layout:
    """`after` may be a part of the graph that `depth` was measured in."""
    used = sorted({depth[name] for name in after})
    if len(used) <= 1:
        return _grid(list(after))
    column_of = {name: used.index(depth[name]) for name in after}
    layout = Layout(column_of, {}, _links(after, column_of))
    columns: list[list[Slot]] = [[] for _ in used]
    boxes = [Slot(*pair) for pair in column_of.items()]
    for slot in dict.fromkeys([*boxes, *(end for _, end in layout.links)]):
        columns[slot.column].append(slot)
    left, right = defaultdict(list), defaultdict(list)
    for start, end in layout.links:
        left[end].append(start)
        right[start].append(end)
    for column in columns:
        _stack(layout, column, left)
    for _ in range(SWEEPS):
        for column in reversed(columns[:-1]):
            _stack(layout, column, right)
        for column in columns[1:]:
            _stack(layout, column, left)
    top = min(y - layout.half_height(slot) for slot, y in layout.middle_of.items())
    return Layout(column_of, {slot: y - top for slot, y in layout.middle_of.items()}, layout.links)


def _grid(names: list[str]) -> Layout:
    """Steps with no order among them, such as a broadcast's, would make one tall column."""
    width = min(MOST_GRID_COLUMNS, math.ceil(math.sqrt(3 * len(names))))
    middle_of = {
        Slot(name, index % width): index // width * (BOX_HEIGHT + ROW_GAP) + BOX_HEIGHT / 2
        for index, name in enumerate(names)
    }
    return Layout({slot.step: slot.column for slot in middle_of}, middle_of, [])


def _links(after: After, column_of: Mapping[str, int]) -> list[tuple[Slot, Slot]]:
    links, farthest = [], dict(column_of)
    for name, column in column_of.items():
        for earlier in after[name]:
            links.append((Slot(earlier, column - 1), Slot(name, column)))
            farthest[earlier] = max(farthest[earlier], column - 1)
    # All the arrows from one step share its lane.
    for name, last in farthest.items():
        links += [(Slot(name, at), Slot(name, at + 1)) for at in range(column_of[name], last)]
    return links


def _stack(layout: Layout, column: list[Slot], neighbours: Mapping[Slot, list[Slot]]) -> None:
    """Put each slot as nearly level with its neighbours as the others in its column allow."""
    middle_of = layout.middle_of
    wish = {
        slot: fmean([middle_of[other] for other in neighbours[slot]] or [middle_of.get(slot, 0)])
        for slot in column
    }
    column.sort(key=wish.__getitem__)
    floor = -math.inf
    for slot in column:
        half = layout.half_height(slot)
        middle_of[slot] = max(wish[slot], floor + half)
        floor = middle_of[slot] + half + ROW_GAP
    drift = fmean(middle_of[slot] - wish[slot] for slot in column)
    for slot in column:
        middle_of[slot] -= drift
