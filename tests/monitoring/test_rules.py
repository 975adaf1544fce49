"""The alert rules, and the pages that people read beside them."""

import json
import re
from itertools import combinations

import yaml
from support.prometheus import DEPLOY, RULES, documented_metrics, promtool

ROOT = DEPLOY.parent
DASHBOARD = DEPLOY / "grafana" / "driftsieve.json"
GROUPS = yaml.safe_load(RULES.read_text())["groups"]
ALERTS = [rule for group in GROUPS for rule in group["rules"] if "alert" in rule]


def test_promtool_passes_the_rules_and_the_settings():
    promtool("check", "config", RULES.with_name("prometheus.yml"), RULES.with_name("compose.yml"))
    promtool("test", "rules", RULES.with_name("rules_test.yml"))


def test_each_alert_is_tested_listed_and_has_a_runbook():
    tested = RULES.with_name("rules_test.yml").read_text()
    listed = (ROOT / "docs" / "monitoring.md").read_text()
    for alert in ALERTS:
        path, anchor = alert["annotations"]["runbook_url"].split("#")
        headings = re.findall(r"^## (.+)", (ROOT / path).read_text(), re.MULTILINE)
        assert anchor in [heading.lower().replace(" ", "-") for heading in headings]
        assert f'alertname="{alert["alert"]}"' in tested
        assert f"[`{alert['alert']}`](runbooks.md#{anchor})" in listed


def test_rules_and_panels_use_only_metrics_that_exist():
    """A misspelt one would pass the rules' tests, whose series are made up."""
    used = set(re.findall(r"(?<!:)\bdriftsieve_\w+", RULES.read_text() + DASHBOARD.read_text()))
    names = {re.sub(r"_(bucket|count)$", "", name).replace("_created", "_total") for name in used}
    assert len(names) > 30
    assert names <= documented_metrics()


def test_no_panel_covers_another():
    def cells(panel):
        x, y, w, h = (panel["gridPos"][key] for key in "xywh")
        assert x + w <= 24
        return {(column, row) for column in range(x, x + w) for row in range(y, y + h)}

    panels = json.loads(DASHBOARD.read_text())["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    assert not any(one & other for one, other in combinations(map(cells, panels), 2))
