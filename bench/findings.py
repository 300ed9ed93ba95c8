"""A Markdown table in which some rows have a target."""

from collections.abc import Sequence


class Findings:
    def __init__(self, *columns: str) -> None:
        self._columns = [*columns, "Target", "Verdict"]
        self._rows: list[Sequence[str]] = []
        self.are_met = True

    def note(self, *cells: object) -> None:
        self._rows.append([*map(_text, cells), "", ""])

    def judge(self, *cells: object, target: str, is_met: bool) -> None:
        self._rows.append([*map(_text, cells), target, "met" if is_met else "MISSED"])
        self.are_met &= is_met

    def __str__(self) -> str:
        rows = [self._columns, ["---"] * len(self._columns), *self._rows]
        return "\n".join(f"| {' | '.join(row)} |" for row in rows) + "\n"


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank. Of no values it is NaN, which meets no target."""
    return sorted(values)[round(share * (len(values) - 1))] if values else float("nan")


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.{0 if abs(cell) >= 100 else 1}f}"
    return f"{cell:,}" if isinstance(cell, int) else str(cell)
