"""Run an ONNX graph on one core, with the library that suits this processor.

Parallelism comes from running several items at once, which keeps every core busy and makes a
result independent of the batch that it came in.
"""

import sys
import threading
from collections.abc import Callable
from pathlib import Path

import numpy as np

from memesift_core.hardware import Precision

# Takes a graph's inputs in order and returns its outputs. Safe to call from several threads.
Session = Callable[..., list[np.ndarray]]


def open_session(graph: Path, precision: Precision, threads: int = 1) -> Session:
    """Load a graph for up to `threads` callers at once.

    For bf16, the runtime converts the graph. For int8, the graph must be quantised already.
    """
    return _openvino(graph, threads) if precision == "bf16" else _onnxruntime(graph)


def _onnxruntime(graph: Path) -> Session:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every input shape
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    names = [item.name for item in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


def _openvino(graph: Path, threads: int) -> Session:
    # OpenVINO's converter reports usage when imported. The runtime does without it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    import openvino

    options = {
        "INFERENCE_PRECISION_HINT": "bf16",
        "NUM_STREAMS": threads,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
    }
    model = openvino.Core().compile_model(graph, "CPU", options)
    local = threading.local()

    def run(*inputs: np.ndarray) -> list[np.ndarray]:
        if not hasattr(local, "request"):
            local.request = model.create_infer_request()
        return list(local.request.infer(inputs, share_inputs=True).to_tuple())

    # Two threads that make OpenVINO's first call at once can deadlock, one holding a C++ static's
    # guard and the other the GIL. So that call is made here.
    run(*(np.zeros(port.shape, port.element_type.to_dtype()) for port in model.inputs))
    return run
