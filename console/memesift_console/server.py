"""Put the console together and run it."""

import socket

import secure
import stamina
import uvicorn
from fastapi import Depends, FastAPI, Response
from fastapi.responses import PlainTextResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from secure.middleware import SecureASGIMiddleware
from starlette.middleware.errors import ServerErrorMiddleware

from memesift_console.aborts import IgnoreAbortedUploads
from memesift_console.access import RequireLogin
from memesift_console.api import decisions, judge, messages, moderations, verdicts, webhooks
from memesift_console.api import queue as queue_api
from memesift_console.api import search as search_api
from memesift_console.api.problems import ON_EVERY_ROUTE
from memesift_console.api.schemas import add_message_schema
from memesift_console.body_limit import LimitBody
from memesift_console.cross_origin import RefuseCrossOrigin
from memesift_console.error_answers import OPENAI_PREFIX
from memesift_console.failures import EXPLAINED, explain
from memesift_console.links import offer_first_link
from memesift_console.metrics_server import serve_metrics
from memesift_console.pages import (
    account,
    administration,
    author,
    banks,
    export,
    lists,
    log,
    meme,
    policy,
    policy_history,
    queue,
    rescore,
    search,
    transparency,
    trends,
)
from memesift_console.rendering import HERE
from memesift_console.scripted_forms import ServeScriptedForms
from memesift_console.services import Services
from memesift_core.errors import Outage, UserError
from memesift_core.logs import set_up_logging
from memesift_core.settings import Settings
from memesift_workers.store.schema import migrate


def build_app(services: Services) -> SecureASGIMiddleware:
    """Build the console's app, with security headers, a body limit, login and CSRF checks."""
    app = FastAPI(
        title="memesift", version="1", docs_url=None, redoc_url=None, webhooks=webhooks.router
    )
    add_message_schema(app)
    app.state.services = services
    bearer = [Depends(HTTPBearer(auto_error=False))]  # for the OpenAPI document alone
    for module in (judge, messages, queue_api, decisions, search_api, verdicts):
        app.include_router(
            module.router, prefix="/api", dependencies=bearer, responses=ON_EVERY_ROUTE
        )
    app.include_router(moderations.router, prefix=OPENAI_PREFIX, dependencies=bearer)
    for module in (
        account,
        queue,
        meme,
        author,
        search,
        trends,
        transparency,
        banks,
        policy,
        log,
        export,
    ):
        app.include_router(module.router, include_in_schema=False)
    for module in (policy_history, lists, rescore, *administration.MODULES):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=HERE / "static"))
    app.get("/health", include_in_schema=False)(_health)
    app.get("/api/openapi.json", include_in_schema=False)(lambda: app.openapi())
    for kind in EXPLAINED:
        app.add_exception_handler(kind, explain)

    guarded = RefuseCrossOrigin(ServeScriptedForms(app), services.settings.console_url)
    limited = LimitBody(RequireLogin(guarded, services))
    explained = ServerErrorMiddleware(IgnoreAbortedUploads(limited), explain)
    return SecureASGIMiddleware(explained, secure=_security_headers())


def run_console(settings: Settings, address: str, offer_link: bool) -> None:
    """Serve the console until SIGINT or SIGTERM, first waiting for Postgres if it is not up."""
    set_up_logging()
    services = Services(settings)
    try:
        listening = socket.create_server((settings.console_host, settings.console_port))
    except OSError as error:
        cause = f"Cannot listen on port {settings.console_port}: {error.strerror}."
        raise UserError(f"{cause} Set MEMESIFT_CONSOLE_PORT.") from None
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    serve_metrics(settings)
    app = stamina.retry(on=Outage, attempts=None, timeout=None, wait_max=1)(_prepare)(services)
    print(f"The console is at {address}", flush=True)
    if offer_link:
        offer_first_link(services.database, address)
    # There is no access log, because URLs hold one-time links and searches.
    config = uvicorn.Config(
        app, log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=3
    )
    try:
        uvicorn.Server(config).run([listening])
    finally:
        services.close()


async def _health() -> Response:
    """Answer on the event loop, so that no shortage of threads can fail a probe."""
    return PlainTextResponse("ok")


def _prepare(services: Services) -> SecureASGIMiddleware:
    migrate(services.database)
    return build_app(services)


def _security_headers() -> secure.Secure:
    content = secure.ContentSecurityPolicy().default_src("'none'").base_uri("'none'")
    content = (
        content.script_src("'self'").style_src("'self'").img_src("'self'").connect_src("'self'")
    )
    return secure.Secure(
        csp=content.form_action("'self'").frame_ancestors("'none'"),
        cache=secure.CacheControl().no_store(),
        corp=secure.CrossOriginResourcePolicy().same_origin(),
        # Under `no-referrer`, a browser would send our own forms with `Origin: null`.
        referrer=secure.ReferrerPolicy().same_origin(),
        xcto=secure.XContentTypeOptions(),
    )
