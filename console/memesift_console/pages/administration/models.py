"""The page of models: what is live, the other bundles, and the retrains."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from memesift_console.access import Admin, LoggedInAdmin
from memesift_console.pages.administration.forms import admin_page
from memesift_console.pages.forms import Before, Field, done
from memesift_console.services import AppServices
from memesift_models.bundles.bundle import ServingConfig
from memesift_workers.administration import retrain_requests
from memesift_workers.service import promotions
from memesift_workers.service.live_bundle import fetch_bundle
from memesift_workers.store import bundles, retrainings

router = APIRouter()

_ROWS = 10


@router.get("/models")
def models_page(
    request: Request, services: AppServices, _: Admin, before: Before = None
) -> Response:
    with services.database.begin() as connection:
        status = retrain_requests.status(connection)
        runs = retrainings.newest(connection, before, _ROWS + 1)
        return admin_page(
            request,
            "models",
            bundles=promotions.known_bundles(connection, services.configured),
            standing=bundles.promotion(connection),
            promotions=bundles.promotions(connection, _ROWS),
            status=status,
            runs=runs[:_ROWS],
            has_more=len(runs) > _ROWS,
        )


@router.post("/models/use")
def use(
    services: AppServices,
    user: LoggedInAdmin,
    version: Field,
    alone: Annotated[bool, Form()] = False,
) -> Response:
    """Make a stored bundle live, or the configured one."""
    own = services.configured.bundle
    with services.database.begin() as connection:
        bundle = own if version == own.manifest.version else fetch_bundle(connection, version)
        config = ServingConfig(bundle, alone)
        promotions.make_live(connection, config, services.configured, user.name)
    return done("/models", f"{version} is live. The model servers switch to it within seconds.")


@router.post("/models/rollback")
def roll_back(
    services: AppServices, user: LoggedInAdmin, promotion: Annotated[int, Form()]
) -> Response:
    with services.database.begin() as connection:
        promotions.roll_back(connection, user.name, promotion)
    return done("/models", "Rolled back. The model servers switch within seconds.")
