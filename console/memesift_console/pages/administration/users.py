"""The page of users and API tokens.

A form that makes a secret is answered with the page itself, so that no address or cookie holds it.
"""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import Connection

from memesift_console.access import Admin, LoggedInAdmin
from memesift_console.links import password_link
from memesift_console.pages.administration.forms import Key, admin_page
from memesift_console.pages.forms import Field, Number, done
from memesift_console.services import AppServices, Services
from memesift_workers.administration import accounts
from memesift_workers.store import login_attempts, sent_forms, users
from memesift_workers.store.users import Role

router = APIRouter()

ChosenRole = Annotated[Role, Form()]


@router.get("/users")
def users_page(request: Request, services: AppServices, _: Admin) -> Response:
    with services.database.begin() as connection:
        return _page(request, connection)


@router.post("/users")
def add(
    request: Request, services: AppServices, user: LoggedInAdmin, name: Field, role: ChosenRole
) -> Response:
    name = name.strip().lower()
    with services.database.begin() as connection:
        accounts.add(connection, user.name, name, role)
        if role != "service":
            return _with_link(request, services, connection, name)
    return done("/users", f"Added the service {name}. Create an API token for it below.")


@router.post("/users/role")
def set_role(services: AppServices, user: LoggedInAdmin, name: Field, role: ChosenRole) -> Response:
    with services.database.begin() as connection:
        accounts.set_role(connection, user.name, name, role)
    if name == user.name and role != "admin":
        return RedirectResponse("/", 303)
    return done("/users", f"The role of {name} is now {role}.")


@router.post("/users/reset")
def reset(
    request: Request, services: AppServices, _: LoggedInAdmin, name: Field, key: Key
) -> Response:
    with services.database.begin() as connection:
        sent_forms.use_up(connection, key)
        return _with_link(request, services, connection, name)


@router.post("/users/remove")
def remove(services: AppServices, user: LoggedInAdmin, name: Field) -> Response:
    with services.database.begin() as connection:
        accounts.remove(connection, user.name, name)
    if name == user.name:
        return RedirectResponse("/login", 303)
    return done("/users", f"Removed {name}.")


@router.post("/users/tokens")
def create_token(
    request: Request,
    services: AppServices,
    user: LoggedInAdmin,
    name: Field,
    key: Key,
    label: Field = "",
) -> Response:
    with services.database.begin() as connection:
        sent_forms.use_up(connection, key)
        token = accounts.create_token(connection, user.name, name, label)
        return _page(request, connection, token=token, owner=name)


@router.post("/users/tokens/{number}/revoke")
def revoke_token(services: AppServices, user: LoggedInAdmin, number: Number) -> Response:
    with services.database.begin() as connection:
        accounts.revoke_token(connection, user.name, number)
    return done("/users", f"Revoked token {number}.")


def _with_link(request: Request, services: Services, connection: Connection, name: str) -> Response:
    token = accounts.issue_password_link(connection, request.user.name, name)
    address = (services.settings.console_url or str(request.base_url)).rstrip("/")
    return _page(request, connection, link=password_link(address, token), owner=name)


def _page(request: Request, connection: Connection, **values: Any) -> Response:
    return admin_page(
        request,
        "users",
        users=users.listed(connection),
        tokens=users.api_tokens(connection),
        locked_out=login_attempts.locked_out(connection),
        roles=get_args(Role),
        longest_label=accounts.MAX_LABEL,
        **values,
    )
