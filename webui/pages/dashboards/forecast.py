"""The Forecast page."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from django.http import HttpResponse

from tickwork.core.reports import next_runs
from tickwork.core.reports.forecast.outlook import Lane, look_ahead
from tickwork.core.reports.forecast.pools import Pool
from tickwork.core.reports.forecast.simulation import Block
from tickwork.core.reports.statistics.periods import instant
from webui.http.page_request import PageRequest
from webui.pages.layout import page, show
from webui.pages.widgets import charts
from webui.pages.widgets.charts import Series

LENGTHS = {
    "1h": timedelta(hours=1),
    "6h": timedelta(hours=6),
    "24h": timedelta(days=1),
    "3d": timedelta(days=3),
    "7d": timedelta(days=7),
}
DEFAULT_LENGTH = "6h"
LANES_SHOWN, POOLS_SHOWN, NAMES_SHOWN = 50, 8, 5
LANE_WIDTH = 1000


@page
def forecast(request: PageRequest) -> HttpResponse:
    chosen = request.GET.get("next", "")
    chosen = chosen if chosen in LENGTHS else DEFAULT_LENGTH
    outlook = look_ahead(request.project, LENGTHS[chosen], request.now)
    edges = outlook.edges
    whole = edges[-1] - edges[0]
    labels = [charts.time_label(instant(edge), edges[2] - edges[1], whole) for edge in edges[:-1]]
    pools = [_pool(pool, edges) for pool in outlook.pools.values()]
    pools.sort(key=lambda each: (each["pool"].slots - each["peak"].wanted, each["pool"].target))
    wanted = request.GET.get("task", "").strip()
    lanes = [lane for lane in outlook.lanes if wanted.casefold() in lane.name.casefold()]
    lanes.sort(key=_urgency)
    skipping = [each for each in outlook.skipping if wanted.casefold() in each[0].name.casefold()]
    soonest = sorted(skipping, key=lambda each: each[1][0].first)[:LANES_SHOWN]
    next_run = next_runs.of_tasks([task for task, _ in soonest])
    context = {
        "skipping": [(task, skipped, next_run[task.pk]) for task, skipped in soonest],
        "skipping_count": len(skipping),
        "lengths": LENGTHS,
        "chosen": chosen,
        "wanted": wanted,
        "outlook": outlook,
        "pools": [each | {"chart": _chart(each, labels)} for each in pools[:POOLS_SHOWN]],
        "pool_count": len(pools),
        "lanes": [_lane(lane, edges) for lane in lanes[:LANES_SHOWN]],
        "lane_count": len(lanes),
        "ticks": list(_ticks(edges, labels)),
        "untimed": sum(lane.duration is None for lane in outlook.lanes),
    }
    return show(request, "forecast/page.html", context)


def _pool(pool: Pool, edges: Sequence[float]) -> dict[str, Any]:
    peaks = pool.peaks(edges)
    highest = max(peaks, key=lambda peak: peak.wanted)
    tasks = pool.tasks_at(highest.at)
    return {
        "pool": pool,
        "peaks": peaks,
        "peak": highest,
        "peak_at": instant(highest.at),
        "tasks": tasks[:NAMES_SHOWN],
        "more_tasks": len(tasks[NAMES_SHOWN:]),
    }


def _chart(shown: dict[str, Any], labels: list[str]) -> str:
    pool, wanted = shown["pool"], [peak.wanted for peak in shown["peaks"]]
    series = [
        Series("Finds a slot", [min(count, pool.slots) for count in wanted]),
        Series("Must wait", [max(0, count - pool.slots) for count in wanted], "crashed"),
    ]
    return charts.bars(f"Most runs at once in {pool.title}", labels, series)


def _urgency(lane: Lane) -> tuple[bool, bool, float, str]:
    busy = sum(block.end - block.start for block in lane.usual.blocks)
    return not lane.usual.overlaps_at, not lane.slow.overlaps_at, -busy, lane.name


def _lane(lane: Lane, edges: Sequence[float]) -> dict[str, Any]:
    course = lane.usual if lane.usual.overlaps_at else lane.slow
    return {
        "lane": lane,
        "path": "".join(_outlines(lane.usual.blocks, edges)),
        "crowds": "".join(_outlines(lane.usual.crowds, edges)),
        "runs": round(lane.usual.runs),
        "first_at": instant(max(edges[0], lane.usual.blocks[0].start)),
        "overlaps_at": course.overlaps_at and instant(course.overlaps_at),
        "is_likely": bool(lane.usual.overlaps_at),
        "outcome": course.spec.overlap if course.is_full_at else "",
    }


def _outlines(blocks: Sequence[Block], edges: Sequence[float]) -> Iterator[str]:
    scale = LANE_WIDTH / (edges[-1] - edges[0])
    for start, end, _ in blocks:
        if start < edges[-1]:
            left, right = max(0, start - edges[0]), min(end, edges[-1]) - edges[0]
            yield f"M{left * scale:.1f} 2H{right * scale:.1f}V8H{left * scale:.1f}z"


def _ticks(edges: Sequence[float], labels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Placed by time, as the first and the last column are narrower than the others."""
    for column in charts.tick_columns(len(labels)):
        yield f"{100 * (edges[column] - edges[0]) / (edges[-1] - edges[0]):.2f}", labels[column]
