"""The results as Markdown tables."""

import statistics
from collections.abc import Iterable, Sequence

from bench.peers.targets import TICKWORK, Results, Verdict


def figure(value: float) -> str:
    """Three significant digits, and never an exponent."""
    if value >= 99.95:
        return f"{value:,.0f}"
    return f"{value:#.3g}" if value >= 0.001 else f"{value:.4f}"


def spread(rounds: Sequence[float]) -> str:
    if len(rounds) == 1:
        return "one round"
    return f"{figure(min(rounds))} to {figure(max(rounds))}"


def medians(results: Results) -> str:
    systems = list(dict.fromkeys(name for figures in results.values() for name in figures))
    systems.sort(key=lambda name: not name.startswith(TICKWORK))
    rows = [
        [f"{workload.title} ({workload.unit})", *(_cell(figures.get(name)) for name in systems)]
        for workload, figures in results.items()
    ]
    return _table(["Median (range)", *systems], rows)


def verdicts(judged: Iterable[Verdict]) -> str:
    return _table(["Workload", "Tickwork's median", "Target", "Verdict"], map(_verdict, judged))


def _cell(rounds: Sequence[float] | None) -> str:
    return f"**{figure(statistics.median(rounds))}** ({spread(rounds)})" if rounds else ""


def _verdict(verdict: Verdict) -> list[str]:
    target = verdict.target
    return [
        target.workload.title,
        f"{figure(verdict.ratio)} times {verdict.rival}",
        f"{target.comparison} {target.bound:g}",
        "met" if verdict.is_met else "MISSED",
    ]


def _table(heads: list[str], rows: Iterable[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])
