"""One self-contained page: no scripts, and nothing fetched."""

from operator import attrgetter

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftsieve.reports.chart import COLOURS, chart_svg
from driftsieve.reports.evidence import evidence_of
from driftsieve.reports.report import Report, counted, quoted

_MOST_CARDS = 6
_MOST_TABLE_ROWS = 300


def fill(template: str, **values: object) -> bytes:
    """A template of this package as a page, with every value escaped."""
    environment = Environment(
        loader=PackageLoader("driftsieve.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "quoted": quoted, "grouped": "{:,}".format}
    return environment.get_template(template).render(values).encode(errors="replace")


def render(report: Report) -> bytes:
    # Where there are too many verdicts to lead with, attacks come first.
    decided = report.cases("poisoning") + report.cases("drift")
    listed = (decided + report.cases("undecided"))[:_MOST_TABLE_ROWS]
    by_position = attrgetter("verdict.position")
    return fill(
        "report.html",
        report=report,
        cards=sorted(decided[:_MOST_CARDS], key=by_position),
        more_cards=max(len(decided) - _MOST_CARDS, 0),
        table=sorted(listed, key=by_position),
        classic_alarms=report.timeline.classic_alarms,
        evidence_of=evidence_of,
        colours=COLOURS,
        chart=chart_svg(report) if report.rows > report.warm_up else None,
    )
