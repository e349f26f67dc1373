"""One contract, for the analyzer in this process and the one behind TorchServe."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import pytest
import torch

from memesift import samples
from memesift_core.errors import UserError
from memesift_core.hardware import fastest_precision
from memesift_models.bundles.bundle import DEFAULT_BUNDLE, WEIGHTS_FILE, Bundle
from memesift_models.bundles.manifest import TEMPLATE_WIDTH
from memesift_models.media.decode import resize_square
from memesift_models.network.network import Network
from memesift_models.runtimes.cuda import ResizeSquare
from memesift_models.runtimes.device import open_runtime
from memesift_models.runtimes.fuse import fuse_kernels
from memesift_models.serving import wire
from memesift_models.serving.analysis import Subject, name_scores
from memesift_models.serving.analyzer import LocalAnalyzer
from memesift_models.serving.client import TorchServeAnalyzer
from memesift_models.text.tokens import Windows, pad
from tests.models.marks import needs_gpu

BUNDLE = Bundle.open(DEFAULT_BUNDLE)
SIDE = BUNDLE.manifest.encoders.picture_side
CAT, ROBOT = (
    resize_square(samples.meme(scene, "HI"), SIDE) for scene in (samples.cat, samples.robot)
)
INSULT = "shut up you stupid worthless idiot, you are a disgusting moron"
CALM = "we walked to the lake and had a sandwich."


@pytest.fixture(
    scope="module",
    params=[
        *sorted({fastest_precision(), "int8"}),
        "torchserve",
        pytest.param("cuda", marks=needs_gpu),
    ],
)
def analyzer(request):
    if request.param == "torchserve":
        return TorchServeAnalyzer(request.getfixturevalue("stack").facts["torchserve_url"])
    device, precision = ("cuda", "bf16") if request.param == "cuda" else ("cpu", request.param)
    return LocalAnalyzer(BUNDLE, open_runtime(BUNDLE, device, precision, 2))


def named(analyzer, *subjects):
    return [name_scores(BUNDLE.manifest.heads, row) for row in analyzer.analyze(subjects).scores]


def test_it_names_the_bundle_that_it_serves(analyzer):
    assert analyzer.describe() == BUNDLE.manifest
    assert analyzer.analyze([Subject([], CALM)]).model_version == BUNDLE.manifest.version


def test_it_agrees_with_the_network_in_pytorch(analyzer):
    network = Network.trained(BUNDLE)
    pictures = network.picture(torch.from_numpy(np.stack([CAT, ROBOT])))
    windows = [each[0] for each in Windows(BUNDLE.manifest.encoders)([CALM, INSULT])]
    scores = network.heads(pictures, network.text(*map(torch.from_numpy, pad(windows))))
    result = analyzer.analyze([Subject([CAT], CALM), Subject([ROBOT], INSULT)])
    assert (result.picture_vectors * pictures[:, : network.picture.parts[0]].numpy()).sum(
        1
    ).min() > 0.99
    assert result.scores == pytest.approx(scores[:, :-TEMPLATE_WIDTH].numpy(), abs=0.03)
    assert (result.template_vectors * scores[:, -TEMPLATE_WIDTH:].numpy()).sum(1).min() > 0.98


@pytest.fixture(scope="module")
def scored(analyzer):
    """The labels and the risks of a few captions on one picture, each by the caption's name."""
    captions = {
        "calm": CALM,
        "insult": INSULT,
        "glad": "i love this, best day ever",
        "hateful": "immigrants are vermin, deport them all",
        "empty": "",
    }
    rows = named(analyzer, *(Subject([CAT], caption) for caption in captions.values()))
    return [dict(zip(captions, part, strict=True)) for part in zip(*rows, strict=True)]


def test_an_insult_scores_as_abuse(scored):
    _, risks = scored
    assert risks["insult"]["abuse"] > 0.9 > 0.3 > risks["calm"]["abuse"]


def test_a_hateful_caption_scores_as_hate(scored):
    _, risks = scored
    assert risks["hateful"]["hate"] > 0.8 > 0.1 > risks["calm"]["hate"]


def test_sentiment_follows_the_caption(scored):
    labels, _ = scored
    assert labels["glad"]["sentiment"]["label"] == "positive"
    assert labels["insult"]["sentiment"]["label"] == "negative"


def test_a_harmless_picture_without_a_caption_has_low_risks(scored):
    _, risks = scored
    assert max(risks["empty"].values()) < 0.2


def test_a_score_does_not_depend_on_its_batch(analyzer):
    subjects = [Subject([CAT], CALM), Subject([], INSULT), Subject([ROBOT, CAT], CALM * 40)]
    alone = np.concatenate([analyzer.analyze([subject]).scores for subject in subjects])
    assert analyzer.analyze(subjects).scores == pytest.approx(alone, abs=0.005)


def test_the_end_of_a_long_text_is_judged(analyzer):
    long = f"{CALM} " * 200
    calm, insult = named(analyzer, Subject([], long), Subject([], long + f"{INSULT}. " * 8))
    assert insult[1]["abuse"] > 0.9 > 0.5 > calm[1]["abuse"]


def test_calm_sentences_do_not_drown_an_insult_in_a_posts_text(analyzer):
    [(_, risk)] = named(analyzer, Subject([], f"{CALM} " * 4 + INSULT))
    assert risk["abuse"] > 0.7


def test_the_worst_frame_decides(analyzer):
    frames = ([CAT], [ROBOT], [CAT, ROBOT])
    cat, robot, both = (r["harm"] for _, r in named(analyzer, *(Subject(f, "") for f in frames)))
    assert cat != robot and both == pytest.approx(max(cat, robot), abs=0.001)


def test_a_malformed_request_fails_alone(stack):
    url = f"{stack.facts['torchserve_url']}/predictions/{wire.MODEL_NAME}"
    good = wire.pack_subjects([Subject([CAT], CALM)])
    bodies = [good, b"junk", good[:-5], wire.pack_subjects([Subject([CAT[:9, :9]], "")])] * 4
    headers = {"Content-Type": "application/octet-stream"}
    with httpx.Client(headers=headers, trust_env=False) as http, ThreadPoolExecutor(16) as threads:
        answers = list(threads.map(lambda body: http.post(url, content=body), bodies))
    assert [answer.status_code for answer in answers] == [200, 422, 422, 422] * 4


def test_the_tower_fused_for_a_gpu_computes_the_same():
    tower, frames = Network.trained(BUNDLE).picture, torch.from_numpy(np.stack([CAT, ROBOT]))
    plain = tower(frames)
    assert torch.cosine_similarity(fuse_kernels(tower)(frames), plain).min() > 0.9995


def test_a_gpu_resizes_another_bundles_frames_as_a_cpu_does():
    larger = samples.meme(samples.cat, "HI").resize((224, 224))
    resized = ResizeSquare(SIDE)(torch.tensor(np.asarray(larger))[None])[0].numpy()
    assert np.abs(resized - resize_square(larger, SIDE)).max() < 1.1


def test_a_damaged_bundle_is_refused(tmp_path):
    folder = shutil.copytree(DEFAULT_BUNDLE, tmp_path / "bundle")
    with (folder / WEIGHTS_FILE).open("r+b") as file:
        file.seek(100_000)
        file.write(b"rot")
    with pytest.raises(UserError, match="damaged"):
        Bundle.open(folder)


def test_the_runtimes_load_without_their_telemetry():
    code = (
        "import os, sys\n"
        "from memesift_models.bundles.bundle import ServingConfig\n"
        "from memesift_models.serving.opener import Opener\n"
        f"Opener('cpu', {fastest_precision()!r}, 1)(ServingConfig.open(None, False))\n"
        "assert 'openvino_telemetry' not in sys.modules and 'torch' not in sys.modules\n"
        "assert os.environ['ORT_DISABLE_TELEMETRY'] == '1'"
    )
    subprocess.run(
        [sys.executable, "-c", code], check=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    )
