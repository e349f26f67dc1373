"""Serve the console's metrics on a port of their own, which needs no login and is not public."""

import prometheus_client
import structlog
from prometheus_client import CollectorRegistry, Counter, Histogram

from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_workers import metrics


def serve_metrics(settings: Settings) -> None:
    """Start the server in a background thread.

    It leaves out the gauges. Only workers measure those, and a zero would hide their absence.
    """
    prometheus_client.disable_created_metrics()
    registry = CollectorRegistry()
    for metric in vars(metrics).values():
        if isinstance(metric, Counter | Histogram):
            registry.register(metric)
    host, port = settings.metrics_host, settings.console_metrics_port
    try:
        server, _ = prometheus_client.start_http_server(port, host, registry)
    except OSError as error:
        cause = f"Cannot serve metrics on port {port}: {error.strerror}."
        raise UserError(f"{cause} Set MEMESIFT_CONSOLE_METRICS_PORT.") from None
    url = f"http://{host}:{server.server_port}/metrics"
    structlog.get_logger().info("serving metrics", url=url)
