"""A component's one listener: its Prometheus metrics, and its liveness and readiness."""

import logging
from collections.abc import Callable, Iterable
from importlib.metadata import version
from typing import NamedTuple
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from prometheus_client import (
    CollectorRegistry,
    Gauge,
    Info,
    ProcessCollector,
    make_wsgi_app,
    start_http_server,
)

from driftsieve.errors import DriftsieveError, printable

log = logging.getLogger(__name__)


class Probes(NamedTuple):
    """Each says what is amiss, or None. They run in the server's threads, and must not block."""

    why_stuck: Callable[[], str | None]
    """Only what a restart would mend."""
    why_unready: Callable[[], str | None]


def serve_metrics(
    registry: CollectorRegistry, probes: Probes, host: str, port: int | None, usual_port: int
) -> None:
    """Listen on `port`. Without one, take `usual_port`, or any if a sibling process has that."""
    pages = _pages(registry, probes)
    for attempt in (usual_port, 0) if port is None else (port,):
        try:
            server, _ = start_http_server(attempt, host, registry)
        except (OSError, UnicodeError) as error:
            failure = f"cannot serve metrics on {host}:{attempt}: {error}"
        else:
            server.set_app(pages)
            log.info("metrics at http://%s:%d/metrics", host, server.server_port)
            return
    raise DriftsieveError(failure)


def _pages(registry: CollectorRegistry, probes: Probes) -> WSGIApplication:
    def why_unready() -> str | None:
        return probes.why_stuck() or probes.why_unready()

    ProcessCollector(registry=registry)
    Info("driftsieve_build", "The release.", registry=registry).info(
        {"version": version("driftsieve")}
    )
    Gauge("driftsieve_live", "1 while /livez passes.", registry=registry).set_function(
        lambda: not probes.why_stuck()
    )
    Gauge("driftsieve_ready", "1 while /readyz passes.", registry=registry).set_function(
        lambda: not why_unready()
    )
    metrics: WSGIApplication = make_wsgi_app(registry)
    checks = {"/livez": probes.why_stuck, "/readyz": why_unready}

    def pages(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        if (path := request["PATH_INFO"]) in ("/", "/metrics"):
            return metrics(request, respond)
        # A mistyped probe must fail, and not pass for ever on the metrics.
        status, text = "404 Not Found", "there are /metrics, /livez and /readyz"
        if path in checks:
            cause = checks[path]()
            status, text = ("503 Service Unavailable", cause) if cause else ("200 OK", "ok")
        respond(status, [("Content-Type", "text/plain; charset=utf-8")])
        return [f"{printable(text)}\n".encode()]

    return pages
