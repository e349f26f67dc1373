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

router = APIRouter()


@router.post("/judge", openapi_extra=PICTURE_BODY)
def judge(
    services: AppServices, _: Moderator, body: Body, id: Annotated[Id, Query()] = ""
) -> Verdict:
    """Judge a picture's bytes, or a JSON message as on `memes.incoming`.

    With an id it is a post like any other, queued and published. Without one it is only scanned.
    """
    now = time.time_ns() // 10**6
    event = parse(KafkaRecord(API, 0, secrets.randbits(62), now, id.encode(), body))
    if id or event.message.id:
        return services.pipeline().run([event], "stream")[0]
    return services.pipeline().run([replace(event, id=f"api:{event.digest}")], "scan")[0]
