"""Logs go to standard error: readable on a terminal, and one JSON object a line anywhere else."""

import json
import logging
import sys
from datetime import UTC, datetime


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def log_event(log: logging.Logger, event: str, **fields: object) -> None:
    """Something that an audit looks for. In JSON, each field is a key of its own."""
    details = "".join(f" {name}={value!r}" for name, value in fields.items())
    log.info("%s%s", event, details, extra={"fields": {"event": event, **fields}})


def start_logging(style: str, level: str) -> None:
    """The level is that of steplens. Libraries log only warnings and errors, since their other lines can hold URLs."""
    is_text = style == "text" or (style == "auto" and sys.stderr.isatty())
    log_with(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s") if is_text else JsonFormatter())
    logging.getLogger("steplens").setLevel(level.upper())
    for repeats_our_errors in ("urllib3", "clickhouse_connect"):
        logging.getLogger(repeats_our_errors).setLevel(logging.ERROR)


def log_with(formatter: logging.Formatter | None) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)


def current_formatter() -> logging.Formatter | None:
    """For a child process to log in the same way."""
    return next((handler.formatter for handler in logging.root.handlers), None)
