"""Describe for OpenAPI the bodies that routes read by themselves, so that FastAPI cannot."""

from typing import Any

from fastapi import FastAPI

from memesift_workers.domain.messages import MessageWithPictures

MAX_BATCH = 1_000

_REFERENCE = "#/components/schemas/{model}"
_MESSAGE = {"$ref": _REFERENCE.format(model=MessageWithPictures.__name__)}
_LIST = {"type": "array", "items": _MESSAGE, "maxItems": MAX_BATCH}
_WRAPPED = {"type": "object", "properties": {"messages": _LIST}, "required": ["messages"]}
_PICTURE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


def _body(content: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": content}}


PICTURE_BODY = _body(_PICTURE)
PICTURE_OR_MESSAGE_BODY = _body({"application/json": {"schema": _MESSAGE}} | _PICTURE)
MESSAGES_BODY = _body({"application/json": {"schema": {"oneOf": [_LIST, _WRAPPED]}}})


def add_message_schema(app: FastAPI) -> None:
    """Make the app's OpenAPI document hold the message's schema, to which these bodies refer."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        message = MessageWithPictures.model_json_schema(ref_template=_REFERENCE)
        schemas = message.pop("$defs") | {MessageWithPictures.__name__: message}
        document["components"]["schemas"] |= schemas
        return document

    app.openapi = openapi  # type: ignore[method-assign]
