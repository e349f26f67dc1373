"""Google's real client against a loopback fake. Plain http means that no credentials are sought."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from memesift_core.errors import Outage, Rejected
from memesift_models.media.budget import Budget
from memesift_models.ocr.google import MAX_FRAMES, GoogleReader
from memesift_models.ocr.preprocess import preprocess
from tests.harness import scan
from tests.pictures import counting_gif, encode, note

PATH = "/v1/images:annotate"


def read(web):
    [reading] = GoogleReader(web.url).read_frames([note("hi")], Budget())
    return reading


def answer(response):
    return 200, {}, json.dumps({"responses": [response]}).encode()


def failure(status, message):
    return status, {}, json.dumps({"error": {"code": status, "message": message}}).encode()


def test_it_sends_the_frame_and_returns_the_lines(web):
    def annotate(request):
        [sent] = json.loads(request.body)["requests"]
        size = Image.open(io.BytesIO(base64.b64decode(sent["image"]["content"]))).size
        return answer(
            {"textAnnotations": [{"description": f"ONE\n{size}\n"}, {"description": "X"}]}
        )

    web.pages[PATH] = annotate
    assert read(web).lines == ("ONE", "(480, 200)")


def test_it_sends_no_credentials_over_plain_http(web):
    web.pages[PATH] = answer({})
    read(web)
    assert "authorization" not in {name.lower() for name in web.requests[0][1]}


@pytest.mark.parametrize(("code", "retryable"), [(3, False), (13, True)])
def test_an_error_for_one_picture_is_not_an_empty_caption(web, code, retryable):
    web.pages[PATH] = answer({"error": {"code": code, "message": "Bad image data."}})
    with pytest.raises(Rejected, match="Bad image data") as caught:
        read(web)
    assert caught.value.retryable is retryable


@pytest.mark.parametrize(
    "page",
    [
        failure(429, "Quota exceeded"),
        failure(403, "Quota project has no billing"),
        failure(503, "Quota service is away"),
        answer({"error": {"code": 8, "message": "Quota exceeded"}}),
    ],
)
def test_quota_and_service_errors_blame_no_picture(web, page):
    web.pages[PATH] = page
    with pytest.raises(Outage, match="Quota"):
        read(web)


def numbering(batches, refused=()):
    """Answer each image with how many were sent before it, or refuse it for the quota."""

    def annotate(request):
        start = sum(batches)
        batches.append(len(json.loads(request.body)["requests"]))
        responses = [
            {"error": {"code": 8, "message": "Quota exceeded"}}
            if number in refused
            else {"textAnnotations": [{"description": f"image{number}"}]}
            for number in range(start, sum(batches))
        ]
        return 200, {}, json.dumps({"responses": responses}).encode()

    return annotate


@pytest.mark.parametrize(("frames", "sent"), [(MAX_FRAMES, MAX_FRAMES), (200, 7)])
def test_an_animation_is_one_request_of_a_few_frames(web, frames, sent):
    web.pages[PATH] = numbering(batches := [])
    decoded = preprocess(counting_gif(frames), GoogleReader(web.url), 8)
    assert batches == [sent] and len(decoded.caption.split()) == sent
    assert decoded.partial == (sent < frames)


def test_a_retry_sends_only_the_frames_that_were_not_answered(web):
    web.pages[PATH] = numbering(batches := [], refused={1})
    reader = GoogleReader(web.url)
    with pytest.raises(Outage):
        preprocess(counting_gif(3), reader, 8)
    assert preprocess(counting_gif(3), reader, 8).caption == "image0 image3 image2"
    assert batches == [3, 1]


def test_large_frames_are_made_to_fit_one_request(web):
    def annotate(request):
        sizes.append(len(request.body))
        return numbering([])(request)

    sizes, chance = [], np.random.default_rng(0)
    web.pages[PATH] = annotate
    frames = [
        Image.fromarray(chance.integers(256, size=(1_600, 2_000, 3), dtype="u1"))
        for _ in range(MAX_FRAMES)
    ]
    assert len(GoogleReader(web.url).read_frames(frames, Budget())) == MAX_FRAMES
    assert len(sizes) == 1 and sizes[0] < 10_000_000


def test_the_setting_selects_it_and_a_spent_quota_is_waited_out(web, tmp_path):
    spent = [failure(429, "Quota exceeded")] * 2

    def annotate(request):
        [sent] = json.loads(request.body)["requests"]
        if spent:
            return spent.pop()
        if Image.open(io.BytesIO(base64.b64decode(sent["image"]["content"]))).width == 300:
            return answer({"error": {"code": 3, "message": "Bad image data."}})
        return answer({"textAnnotations": [{"description": "MEMESIFT\nTEST FLAG"}]})

    web.pages[PATH] = annotate
    good, bad = tmp_path / "good.png", tmp_path / "bad.png"
    good.write_bytes(encode(note("other words")))
    bad.write_bytes(encode(note("other words", (300, 200))))
    verdicts = scan(tmp_path / "home", good, bad, reader="google", google_endpoint=web.url)
    assert verdicts[str(good)]["caption"] == "MEMESIFT TEST FLAG"
    assert verdicts[str(bad)]["error"]["code"] == "ocr_failed"
