"""Logging, to standard error. No caption, address or secret belongs in it."""

import logging
import sys

import stamina
import structlog


def set_up_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("kafka").setLevel(logging.CRITICAL)  # its errors are raised to us as well
    structlog.configure(logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    # stamina's own hooks would log a retried call's arguments.
    stamina.instrumentation.set_on_retry_hooks([_log_wait])


def _log_wait(details: stamina.instrumentation.RetryDetails) -> None:
    structlog.get_logger().warning("waiting for a server", cause=str(details.caused_by))
