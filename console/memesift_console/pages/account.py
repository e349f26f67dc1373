"""Serve the pages for logging in, logging out and choosing a password."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from limits import parse, storage, strategies

from memesift_console.access import VerdictReader, cookie_name, start_session
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.store import cards, users

router = APIRouter()

Field = Annotated[Text, Form(max_length=1_000)]

_NAME_LIMIT, _ADDRESS_LIMIT = parse("5 per 5 minutes"), parse("60 per 5 minutes")
_ATTEMPTS = strategies.MovingWindowRateLimiter(storage.MemoryStorage())
_LINK_EXPIRED = (
    "This link has been used, or is too old. An admin can make another: memesift users password."
)


@router.get("/login")
def login_form(request: Request, then: Annotated[Text, Query(alias="next")] = "/") -> Response:
    return page(request, "login", then=then)


@router.post("/login")
def log_in(
    request: Request,
    services: AppServices,
    name: Field,
    password: Field,
    then: Annotated[Text, Form(alias="next")] = "/",
) -> Response:
    """Check a password and start a session. Attempts are limited by name and by IP address."""
    name, address = name.strip().lower(), request.client.host if request.client else ""
    if not (_ATTEMPTS.hit(_ADDRESS_LIMIT, address) and _ATTEMPTS.hit(_NAME_LIMIT, name)):
        return page(
            request,
            "login",
            429,
            name=name,
            then=then,
            problem="Too many attempts. Wait five minutes.",
        )
    with services.database.begin() as connection:
        is_right = users.check_password(connection, name, password)
    if not is_right:
        return page(
            request,
            "login",
            401,
            name=name,
            then=then,
            problem="The name or the password is wrong.",
        )
    _ATTEMPTS.clear(_NAME_LIMIT, name)
    return start_session(services, name, then)


@router.post("/logout")
def log_out(request: Request, services: AppServices, user: VerdictReader) -> Response:
    """End the session, and release the queue cards that the user holds."""
    cookie = cookie_name(services.settings)
    with services.database.begin() as connection:
        users.holder(connection, request.cookies.get(cookie, ""), "session", use_up=True)
        cards.release(connection, user.name)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(cookie)
    return response


@router.get("/welcome")
def password_form(request: Request, services: AppServices, token: Text = "") -> Response:
    with services.database.begin() as connection:
        invited = users.holder(connection, token, "password_link")
    if not invited:
        raise HTTPException(410, _LINK_EXPIRED)
    return page(request, "welcome", invited=invited, token=token, least=users.LEAST_PASSWORD)


@router.post("/welcome")
def choose_password(services: AppServices, token: Field, password: Field) -> Response:
    """Use up a one-time link to set its user's password, and log them in."""
    with services.database.begin() as connection:
        if not (invited := users.holder(connection, token, "password_link", use_up=True)):
            raise HTTPException(410, _LINK_EXPIRED)
        users.set_password(connection, invited.name, password)
    return start_session(services, invited.name)


@router.get("/enter")
def enter(services: AppServices, token: Text = "") -> Response:
    """Use up a one-time login link, such as the demo's, and start a session."""
    with services.database.begin() as connection:
        invited = users.holder(connection, token, "login_link", use_up=True)
    return start_session(services, invited.name) if invited else RedirectResponse("/", 303)
