"""Configure TorchServe to serve one bundle, and the OCR networks if the settings ask for them."""

import json
import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from memesift_core.settings import Settings
from memesift_local.command import Command
from memesift_local.home import LOOPBACK, Home
from memesift_local.java import java_command, write_properties
from memesift_models.bundles.bundle import ServingConfig
from memesift_models.runtimes.device import uses_cuda
from memesift_models.runtimes.graphs import picture_graph, picture_of, trained_graphs
from memesift_models.serving.wire import MAX_REQUEST_BYTES, MODEL_NAME, READER_NAME
from memesift_models.text.tokens import Windows

_LOG_CONFIG = Path(__file__).with_name("torchserve_log4j2.xml")


def served_models(settings: Settings) -> dict[str, str]:
    """Map the name of each model that TorchServe serves to its handler's module."""
    reader = {READER_NAME: "memesift_models.ocr.handler"} if settings.reader == "served" else {}
    return {MODEL_NAME: "memesift_workers.service.model_handler", **reader}


def prepare_models(settings: Settings) -> int:
    """Download and export the models, and return the number of GPUs that they will use.

    `up` calls this before it starts TorchServe, so that the user sees the progress.
    """
    gpus = 0
    for bundle in ServingConfig.from_settings(settings).bundles():
        Windows(bundle.manifest.encoders)
        if uses_cuda(settings.device):
            import torch

            from memesift_models.network.network import Network

            Network.trained(bundle)
            gpus = torch.cuda.device_count()
        else:
            picture_graph(*picture_of(bundle), settings.precision)
            trained_graphs(bundle)
    return gpus


def command(home: Home) -> Command:
    """Write TorchServe's configuration, and return the command that runs it.

    The command starts Java directly, because TorchServe's launcher passes on no signals. Run it
    with `become`, since its paths hold this process's id.
    """
    settings, ports = home.settings, home.ports
    gpus = prepare_models(settings)
    shutil.rmtree(home.path / "torchserve", ignore_errors=True)
    folder = home.folder("torchserve")
    (folder / "tmp").mkdir()
    models = served_models(settings)
    for name, handler in models.items():
        _write_model(folder / "store" / name, handler, settings, gpus)
    write_properties(
        folder / "config.properties",
        {
            "inference_address": f"http://{settings.serve_host}:{ports['serve']}",
            "management_address": f"http://{LOOPBACK}:{ports['serve_admin']}",
            "metrics_address": f"http://{LOOPBACK}:{ports['serve_metrics']}",
            "grpc_inference_address": LOOPBACK,
            "grpc_inference_port": ports["serve_grpc"],
            "grpc_management_address": LOOPBACK,
            "grpc_management_port": ports["serve_grpc_admin"],
            # Tokens are off because they expire hourly and change at each start. To make up for
            # that, the model API is off too, so TorchServe can load nothing but our models.
            "disable_token_authorization": "true",
            "enable_model_api": "false",
            "allowed_urls": "none",
            "load_models": ",".join(f"{name}={name}" for name in models),
            "number_of_gpu": gpus,
            "max_request_size": MAX_REQUEST_BYTES,
            "max_response_size": MAX_REQUEST_BYTES,
            "job_queue_size": 1_000,
            "metrics_mode": "prometheus",
            "disable_system_metrics": "true",
        },
    )
    package = Path(find_spec("ts").origin).parent  # type: ignore[union-attr, arg-type]
    # TorchServe's sockets go here. A path through the home could be too long for a socket.
    scratch = f"/proc/{os.getpid()}/cwd/tmp"
    arguments = [
        *java_command("768m", package / "frontend"),
        f"-Dmodel_server_home={package.parent}",
        f"-Djava.io.tmpdir={scratch}",
        f"-Dlog4j.configurationFile={_LOG_CONFIG}",
        *("org.pytorch.serve.ModelServer", "--python", sys.executable, "-ncs"),
        *("-f", "config.properties", "-s", "store"),
    ]
    return Command(arguments, folder, settings.environment())


def _write_model(folder: Path, handler: str, settings: Settings, gpus: int) -> None:
    (folder / "MAR-INF").mkdir(parents=True)
    model = {
        "modelName": folder.name,
        "modelVersion": "1",
        "handler": handler,
        "configFile": "config.yaml",
    }
    (folder / "MAR-INF/MANIFEST.json").write_text(json.dumps({"runtime": "python", "model": model}))
    config = {
        # On a CPU, one process with a thread for each core shares one copy of the weights.
        "minWorkers": gpus or 1,
        "maxWorkers": gpus or 1,
        "deviceType": "gpu" if gpus else "cpu",
        "batchSize": 32,
        "maxBatchDelay": 2,
        "startupTimeout": 300,
        "handler": settings.model_dump(
            mode="json", include={"bundle", "bundle_alone", "device", "precision", "threads"}
        ),
    }
    (folder / "config.yaml").write_text(json.dumps(config))
