"""Serve the pages for logging in, logging out and choosing a password."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse
from limits import parse, storage, strategies

from memesift_console.access import VerdictReader, cookie_name, start_session
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_workers.administration import accounts
from memesift_workers.store import cards, login_attempts, users

router = APIRouter()

Field = Annotated[Text, Form(max_length=1_000)]

_ADDRESS_LIMIT = parse("60 per 5 minutes")
_ATTEMPTS = strategies.MovingWindowRateLimiter(storage.MemoryStorage())
_LINK_EXPIRED = "This link has been used or replaced, or is too old. Ask an admin for another."
_LOCKED_OUT = "Too many attempts. Wait five minutes, or ask an admin for a password link."
_WRONG = "The name or the password is wrong."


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
    with services.database.begin() as connection:
        may_try = _ATTEMPTS.hit(_ADDRESS_LIMIT, address) and login_attempts.admit(connection, name)
    if not may_try:
        return page(request, "login", 429, name=name, then=then, problem=_LOCKED_OUT)
    with services.database.begin() as connection:
        if not users.check_password(connection, name, password):
            return page(request, "login", 401, name=name, then=then, problem=_WRONG)
        login_attempts.clear(connection, name)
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
        accounts.set_password(connection, invited.name, invited.name, password)
    return start_session(services, invited.name)


@router.get("/enter")
def enter(services: AppServices, token: Text = "") -> Response:
    """Use up a one-time login link, such as the demo's, and start a session."""
    with services.database.begin() as connection:
        invited = users.holder(connection, token, "login_link", use_up=True)
    return start_session(services, invited.name) if invited else RedirectResponse("/", 303)
