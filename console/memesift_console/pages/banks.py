"""The banks page: list, change and export banks."""

from typing import Annotated

from fastapi import APIRouter, BackgroundTasks, Form, Request, Response, UploadFile

from memesift_console.access import Admin, Viewer
from memesift_console.rendering import Text, page
from memesift_console.services import AppServices
from memesift_core.toml_file import as_text
from memesift_workers.domain.posts import BankAction
from memesift_workers.moderation.bank_files import HashList, write_list
from memesift_workers.moderation.banks import add_to_bank
from memesift_workers.store import banks

router = APIRouter()


@router.get("/banks")
def banks_page(request: Request, services: AppServices, _: Viewer) -> Response:
    with services.database.begin() as connection:
        return page(request, "banks", banks=banks.listed(connection))


@router.post("/banks")
def change(
    request: Request,
    services: AppServices,
    _: Admin,
    later: BackgroundTasks,
    name: Annotated[Text, Form()],
    action: Annotated[BankAction | None, Form()] = None,
    sealed: Annotated[bool | None, Form()] = None,
    hashes: UploadFile | None = None,
) -> Response:
    """Make or change a bank. What the form leaves out stays as it is."""
    file = hashes and (hashes.filename or "The file")
    listed = HashList(as_text(hashes.file.read(), file), file) if hashes and file else None
    with services.database.begin() as connection:
        add_to_bank(connection, name.strip(), listed.notes if listed else {}, action, sealed)
        saved = {"name": name.strip(), "list": listed}
        answer = page(request, "banks", banks=banks.listed(connection), saved=saved)
    services.drain_pending(later)
    return answer


@router.get("/banks/export")
def export(services: AppServices, _: Admin, name: Text) -> Response:
    with services.database.begin() as connection:
        text = "".join(write_list(banks.entries(connection, name), "csv"))
    return Response(
        text,
        media_type="text/csv",
        headers={"Content-Disposition": 'attachment; filename="bank.csv"'},
    )
