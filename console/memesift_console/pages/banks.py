"""Banks."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse

from memesift_console.access import Admin, Viewer
from memesift_console.api.routes import revise
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_core.toml_file import as_text
from memesift_workers.domain.posts import BankAction
from memesift_workers.moderation.bank_files import HashList, write_list
from memesift_workers.store import banks

router = APIRouter()


@router.get("/banks")
def banks_page(request: Request, services: AppServices, _: Viewer) -> Response:
    with services.database.begin() as connection:
        return page(request, "banks", banks=banks.listed(connection))


@router.post("/banks")
def change(
    services: AppServices,
    _: Admin,
    later: BackgroundTasks,
    name: Annotated[Text, Form()],
    action: Annotated[BankAction | None, Form()] = None,
    sealed: Annotated[bool | None, Form()] = None,
    hashes: UploadFile | None = None,
) -> Response:
    """What the form leaves out stays as it is."""
    file = hashes and (hashes.filename or "The file")
    notes = HashList(as_text(hashes.file.read(), file), file).notes if hashes and file else {}
    with services.database.begin() as connection:
        banks.add(connection, name.strip(), notes, action, sealed)
    revise(services, later)
    return RedirectResponse("/banks", 303)


@router.get("/banks/export")
def export(services: AppServices, _: Admin, name: Text) -> Response:
    with services.database.begin() as connection:
        text = "".join(write_list(banks.entries(connection, name), "csv"))
    return Response(
        text,
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="bank.csv"'},
    )
