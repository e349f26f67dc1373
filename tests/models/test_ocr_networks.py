"""One contract for the OCR networks: on a CPU, as a GPU runs them, and behind TorchServe."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import httpx
import numpy as np
import pytest
import torch

from benchmarks.eager import Eager
from memesift import samples
from memesift_core.errors import Outage
from memesift_core.settings import Settings
from memesift_models.ocr.batched import BatchedNetworks
from memesift_models.ocr.networks import DETECTOR, RECOGNISER, CpuNetworks
from memesift_models.ocr.rapid import RapidReader
from memesift_models.ocr.served import ServedNetworks
from memesift_models.runtimes.graphed import CudaGraphRunner
from memesift_models.runtimes.onnx_module import OnnxModule
from memesift_models.runtimes.session import open_session
from memesift_models.serving import wire
from memesift_workers.ingest.readers import Readers
from tests.models.marks import needs_gpu
from tests.pictures import meme, note

LINES = [
    np.asarray(note(words, (width, 48), at=(8, 4)))
    for words, width in (("one line", 160), ("and a longer one", 320), ("or not", 160))
]


@pytest.fixture(
    scope="module", params=["cpu", "batched", "served", pytest.param("cuda", marks=needs_gpu)]
)
def networks(request):
    if request.param == "served":
        return ServedNetworks.at(request.getfixturevalue("replica").url)
    if request.param == "cpu":
        return CpuNetworks(2)
    # Only some processors have bf16, and the rest take minutes to imitate it.
    return BatchedNetworks(
        CudaGraphRunner if request.param == "cuda" else partial(Eager, kind=torch.float32)
    )


@pytest.fixture(scope="module")
def read(networks):
    return RapidReader(networks).read


def test_they_read_a_meme(read):
    lines = ("TOP WORDS", "AND MORE")
    assert read(samples.meme(samples.cat, *lines)).lines == lines


def test_they_read_a_line_that_crosses_two_tiles(read):
    assert read(note("across two tiles", (1_500, 90), at=(850, 20))).lines == ("across two tiles",)


def test_they_read_a_line_that_is_upside_down(read):
    assert read(note("standing on its head").rotate(180)).lines == ("standing on its head",)


def test_a_result_does_not_depend_on_its_batch(networks):
    tiles = [np.vstack([line, line]) for line in LINES]
    for run, arrays in ((networks.recognise, LINES), (networks.detect, tiles)):
        assert run([]) == []
        for together, array in zip(run(arrays), arrays, strict=True):
            assert np.allclose(together, run([array])[0], atol=0.05)


@pytest.fixture(
    scope="module", params=[(DETECTOR, 64), (RECOGNISER, 48)], ids=["detector", "recogniser"]
)
def onnx_run(request):
    """A graph, an input for it, and ONNX Runtime's output."""
    graph, height = request.param
    planes = np.stack([np.resize(LINES[n], (height, 160, 3)) for n in (0, 2)]).transpose(0, 3, 1, 2)
    given = np.ascontiguousarray(planes / 127.5 - 1, np.float32)
    [expected] = open_session(graph, "fp32")(given)
    return graph, given, expected


def test_pytorch_runs_a_graph_as_onnx_runtime_does(onnx_run):
    graph, given, expected = onnx_run
    assert np.abs(OnnxModule(graph)(torch.from_numpy(given)).numpy() - expected).max() < 1e-3


def test_a_graph_in_pytorch_never_waits_for_its_device(onnx_run):
    graph, given, expected = onnx_run
    # A tensor on "meta" has no values, so reading one raises. A CUDA graph forbids reading too.
    module = OnnxModule(graph).to("meta")
    assert module(torch.empty(given.shape, device="meta")).shape == expected.shape


@pytest.fixture(scope="module")
def answers(replica):
    """The server's answers to three good requests and four bad ones, sent thrice and at once."""
    good = [wire.pack_arrays("spell", [line]) for line in LINES]
    bad = [b"junk", good[0][:-1], wire.pack_arrays("find", LINES), wire.pack_arrays("sing", LINES)]
    url = f"{replica.url}/predictions/{wire.READER_NAME}"
    headers = {"Content-Type": "application/octet-stream"}
    with httpx.Client(headers=headers, trust_env=False) as http, ThreadPoolExecutor(21) as threads:
        return list(threads.map(lambda body: http.post(url, content=body), (good + bad) * 3))


def test_a_malformed_request_fails_alone(answers):
    assert [answer.status_code for answer in answers] == ([200] * 3 + [422] * 4) * 3


def test_requests_that_share_a_batch_each_get_the_right_answer(answers):
    expected = CpuNetworks().recognise(LINES) * 3
    for answer, steps in zip(filter(lambda a: a.is_success, answers), expected, strict=True):
        assert np.allclose(wire.unpack_arrays(answer.content)[1][0], steps)


def test_a_server_without_the_reader_is_an_outage_that_names_the_cure(stack):
    settings = Settings(reader="served", torchserve_url=stack.facts["torchserve_url"], threads=1)
    with closing(Readers(settings)) as readers, pytest.raises(Outage, match="MEMESIFT_READER"):
        list(readers.preprocess({"one": meme("ONE")}, 64))


def test_the_check_passes_on_a_server_with_the_reader(replica):
    ServedNetworks.at(replica.url).check()


def test_the_check_names_the_cure_on_a_server_without_the_reader(web):
    with pytest.raises(Outage, match="MEMESIFT_READER"):
        ServedNetworks.at(web.url).check()
