"""Serve a worker's `/metrics` and `/health` over HTTP."""

import threading
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.simple_server import WSGIRequestHandler, make_server

import prometheus_client
import structlog
from prometheus_client.exposition import ThreadingWSGIServer

from memesift_core.errors import UserError
from memesift_core.settings import Settings
from memesift_workers import metrics
from memesift_workers.service.servers import Servers
from memesift_workers.service.watchdog import Watchdog


class _Unlogged(WSGIRequestHandler):
    """A request handler that writes no access log."""

    def log_message(self, *_: Any) -> None:
        pass


def serve_health(settings: Settings, watchdog: Watchdog, servers: Servers) -> None:
    """Start the server in a background thread. `/health` answers 503 while the worker is stuck."""
    prometheus_client.disable_created_metrics()
    metrics.READY.set_function(lambda: watchdog.ready and servers.are_up())
    exposition = prometheus_client.make_wsgi_app()

    def app(request: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        if request["PATH_INFO"] != "/health":
            return exposition(request, start)
        stall_cause = watchdog.stall_cause()
        start("503 Stuck" if stall_cause else "200 OK", [("Content-Type", "text/plain")])
        return [(stall_cause or "ok").encode()]

    address = (settings.metrics_host, settings.metrics_port)
    try:
        server = make_server(*address, app, ThreadingWSGIServer, _Unlogged)
    except OSError as error:
        cause = f"Cannot serve metrics on port {settings.metrics_port}: {error.strerror}."
        raise UserError(f"{cause} Set MEMESIFT_METRICS_PORT.") from None
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://{settings.metrics_host}:{server.server_port}/metrics"
    structlog.get_logger().info("serving metrics", url=url)
