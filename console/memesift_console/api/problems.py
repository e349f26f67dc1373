"""Describe the API's error answers, for OpenAPI."""

from typing import Any

from pydantic import BaseModel, Field

_MEANINGS = {
    400: "The request cannot be carried out.",
    401: "The token is missing or not valid.",
    403: "The token's role may not do this.",
    404: "No post has this id.",
    409: "Something has changed since you saw it.",
    413: "The request is past a limit, which the answer names.",
    422: "A parameter or a field is malformed.",
    429: "memesift is busy. `Retry-After` gives the seconds to wait.",
    503: "A server is not answering. Try again.",
}


class Problem(BaseModel):
    detail: str = Field(description="The cause, in words.")


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return the `responses` of a route that may answer with these statuses."""
    return {status: {"model": Problem, "description": _MEANINGS[status]} for status in statuses}


ON_EVERY_ROUTE = problems(400, 401, 403, 413, 422, 503)
