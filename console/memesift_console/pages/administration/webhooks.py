"""The page of webhooks."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Form, Request, Response
from sqlalchemy import Connection

from memesift_console.access import Admin, LoggedInAdmin
from memesift_console.pages.administration.forms import Key, admin_page
from memesift_console.pages.forms import Field, Number, done
from memesift_console.services import AppServices
from memesift_workers.domain.verdicts import Action
from memesift_workers.store import sent_forms
from memesift_workers.webhooks import manage

router = APIRouter()


@router.get("/webhooks")
def webhooks_page(request: Request, services: AppServices, _: Admin) -> Response:
    with services.database.begin() as connection:
        return _page(request, connection)


@router.post("/webhooks")
def add(
    request: Request,
    services: AppServices,
    user: LoggedInAdmin,
    url: Field,
    key: Key,
    actions: Annotated[list[Action] | None, Form()] = None,
) -> Response:
    with services.database.begin() as connection:
        sent_forms.use_up(connection, key)
        number, secret = manage.add(connection, user.name, url.strip(), actions or ())
        return _page(request, connection, number=number, secret=secret)


@router.post("/webhooks/{number}/test")
def ping(services: AppServices, _: LoggedInAdmin, number: Number) -> Response:
    manage.ping(services.database, number)
    return done("/webhooks", f"Webhook {number} took the ping.")


@router.post("/webhooks/{number}/rotate")
def rotate(
    request: Request, services: AppServices, user: LoggedInAdmin, number: Number, key: Key
) -> Response:
    with services.database.begin() as connection:
        sent_forms.use_up(connection, key)
        secret = manage.rotate_secret(connection, user.name, number)
        return _page(request, connection, number=number, secret=secret)


@router.post("/webhooks/{number}/move")
def move(services: AppServices, user: LoggedInAdmin, number: Number, url: Field) -> Response:
    with services.database.begin() as connection:
        manage.move(connection, user.name, number, url.strip())
    return done("/webhooks", f"Webhook {number} has its new address.")


@router.post("/webhooks/{number}/skip")
def skip(services: AppServices, user: LoggedInAdmin, number: Number, key: Key) -> Response:
    with services.database.begin() as connection:
        sent_forms.use_up(connection, key)
        manage.skip(connection, user.name, number)
    return done("/webhooks", f"Webhook {number} goes on with the next verdict.")


@router.post("/webhooks/{number}/remove")
def remove(services: AppServices, user: LoggedInAdmin, number: Number) -> Response:
    with services.database.begin() as connection:
        manage.remove(connection, user.name, number)
    return done("/webhooks", f"Removed webhook {number}.")


def _page(request: Request, connection: Connection, **values: Any) -> Response:
    listed = [(each, manage.fault_of(each)) for each in manage.listed(connection)]
    return admin_page(request, "webhooks", webhooks=listed, actions=get_args(Action), **values)
