"""The process behind a `Judge`. It answers each line of JSON that it reads with another."""

import json
import os
import sys
from typing import Any

from memesift.connect import local_pipeline, this_home
from memesift_core.errors import Outage, UserError
from memesift_workers.ingest.files import find_pictures
from memesift_workers.ingest.pipeline import Pipeline
from memesift_workers.ingest.scan import scan, scan_message


def serve() -> None:
    """Answer until the input ends. The first answer says that the models are loaded."""
    # Whatever a library prints must not end up among the answers.
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", buffering=1) as answers:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        try:
            home = this_home()
            with local_pipeline(home, home.settings.threads) as pipeline:
                print(json.dumps({"verdicts": []}), file=answers)
                for line in sys.stdin:
                    print(json.dumps(_answer(pipeline, json.loads(line))), file=answers)
        except (UserError, Outage) as error:
            print(json.dumps(_failure(error)), file=answers)


def _answer(pipeline: Pipeline, request: dict[str, Any]) -> dict[str, Any]:
    try:
        if "paths" in request:
            verdicts = list(scan(pipeline, find_pictures(request["paths"])[0]))
        else:
            verdicts = [scan_message(pipeline, json.dumps(request["message"]).encode())]
    except (UserError, Outage) as error:
        return _failure(error)
    return {"verdicts": [each.model_dump(mode="json") for each in verdicts]}


def _failure(error: Exception) -> dict[str, Any]:
    return {"error": str(error), "is_outage": isinstance(error, Outage)}


if __name__ == "__main__":
    serve()
