"""The log on standard error, as text or as one JSON object a line."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

LogFormat = Literal["text", "json"]
LogLevel = Literal["debug", "info", "warning", "error"]

# They log each failed attempt many times a second; we say once what matters.
_CLIENTS = ("aiokafka", "asyncio", "faust", "mode", "driftsieve.agents.faust_driver")

log = logging.getLogger("driftsieve")
_subject: ContextVar[dict[str, Any]] = ContextVar("subject", default={})  # noqa: B039
_is_json = False


def start_logs(form: LogFormat = "text", level: LogLevel = "info") -> None:
    """Log our own lines from `level` up, and other libraries' errors. It can be called again."""
    global _is_json
    _is_json, handler = form == "json", logging.StreamHandler()
    handler.setFormatter(_json_formatter() if _is_json else _TextFormatter())
    handler.addFilter(_add_subject)
    logging.basicConfig(handlers=[handler], level=logging.ERROR, force=True)
    log.setLevel(level.upper())
    # Below warnings the clients would log what they send and receive: records and logins.
    for name in _CLIENTS:
        logging.getLogger(name).setLevel(logging.WARNING if level == "debug" else logging.NOTSET)
    quiet_clients()
    logging.getLogger("driftsieve.librdkafka").propagate = level == "debug"
    if _is_json:
        _capture_what_python_prints()


def quiet_clients() -> None:
    """Silence those of the Kafka clients that were given no level."""
    for logger in map(logging.getLogger, _CLIENTS):
        logger.setLevel(logger.level or logging.CRITICAL)


def log_last_line(message: str) -> bool:
    """Log why the process ends, if the log is JSON. If not, the caller prints it."""
    if _is_json:
        log.critical("%s", message)
    return _is_json


def from_now_about(**fields: Any) -> None:
    """Add fields, such as `monitor`, to the later lines of this thread and of its new tasks."""
    _subject.set(_subject.get() | fields)


@contextmanager
def about(**fields: Any) -> Iterator[None]:
    """Add fields to the lines that are logged inside."""
    token = _subject.set(_subject.get() | fields)
    try:
        yield
    finally:
        _subject.reset(token)


def _add_subject(record: logging.LogRecord) -> bool:
    record.__dict__ = _subject.get() | record.__dict__
    return True


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        """One agent can run many monitors, and each has a partition 0."""
        monitor = f"[{name}] " if (name := record.__dict__.get("monitor")) else ""
        return f"{self.formatTime(record)} {record.levelname} {monitor}{record.message}"


def _json_formatter() -> logging.Formatter:
    from pythonjsonlogger.json import JsonFormatter

    names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
    return JsonFormatter(
        "%(levelname)s %(name)s %(message)s", rename_fields=names, timestamp="time"
    )


def _capture_what_python_prints() -> None:
    def uncaught(kind: Any, error: Any, trace: Any) -> None:
        log.critical("uncaught %s", kind.__name__, exc_info=(kind, error, trace))

    def in_background(raised: Any) -> None:
        if (kind := raised.exc_type) is not SystemExit:
            trace = kind, raised.exc_value, raised.exc_traceback
            log.error("uncaught %s in the background", kind.__name__, exc_info=trace)

    logging.captureWarnings(True)
    logging.getLogger("py.warnings").setLevel(logging.WARNING)
    sys.excepthook = uncaught
    threading.excepthook = sys.unraisablehook = in_background
