"""Fills the templates of this package."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from driftsieve.reports.phrases import counted, quoted


def fill(template: str, **values: object) -> bytes:
    """A template of this package as a page, with every value escaped."""
    return _environment().get_template(template).render(values).encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("driftsieve.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "quoted": quoted, "grouped": "{:,}".format}
    return environment
