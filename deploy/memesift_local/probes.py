"""Ask each part of the stack whether it is working. Each probe blocks, up to a time-out."""

import re
import socket
import struct
from contextlib import closing

import httpx
import psycopg2

from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_local.home import reachable
from memesift_local.torchserve import served_models
from memesift_models.serving.client import Endpoint
from memesift_models.serving.wire import DESCRIBE

_SECONDS = 5
_QUEUE_SECONDS = 30
# This is an ApiVersions request, which a broker answers before any login.
_KAFKA_HELLO = struct.pack(">ihhih", 10, 18, 0, 1, -1)


def check(part: str, settings: Settings) -> bool:
    """Return whether the named part of the stack is working."""
    match part:
        case "postgres":
            return postgres(settings.database_url)
        case "kafka":
            return any(_kafka(each, settings.kafka_uses_tls) for each in settings.kafka.split(","))
        case "torchserve":
            return all(_serves(settings.torchserve_url, name) for name in served_models(settings))
        case "worker":
            return "\nmemesift_worker_ready 1" in _page(metrics_url(settings))
        case "console":
            return _page(f"{_console(settings)}/health") == "ok"
    return True  # the trainer mostly sleeps, and is restarted if it dies


def is_alive(part: str, settings: Settings) -> bool:
    """Return whether a part is working, or is only waiting for a server that is down."""
    if part == "worker":
        alive = r"^memesift_(worker_ready 1|server_up\S+ 0)"
        return bool(re.search(alive, _page(metrics_url(settings)), re.MULTILINE))
    return check(part, settings)


def console_url(settings: Settings) -> str:
    return settings.console_url.rstrip("/") or _console(settings)


def _console(settings: Settings) -> str:
    return f"http://{reachable(settings.console_host)}:{settings.console_port}"


def metrics_url(settings: Settings, port: int = 0) -> str:
    """Return the address of the metrics on a port, which by default is the worker's."""
    return f"http://{reachable(settings.metrics_host)}:{port or settings.metrics_port}/metrics"


def postgres(url: str) -> bool:
    try:
        psycopg2.connect(url, connect_timeout=_SECONDS).close()
    except psycopg2.Error:
        return False
    return True


def _kafka(broker: str, tls: bool) -> bool:
    """Return whether a Kafka broker answers.

    With TLS, this checks only that the broker listens. The worker's log says why a login fails.
    """
    host, _, port = broker.rpartition(":")
    try:
        with socket.create_connection((host.strip("[]"), int(port)), _SECONDS) as connection:
            if tls:
                return True
            connection.sendall(_KAFKA_HELLO)
            return bool(connection.recv(4))
    except OSError:
        return False


def _serves(url: str, model: str) -> bool:
    """Return whether a model's handler answers on TorchServe.

    TorchServe's own health check is not enough, because it passes before a model has loaded.
    """
    try:
        with closing(Endpoint(url, model, _QUEUE_SECONDS)) as endpoint:
            endpoint.post(DESCRIBE)
    except Outage:
        return False
    return True


def _page(url: str) -> str:
    try:
        with httpx.Client(timeout=_SECONDS, trust_env=False, verify=False) as client:
            return client.get(url).text
    except httpx.HTTPError:
        return ""
