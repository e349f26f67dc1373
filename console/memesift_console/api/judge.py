"""Judge a picture over HTTP."""

import secrets
import time
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query

from memesift_console.access import Moderator
from memesift_console.api.fields import PICTURE_BODY, Body, Id
from memesift_console.services import AppServices
from memesift_workers.domain.events import KafkaRecord, parse
from memesift_workers.domain.ordering import API
from memesift_workers.domain.verdicts import Verdict
from memesift_workers.ingest.pipeline import Pipeline

router = APIRouter()


@router.post("/judge", openapi_extra=PICTURE_BODY)
async def judge(
    services: AppServices, _: Moderator, body: Body, id: Annotated[Id, Query()] = ""
) -> Verdict:
    """Judge a picture's bytes, or a JSON message as on `memes.incoming`.

    With an id it is a post like any other, queued and published. Without one it is only scanned.
    A busy console answers 429, with `Retry-After`.
    """
    record = KafkaRecord(API, 0, secrets.randbits(62), time.time_ns() // 10**6, id.encode(), body)
    return await services.with_pipeline(lambda pipeline: _judge(pipeline, record))


def _judge(pipeline: Pipeline, record: KafkaRecord) -> Verdict:
    event = parse(record)
    if record.key or event.message.id or event.names_post_id:
        return pipeline.run([event], "stream")[-1]
    return pipeline.run([replace(event, id=f"api:{event.digest}")], "scan")[-1]
