"""Answer as OpenAI's moderation endpoint does, so that its clients need only another address."""

import json
import secrets
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from memesift_console.access import Submitter
from memesift_console.api.problems import ON_EVERY_ROUTE, problems
from memesift_console.services import AppServices
from memesift_core.errors import Outage, UserError
from memesift_workers.domain.events import Event, KafkaRecord, parse
from memesift_workers.domain.messages import MAX_TEXT
from memesift_workers.domain.ordering import API
from memesift_workers.domain.policy.default import DEFAULT_THRESHOLDS
from memesift_workers.domain.posts import Post
from memesift_workers.domain.verdicts import Action, Reason
from memesift_workers.ingest.judge_only import judge_only
from memesift_workers.ingest.pipeline import Pipeline

router = APIRouter()

MAX_INPUTS = 100
MAX_CHARACTERS = 2 * MAX_TEXT

# Each of OpenAI's categories, with the risk that scores it, or None if nothing judges it.
CATEGORY_RISKS: dict[str, str | None] = {
    "harassment": "abuse",
    "hate": "hate",
    **dict.fromkeys(
        (
            *("harassment/threatening", "hate/threatening", "illicit", "illicit/violent"),
            *("self-harm", "self-harm/instructions", "self-harm/intent"),
            *("sexual", "sexual/minors", "violence", "violence/graphic"),
        )
    ),
}


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class ImageUrl(BaseModel):
    url: str = Field(min_length=1, description="An address, or a data URL in base64.")


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageUrl


Part = Annotated[TextPart | ImagePart, Field(discriminator="type")]


class ModerationRequest(BaseModel):
    input: str | list[str] | list[Part] = Field(
        description="A text, several texts that each get a result, or the parts of one post."
    )
    model: str | None = Field(None, description="It is ignored.")


class OwnVerdict(BaseModel):
    action: Action
    reasons: list[Reason]
    risk: dict[str, float]


class Result(BaseModel):
    flagged: bool = Field(description="True unless memesift would allow the post.")
    categories: dict[str, bool]
    category_scores: dict[str, float]
    category_applied_input_types: dict[str, list[Literal["text", "image"]]] = Field(
        description="It is empty for a category that memesift does not judge."
    )
    memesift: OwnVerdict


class ModerationResponse(BaseModel):
    id: str
    model: str
    results: list[Result]


class OpenAIError(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class OpenAIProblem(BaseModel):
    error: OpenAIError


_PROBLEMS = {
    code: each | {"model": OpenAIProblem} for code, each in (ON_EVERY_ROUTE | problems(429)).items()
}


@router.post("/moderations", responses=_PROBLEMS)
async def moderate(
    services: AppServices, _: Submitter, request: ModerationRequest
) -> ModerationResponse:
    """Judge texts, or one post of text and pictures, and store nothing."""
    messages = _messages(request.input)
    return await services.with_pipeline(lambda pipeline: _moderate(pipeline, messages))


def _messages(given: str | list[str] | list[Part]) -> list[dict[str, Any]]:
    inputs = [given] if isinstance(given, str) else given
    if not 0 < len(inputs) <= MAX_INPUTS:
        raise UserError(f"`input` must have from 1 to {MAX_INPUTS} entries.")
    texts = [each for each in inputs if isinstance(each, str)]
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise UserError(f"`input` may have up to {MAX_CHARACTERS:,} characters in all.")
    urls = [each.image_url.url for each in inputs if isinstance(each, ImagePart)]
    images = [{"base64" if url[:5].lower() == "data:" else "url": url} for url in urls]
    texts = texts or ["\n".join(each.text for each in inputs if isinstance(each, TextPart))]
    # OpenAI takes an empty text too.
    return [{"text": text or ("" if images else " "), "images": images} for text in texts]


def _moderate(pipeline: Pipeline, messages: list[dict[str, Any]]) -> ModerationResponse:
    events = [_event(each) for each in messages]
    posts = judge_only(pipeline, events)
    for error in filter(
        None, (each.error for post in posts for each in post.finding.each_picture())
    ):
        # A client retries a 503, which helps only if the fault is ours.
        raise (Outage if error.code == "model_failed" else UserError)(error.message)
    model = f"memesift-{posts[0].finding.model_version}"
    return ModerationResponse(
        id=f"modr-{secrets.token_hex(16)}", model=model, results=list(map(_result, posts))
    )


def _event(message: dict[str, Any]) -> Event:
    event = parse(KafkaRecord(API, 0, 0, 0, None, json.dumps(message).encode()))
    if event.error:
        raise UserError(event.error.message)
    return event


def _result(post: Post) -> Result:
    finding, risk = post.finding, post.finding.risk or {}
    flagged, codes = finding.action != "allow", {reason.code for reason in finding.reasons}
    applied: list[Literal["text", "image"]] = ["text"]  # a picture's caption counts as text

    def is_true(name: str | None) -> bool:
        is_high = name in risk and risk[name] > DEFAULT_THRESHOLDS[name]
        return flagged and (name in codes or is_high)

    return Result(
        flagged=flagged,
        categories={each: is_true(name) for each, name in CATEGORY_RISKS.items()},
        category_scores={each: risk.get(name or "", 0.0) for each, name in CATEGORY_RISKS.items()},
        category_applied_input_types={
            each: applied if name in risk else [] for each, name in CATEGORY_RISKS.items()
        },
        memesift=OwnVerdict(action=finding.action, reasons=finding.reasons, risk=risk),
    )
