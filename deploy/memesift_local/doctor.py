"""Check a home's disk, device, policy, servers, models, worker and webhooks."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from kafka.admin import ConfigResource
from kafka.errors import AuthorizationError
from platformdirs import user_cache_path

from memesift_core.errors import Outage, UserError
from memesift_local import probes, status
from memesift_local.home import SERVERS, Home
from memesift_local.store import opened
from memesift_local.torchserve import served_models
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.runtimes.device import has_gpu_driver, uses_cuda
from memesift_models.serving.client import Endpoint, TorchServeAnalyzer
from memesift_models.serving.opener import Opener, try_out
from memesift_models.serving.wire import DESCRIBE
from memesift_workers.domain.policy.files import load_policy
from memesift_workers.store import schema
from memesift_workers.store.database import require_writable
from memesift_workers.stream.brokers import MAX_MESSAGE_BYTES, Brokers
from memesift_workers.webhooks import manage

_LEAST_FREE = 2 * 10**9
_SERVER_OF = {"models": "torchserve", "webhooks": "postgres"}


def run_checks(home: Home) -> Iterator[tuple[str, bool, str]]:
    """Yield each check's name, whether it passed, and what it found or the fault with its cure."""
    checks: dict[str, Callable[[Home], str]] = {
        "disk": _disk,
        "device": _device,
        "policy": lambda home: f"{load_policy(home.settings.policy).version} is sound.",
        "postgres": _postgres,
        "kafka": _kafka,
        "models": _models,
        "worker": _worker,
        "webhooks": _webhooks,
    }
    for name, check in checks.items():
        try:
            yield name, True, check(home)
        except (UserError, Outage) as error:
            setting = SERVERS.get(_SERVER_OF.get(name, name), "").upper()
            cure = f" Check the server, and MEMESIFT_{setting}." * isinstance(error, Outage)
            yield name, False, f"{error}{cure}"


def _is_idle(home: Home, server: str) -> bool:
    return server in home.own_servers and not status.is_up(home)


def _disk(home: Home) -> str:
    folders = (home.path, user_cache_path("memesift", ensure_exists=True))
    free, fullest = min((shutil.disk_usage(folder).free, folder) for folder in folders)
    if free < _LEAST_FREE:
        cure = "Free some, or lower MEMESIFT_PREVIEW_DAYS and MEMESIFT_KEEP_DAYS."
        raise UserError(f"{fullest} has only {free / 1e9:.1f} GB free. {cure}")
    return f"{free / 1e9:.0f} GB is free."


def _device(home: Home) -> str:
    settings = home.settings
    if uses_cuda(settings.device):
        return "the models run on a GPU."
    if settings.device == "auto" and has_gpu_driver():
        raise UserError(
            "There is an NVIDIA driver, but PyTorch finds no GPU. Install its CUDA build."
        )
    return f"the models run on {settings.threads} cores, in {settings.precision}."


def _postgres(home: Home) -> str:
    with opened(home, migrate=False) as database, database.begin() as connection:
        server, vector = schema.server_versions(connection)
        current, latest = schema.revisions(connection)
        if current:
            require_writable(connection)
    if server < 16 or tuple(map(int, vector.split(".")[:2])) < (0, 8):
        raise UserError(
            f"It is {server}, with pgvector {vector}. Install 16 and 0.8, or later ones."
        )
    if current != latest:
        return (
            f"its schema is {current or 'empty'}. The next worker or scan migrates it to {latest}."
        )
    return f"{server} with pgvector {vector}, and the schema is up to date."


def _kafka(home: Home) -> str:
    if _is_idle(home, "kafka"):
        return "not running. `memesift up` starts it."
    brokers = Brokers(home.settings)
    with brokers.as_outage(), closing(brokers.admin()) as admin:
        if missing := brokers.missing_topics(admin):
            raise UserError(f"There is no topic {missing[0]}. Start a worker, or create it.")
        wanted = [ConfigResource("topic", name) for name in (brokers.incoming, brokers.verdicts)]
        configs = {}
        with suppress(AuthorizationError):
            configs = admin.describe_configs(wanted, config_filter="all")["topic"]
    if "compact" in configs.get(brokers.incoming, {}).get("cleanup.policy", {}).get("value", ""):
        cure = "Set cleanup.policy=delete."
        raise UserError(f"{brokers.incoming} is compacted, so a report can erase its post. {cure}")
    for topic in (brokers.incoming, brokers.verdicts):
        if not (setting := configs.get(topic, {}).get("max.message.bytes")):
            return "the topics are there. Kafka does not show us their settings."
        if (limit := int(setting["value"])) < MAX_MESSAGE_BYTES:
            cure = f"Set its max.message.bytes to {MAX_MESSAGE_BYTES} if your cluster allows it."
            return f"the topics are there. {topic} takes messages of up to {limit:,} bytes. {cure}"
    return "the topics are there, with room for the largest picture."


def _models(home: Home) -> str:
    settings = home.settings
    if _is_idle(home, "torchserve"):
        analyzer, where = (
            Opener(settings.device, settings.precision, settings.threads)(
                ServingConfig.from_settings(settings)
            ),
            "here",
        )
    else:
        analyzer, where = TorchServeAnalyzer(settings.torchserve_url, 30), "through TorchServe"
        for name in served_models(settings):
            Endpoint(settings.torchserve_url, name, 30).post(DESCRIBE)
    try_out(analyzer)
    return f"{analyzer.describe().version} answers {where}."


def _worker(home: Home) -> str:
    if probes.check("worker", home.settings):
        return "it is in the consumer group."
    if status.is_up(home):
        raise UserError(f"It is not ready. {home.path}/logs/worker.log says why.")
    return "none runs in this home."


def _webhooks(home: Home) -> str:
    with opened(home, migrate=False) as database, database.begin() as connection:
        listed = manage.listed(connection)
    if faults := list(filter(None, map(manage.fault_of, listed))):
        cure = "Check the subscriber with `memesift webhooks test`, and that a worker runs."
        raise UserError(" ".join([*faults, cure]))
    return "each one keeps up." if listed else "there are none."
