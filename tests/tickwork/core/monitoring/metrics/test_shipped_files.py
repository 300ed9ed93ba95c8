"""The rules, the dashboard and the manual, against a scrape. promtool checks the rest."""

import json
import re
from pathlib import Path

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.domain import PaperNode
from tickwork.core.db.clock import database_now
from tickwork.core.monitoring.metrics.scrape import Scrape

ROOT = Path(__file__).parents[5]
RULES = (ROOT / "deploy/prometheus/rules.yml").read_text()
MANUAL = (ROOT / "docs/operate/monitoring.md").read_text()
METRICS = (ROOT / "docs/reference/metrics.md").read_text()


def samples():
    PaperNode()
    text = generate_latest(Scrape(None, database_now())).decode()
    return [each for family in text_string_to_metric_families(text) for each in family.samples]


def test_the_rules_and_the_dashboard_ask_only_for_series_that_exist(project):
    panels = json.loads((ROOT / "deploy/grafana/tickwork.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    selectors = re.findall(r"(tickwork_\w+)(?:{(.*?)})?", "\n".join([RULES, *queries]))
    served = samples()

    assert len(selectors) > len(queries)
    for name, matchers in selectors:
        labels = [sample.labels for sample in served if sample.name == name]
        assert labels, name
        for label, values in re.findall(r'(\w+)=~?"([^"$]+)"', matchers):
            assert set(values.split("|")) <= {each[label] for each in labels}, (name, label)


def test_the_manual_lists_every_metric(project):
    names = {re.sub("_(bucket|sum|count)$", "", sample.name) for sample in samples()}

    assert set(re.findall(r"`(tickwork_\w+)`", METRICS)) == names


def test_every_alert_has_a_remedy_and_a_unit_test():
    alerts = set(re.findall(r"alert: (\w+)", RULES))
    tests = (ROOT / "deploy/prometheus/rules_test.yml").read_text()

    assert set(re.findall(r"^\| `(Tickwork\w+)`", MANUAL, re.MULTILINE)) == alerts
    assert set(re.findall(r"- alertname: (\w+)", tests)) == alerts
