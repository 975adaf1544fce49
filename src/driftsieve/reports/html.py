"""One self-contained page: no scripts, and nothing fetched."""

from operator import attrgetter

from driftsieve.reports.chart import COLOURS, chart_svg
from driftsieve.reports.evidence import evidence_of
from driftsieve.reports.report import Report
from driftsieve.reports.templating import fill

__all__ = ["fill", "render"]

_MOST_CARDS = 6
_MOST_TABLE_ROWS = 300


def render(report: Report, template: str = "report.html", **more: object) -> bytes:
    """Another `template` extends the usual one, and is given `more` as well."""
    # Where there are too many verdicts to lead with, attacks come first.
    decided = report.cases("poisoning") + report.cases("drift")
    listed = (decided + report.cases("undecided"))[:_MOST_TABLE_ROWS]
    by_position = attrgetter("verdict.position")
    return fill(
        template,
        report=report,
        cards=sorted(decided[:_MOST_CARDS], key=by_position),
        more_cards=max(len(decided) - _MOST_CARDS, 0),
        table=sorted(listed, key=by_position),
        classic_alarms=report.timeline.classic_alarms,
        evidence_of=evidence_of,
        colours=COLOURS,
        chart=chart_svg(report) if report.rows > report.warm_up else None,
        **more,
    )
