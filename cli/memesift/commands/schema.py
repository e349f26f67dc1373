"""Print the JSON Schema of a message or a verdict, for `memesift schema`."""

import json

from memesift_core.errors import UserError
from memesift_workers.domain.messages import MessageWithPictures
from memesift_workers.domain.verdicts import Verdict


def print_schema(name: str) -> None:
    if name == "verdict":
        schema = Verdict.model_json_schema(mode="serialization")
    elif name == "message":
        schema = MessageWithPictures.model_json_schema()
    else:
        raise UserError("There are two schemas: message and verdict.")
    print(
        json.dumps({"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}, indent=2)
    )
