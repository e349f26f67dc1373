"""Judge a picture over HTTP."""

import secrets
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.concurrency import run_in_threadpool

from memesift_console.access import Submitter
from memesift_console.api.fields import Body, Id
from memesift_console.api.problems import problems
from memesift_console.api.schemas import PICTURE_OR_MESSAGE_BODY
from memesift_console.api.turns import in_its_turn
from memesift_console.services import AppServices
from memesift_workers.domain.events import Event, KafkaRecord, parse
from memesift_workers.domain.ordering import API
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.pipeline import Pipeline

router = APIRouter()


@router.post("/judge", openapi_extra=PICTURE_OR_MESSAGE_BODY, responses=problems(429))
async def judge(
    services: AppServices, _: Submitter, body: Body, id: Annotated[Id, Query()] = ""
) -> Verdict:
    """Judge a picture's bytes, or a JSON message as on `memes.incoming`.

    With an id it is a post like any other, queued and published. Without one it is only scanned.
    It first waits for the post's earlier messages from `/api/messages`.
    A busy console answers 429, with `Retry-After`.
    """
    record = KafkaRecord(API, 0, secrets.randbits(62), 0, id.encode(), body)
    event = await in_its_turn(services, await run_in_threadpool(parse, record))
    return await services.with_pipeline(lambda pipeline: _judge(pipeline, event))


def _judge(pipeline: Pipeline, event: Event) -> Verdict:
    if event.record.key or event.message.id or event.names_post_id:
        return pipeline.run([event], "stream")[-1]
    return pipeline.run([replace(event, id=f"api:{event.digest}")], "scan")[-1]
