"""Take a batch of messages, as the incoming topic does."""

import json
from typing import Any

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, Field

from memesift_console.access import Submitter
from memesift_console.api.fields import Body
from memesift_console.api.problems import problems
from memesift_console.api.schemas import MAX_BATCH, MESSAGES_BODY
from memesift_console.services import AppServices
from memesift_core.errors import UserError
from memesift_workers.domain.verdicts import Error, rejected
from memesift_workers.ingest.submit import InboxFull, submit
from memesift_workers.store.database import Database

router = APIRouter()

_FULL_SECONDS = 30


class Receipt(BaseModel):
    id: str | None = Field(description="Its verdict's id, or the `post_id` that an event names.")
    error: Error | None = Field(description="Why it will be rejected, if that is plain already.")


class Receipts(BaseModel):
    messages: list[Receipt] = Field(description="One for each message, in the batch's order.")


@router.post("/messages", status_code=202, openapi_extra=MESSAGES_BODY, responses=problems(429))
async def submit_messages(services: AppServices, _: Submitter, body: Body) -> Receipts:
    """Store a batch of messages, and answer once it is durable. The verdicts follow.

    A faulty message is rejected by itself, as on the topic. After any answer but 202, send the
    whole batch again.
    """
    try:
        return await services.submitting.run(lambda: _submit(services.database, body))
    except InboxFull as full:
        raise HTTPException(429, str(full), {"Retry-After": str(_FULL_SECONDS)}) from None


def _submit(database: Database, body: bytes) -> Receipts:
    return Receipts(
        messages=[
            Receipt(id=id_, error=rejected(error).error if error else None)
            for id_, error in submit(database, _messages(body))
        ]
    )


def _messages(body: bytes) -> list[Any]:
    try:
        given = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise UserError(f"The body is not valid JSON: {error}.") from None
    messages = given.get("messages") if isinstance(given, dict) else given
    if not isinstance(messages, list):
        raise UserError('Send a JSON list of messages, or {"messages": [...]}.')
    if len(messages) > MAX_BATCH:
        limit = f"A batch holds up to {MAX_BATCH:,} messages"
        raise HTTPException(413, f"{limit}, and this one has {len(messages):,}.")
    return messages
