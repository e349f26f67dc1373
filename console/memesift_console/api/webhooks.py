"""Describe for OpenAPI the request that memesift makes to a webhook's subscriber."""

from typing import Annotated

from fastapi import APIRouter, Body, Header

from memesift_workers.webhooks.payload import PingPayload, VerdictPayload

router = APIRouter()


@router.post(
    "verdict",
    status_code=204,
    response_description="Any 2xx status takes the delivery.",
    responses={"default": {"description": "Any other status has it sent again after a wait."}},
)
def delivery(
    payload: Annotated[VerdictPayload | PingPayload, Body(discriminator="type")],
    webhook_id: Annotated[str, Header(description="The same in every attempt.")],
    webhook_timestamp: Annotated[int, Header(description="This attempt's Unix time.")],
    webhook_signature: Annotated[
        str, Header(description="`v1,` and a base64 HMAC-SHA256. Two are parted by a space.")
    ],
) -> None:
    """Receive one verdict, signed as Standard Webhooks specifies.

    Verdicts come in order and at least once. The next is sent only when this one has been taken.
    """
