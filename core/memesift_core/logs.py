"""Set up logging to standard error. No caption, address or secret may go into a log."""

import logging
import sys
import traceback
from typing import TextIO

import stamina
import structlog


def set_up_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # the client also raises its errors
    # structlog's usual tracebacks print every variable, captions and passwords among them.
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=_without_values)
    stamp = structlog.processors.TimeStamper("%Y-%m-%d %H:%M:%S")
    structlog.configure(
        [structlog.processors.add_log_level, stamp, plain],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    # stamina's own hooks would log a retried call's arguments.
    stamina.instrumentation.set_on_retry_hooks([_log_wait])


def _without_values(file: TextIO, failure: structlog.typing.ExcInfo) -> None:
    """Write a traceback without the error's message, which may quote a row or a caption."""
    kind, error, frames = failure
    code = getattr(getattr(error, "orig", None), "pgcode", "")
    file.write(f"\n{''.join(traceback.format_tb(frames))}{kind.__qualname__} {code}")


def _log_wait(details: stamina.instrumentation.RetryDetails) -> None:
    structlog.get_logger().warning("waiting for a server", cause=str(details.caused_by))
