"""Serves a component's Prometheus metrics."""

import logging

from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

from driftsieve.errors import DriftsieveError

log = logging.getLogger(__name__)


def serve_metrics(
    registry: CollectorRegistry, host: str, port: int | None, usual_port: int
) -> None:
    """Listen on `port`. Without one, take `usual_port`, or any if a sibling process has that."""
    ProcessCollector(registry=registry)
    for attempt in (usual_port, 0) if port is None else (port,):
        try:
            server, _ = start_http_server(attempt, host, registry)
        except (OSError, UnicodeError) as error:
            failure = f"cannot serve metrics on {host}:{attempt}: {error}"
        else:
            log.info("metrics at http://%s:%d/metrics", host, server.server_port)
            return
    raise DriftsieveError(failure)
