"""Google's real client against a loopback fake. Plain http means that no credentials are sought."""

import base64
import io
import json

import pytest
from PIL import Image

from memesift_core.errors import Outage, Rejected
from memesift_models.ocr.google import GoogleReader
from tests.harness import scan
from tests.pictures import encode, note

PATH = "/v1/images:annotate"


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
    assert GoogleReader(web.url).read(note("hi")).lines == ("ONE", "(480, 200)")


def test_it_sends_no_credentials_over_plain_http(web):
    web.pages[PATH] = answer({})
    GoogleReader(web.url).read(note("hi"))
    assert "authorization" not in {name.lower() for name in web.requests[0][1]}


@pytest.mark.parametrize(("code", "retryable"), [(3, False), (13, True)])
def test_an_error_for_one_picture_is_not_an_empty_caption(web, code, retryable):
    web.pages[PATH] = answer({"error": {"code": code, "message": "Bad image data."}})
    with pytest.raises(Rejected, match="Bad image data") as caught:
        GoogleReader(web.url).read(note("hi"))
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
        GoogleReader(web.url).read(note("hi"))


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
