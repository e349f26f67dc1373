"""The parameters and bodies that several routes take."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import BeforeValidator, Field

from memesift_console.rendering import Text
from memesift_workers.domain.messages import MAX_ID

Id = Annotated[
    Text,
    Field(max_length=MAX_ID),
    BeforeValidator(lambda id_: str(id_) if type(id_) is int else id_),
]
Limit = Annotated[int, Query(ge=1, le=200)]
# OpenAPI gives the bound as a float, which is exact only this far.
Number = Annotated[int, Field(ge=0, lt=2**53)]


async def _body(request: Request) -> bytes:
    """Return the request's body, or the first file of a form."""
    if request.headers.get("content-type", "").startswith("multipart/"):
        files = [part for part in (await request.form()).values() if not isinstance(part, str)]
        return await files[0].read() if files else b""
    return await request.body()


Body = Annotated[bytes, Depends(_body)]
