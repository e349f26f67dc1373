"""The API answers as its OpenAPI document says, whatever schemathesis sends it.

`OPENAPI_EXAMPLES` sets the number of requests for each route, valid ones and invalid ones each.
"""

import os
from decimal import Decimal

import numpy as np
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from memesift_core.errors import Rejected
from memesift_models.bundles.manifest import TEMPLATE_WIDTH
from memesift_workers.ingest import download
from tests.site import FLAG, picture

EXAMPLES = int(os.environ.get("OPENAPI_EXAMPLES", "4"))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def without_addresses(value):
    if isinstance(value, dict):
        return {k: without_addresses(v) for k, v in value.items() if k not in ("image_url", "url")}
    return list(map(without_addresses, value)) if isinstance(value, list) else value


@pytest.fixture
def admin(site, team, stand_ins, monkeypatch):
    """A client of a console that holds a few posts, loads no model and can look up no host."""

    def refuse(*_):
        raise Rejected("url_refused", "This test fetches nothing.")

    monkeypatch.setattr(download, "_request", refuse)
    monkeypatch.setattr(
        team.services.torch, "description_vector", lambda *_: np.ones(TEMPLATE_WIDTH)
    )
    for id_ in ("", "0", "1"):
        site.post(id_, picture(FLAG))
    site.published()
    return team.client("admin")


def test_the_document_describes_bodies_errors_and_the_webhook(admin):
    document = admin.get("/openapi.json").json()
    schemathesis.openapi.from_dict(document).validate()
    judge = document["paths"]["/api/judge"]["post"]
    name = judge["requestBody"]["content"]["application/json"]["schema"]["$ref"].rpartition("/")[2]
    assert {"id", "text", "images"} <= document["components"]["schemas"][name]["properties"].keys()
    assert {"401", "403", "413", "429", "503"} <= judge["responses"].keys()
    headers = {each["name"] for each in document["webhooks"]["verdict"]["post"]["parameters"]}
    assert headers == {"webhook-id", "webhook-timestamp", "webhook-signature"}
    assert admin.options("/api/search").headers["Allow"] == "GET, POST"
    bound = document["components"]["schemas"]["UndoRequest"]["properties"]["decision"]
    greatest = int(Decimal(str(bound["exclusiveMaximum"]))) - 1
    assert "no such" in admin.post("/api/undo", json={"decision": greatest}).json()["detail"]


def test_every_answer_is_as_described(site, team, admin):
    schema = schemathesis.openapi.from_dict(admin.get("/openapi.json").json())
    login = {"Authorization": admin.headers["Authorization"]}
    operations = [each.ok() for each in schema.get_all_operations()]
    assert len(operations) > 10
    for operation in operations:
        for mode in schemathesis.GenerationMode:
            if mode.is_negative and not (operation.body or list(operation.iter_parameters())):
                continue

            @settings(
                max_examples=EXAMPLES, suppress_health_check=HealthCheck, phases=[Phase.generate]
            )
            @given(operation.as_strategy(generation_mode=mode))
            def answers_as_described(case):
                case.body = without_addresses(case.body)
                case.call_and_validate(team.url, headers=login, checks=CHECKS, proxies={"http": ""})
                site.judge_inbox()

            answers_as_described()
