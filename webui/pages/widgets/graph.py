"""A workflow's steps as an SVG graph. A page that shows one links `console/graph.css`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.template.loader import render_to_string

from tickwork.common.words import count_of, shortened
from tickwork.core.models import UNFINISHED, RunState
from tickwork.core.runs.workflows.totals import Totals
from tickwork.spec import conditions
from tickwork.spec.steps import Step
from webui.pages.widgets import graph_layout
from webui.pages.widgets.approvals import Offer
from webui.pages.widgets.graph_layout import BOX_HEIGHT, After, Layout, Slot
from webui.pages.widgets.summaries import list_of

MAX_STEPS = 120
MAX_ARROWS = 400
LONGEST_LABEL = 24
LETTER_WIDTH = 7.3  # Labels are monospaced, as the server cannot measure text.
NARROWEST_BOX = 148
NARROWEST_WITH_BUTTONS = 172
NARROWEST_WITH_ITEMS = 208
BOX_PADDING = 46
BAR_INSET = 10
THINNEST_SHARE = 3  # So that one failure among thousands shows.
COLUMN_GAP = 48
MARGIN = 16

# When not all steps fit, these are drawn first.
URGENT = (RunState.FAILED, RunState.CRASHED, RunState.RUNNING, RunState.PAUSED)
BAR_ORDER = (*(state for state in RunState if state not in UNFINISHED), *UNFINISHED[::-1])
CONDITIONS = {"success": "", "failure": "on failure", "always": "always"}


@dataclass(frozen=True)
class Mark:
    """What a run adds to a step. A task may have neither a state nor a page."""

    state: str
    href: str
    note: str = ""
    items: Totals | None = None  # Of a fan-out, whose box leads to its own page.
    is_not_taken: bool = False
    is_untouched: bool = False  # By a rolling broadcast that has halted.
    offer: Offer | None = None  # Of an approval that waits.


def draw(
    steps: Sequence[Step],
    marks: Mapping[str, Mark],
    *,
    selected: str = "",
    live_id: str = "",
    noun: str = "step",
) -> str:
    """The graph's HTML, for steps with no cycle. With a `live_id` it is refreshed in place."""
    by_name = {step.name: step for step in steps}
    whole = {
        name: [earlier for earlier in dict.fromkeys(step.after) if earlier in by_name]
        for name, step in by_name.items()
    }
    depth = graph_layout.depths(whole)
    part = _part_that_fits(whole, depth, marks, selected)
    layout = graph_layout.arrange(part, depth)
    longest = min(LONGEST_LABEL, max(map(len, part), default=0))
    narrowest = max((_narrowest(by_name[name]) for name in part), default=NARROWEST_BOX)
    if noun == "task":  # Its note is a long one.
        narrowest = NARROWEST_WITH_ITEMS
    pen = _Pen(layout, max(narrowest, round(longest * LETTER_WIDTH) + BOX_PADDING))
    untaken = {name for name, mark in marks.items() if mark.is_not_taken}
    grey = {link for link in layout.links if any(slot.step in untaken for slot in link)}
    in_order = sorted(part, key=depth.__getitem__)
    context = {
        "boxes": [pen.box(by_name[name], marks.get(name)) for name in in_order],
        "arrows": "".join(pen.arrow(*link) for link in layout.links if link not in grey),
        "grey_arrows": "".join(pen.arrow(*link) for link in sorted(grey)),
        "box_width": pen.box_width,
        "box_height": BOX_HEIGHT,
        "width": pen.left(max(layout.column_of.values(), default=0)) + pen.box_width + MARGIN,
        "height": round(layout.height) + 2 * MARGIN,
        "caption": _what_is_left_out(whole, part, noun, has_states=bool(marks)),
        "noun": noun,
        "selected": selected,
        "live_id": live_id,
    }
    return render_to_string("parts/graph.html", context)


def _narrowest(step: Step) -> int:
    if step.for_each is not None:
        return NARROWEST_WITH_ITEMS
    return NARROWEST_WITH_BUTTONS if step.approval else NARROWEST_BOX


def _part_that_fits(
    whole: After, depth: Mapping[str, int], marks: Mapping[str, Mark], selected: str
) -> After:
    urgent = [
        name for state in URGENT for name in whole if name in marks and marks[name].state == state
    ]
    urgent += [name for name, mark in marks.items() if mark.offer]
    first = [selected, *urgent] if selected in whole else urgent
    before_them = [earlier for name in first[:MAX_STEPS] for earlier in whole[name]]
    ranked = dict.fromkeys([*first, *before_them, *sorted(whole, key=depth.__getitem__)])
    chosen = set(list(ranked)[:MAX_STEPS])
    part, room = {}, MAX_ARROWS
    for name in filter(chosen.__contains__, whole):
        part[name] = [earlier for earlier in whole[name] if earlier in chosen][:room]
        room -= len(part[name])
    return part


def _what_is_left_out(whole: After, part: After, noun: str, *, has_states: bool) -> str:
    arrows, drawn = (sum(map(len, graph.values())) for graph in (whole, part))
    if len(part) == len(whole):
        return f"Showing {drawn} of {arrows:,} arrows." if drawn < arrows else ""
    which = "those that failed or are running, then the first" if has_states else "the first"
    of_arrows = f", with {drawn} of {count_of(arrows, 'arrow')}" if arrows else ""
    return f"Showing {len(part)} of {len(whole):,} {noun}s ({which}){of_arrows}."


@dataclass(frozen=True)
class _Pen:
    layout: Layout
    box_width: int

    def left(self, column: int) -> int:
        return MARGIN + column * (self.box_width + COLUMN_GAP)

    def middle(self, slot: Slot) -> int:
        return MARGIN + round(self.layout.middle_of[slot])

    def box(self, step: Step, mark: Mark | None) -> dict[str, Any]:
        slot = Slot(step.name, self.layout.column_of[step.name])
        test = f"if {conditions.describe(step.if_)}" if step.if_ else ""
        planned = [CONDITIONS[step.when], "conditional" if test else "", _kind_of(step)]
        notes = _notes_of(mark) if mark else planned
        room = int((self.box_width - BOX_PADDING) / LETTER_WIDTH * 1.3)
        return {
            "step": step,
            "mark": mark,
            "x": self.left(slot.column),
            "y": self.middle(slot) - BOX_HEIGHT // 2,
            "label": shortened(step.name, LONGEST_LABEL),
            "note": shortened(" · ".join(filter(None, notes)), room + 2),
            "condition": " ".join(filter(None, [CONDITIONS[step.when], test])),
            "shares": self._shares(mark.items) if mark and mark.items else [],
        }

    def _shares(self, items: Totals) -> list[dict[str, Any]]:
        """The parts of a fan-out's progress bar, with the items that have ended first."""
        counts = sorted(items.counts.items(), key=lambda each: BAR_ORDER.index(each[0]))
        room = self.box_width - 2 * BAR_INSET - THINNEST_SHARE * len(counts)
        shares, x = [], float(BAR_INSET)
        for state, count in counts:
            width = THINNEST_SHARE + room * count / items.total
            shares.append(
                {"state": state, "count": count, "x": f"{x:.1f}", "width": f"{width:.1f}"}
            )
            x += width
        return shares

    def arrow(self, start: Slot, end: Slot) -> str:
        x1, x2 = self.left(start.column) + self.box_width, self.left(end.column)
        y1, y2, bend = self.middle(start), self.middle(end), (x1 + x2) // 2
        curve = f"M{x1} {y1}C{bend} {y1} {bend} {y2} {x2 - 6} {y2}"
        return curve + (
            "h5m-5 -4l5 4l-5 4" if self.layout.is_box(end) else f"h{self.box_width + 6}"
        )


def _notes_of(mark: Mark) -> list[str]:
    if mark.is_not_taken:
        return ["Not taken"]
    if mark.is_untouched:
        return ["Untouched"]
    if mark.offer:  # Its buttons take that place.
        return [] if mark.offer.may_reject else ["Awaits approval"]
    return _counted(mark.items) if mark.items else [mark.state.capitalize(), mark.note]


def _counted(items: Totals) -> list[str]:
    done = items.counts.get(RunState.SUCCEEDED, 0)
    failed = sum(items.counts.get(state, 0) for state in (RunState.FAILED, RunState.CRASHED))
    if done == items.total:
        return [f"{count_of(done, 'item')} succeeded" if done else "No items"]
    return [f"{done:,} of {items.total:,}", f"{failed:,} failed" if failed else ""]


def _kind_of(step: Step) -> str:
    if step.for_each is not None:
        return list_of(step)
    if step.task:
        return f"task {step.task}"
    kinds = ("script", "command", "http", "sql", "celery", "approval")
    return next((kind for kind in kinds if getattr(step, kind)), "")
