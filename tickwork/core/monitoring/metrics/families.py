"""Short ways to make a metric, whose name always starts with `tickwork_`."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

PREFIX = "tickwork_"

# A value for each label, and then the figure.
Rows = Iterable[Sequence[Any]]


def gauge(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(GaugeMetricFamily(PREFIX + name, meaning, labels=labels), rows)


def counter(name: str, meaning: str, labels: Sequence[str], rows: Rows) -> Metric:
    return _filled(CounterMetricFamily(PREFIX + name, meaning, labels=labels), rows)


def single(name: str, meaning: str, figure: float) -> Metric:
    return gauge(name, meaning, [], [[figure]])


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Rows) -> Metric:
    for *values, figure in rows:
        family.add_metric([str(value) for value in values], figure)
    return family


def age(since: datetime | None, now: datetime) -> float:
    """In seconds; 0 if there is nothing that ages, or its time has not come."""
    return max(0.0, round((now - since).total_seconds(), 3)) if since else 0.0
