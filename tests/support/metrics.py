"""Reading a scrape."""

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tickwork.core.db.clock import database_now
from tickwork.core.monitoring.metrics.scrape import Scrape


def parse(text):
    """Each figure, by its name without `tickwork_` and then its labels' values."""
    return {
        (sample.name.removeprefix("tickwork_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def scrape(now=None):
    return parse(generate_latest(Scrape(None, now or database_now())).decode())
