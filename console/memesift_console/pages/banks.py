"""Serve the list of banks and each bank's page, with the forms that change them."""

import re
from collections.abc import Callable
from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, BackgroundTasks, Form, HTTPException, Request, Response, UploadFile
from sqlalchemy import Connection, Row

from memesift_console.access import Admin, Viewer
from memesift_console.pages.forms import Field, Number, done, page_with_notice
from memesift_console.pages.rule_forms import Stage, after_asking, uploaded
from memesift_console.rendering import Text
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_core.plurals import counted
from memesift_core.toml_file import as_text
from memesift_workers.domain.policy.checks import rules_naming
from memesift_workers.domain.posts import BankAction
from memesift_workers.moderation.bank_files import HashList, write_list
from memesift_workers.moderation.bank_warnings import before_adding, before_removing
from memesift_workers.moderation.banks import add_to_bank, check_name, remove_from_bank, settings_of
from memesift_workers.store import banks

router = APIRouter()

Action = Annotated[BankAction, Form()]
Sealed = Annotated[bool, Form()]

_PAGE = 50


@router.get("/banks")
def banks_page(request: Request, services: AppServices, _: Viewer) -> Response:
    return _list_page(request, services, {})


@router.get("/banks/export")
def export(services: AppServices, _: Admin, name: Text) -> Response:
    with services.database.begin() as connection:
        text = "".join(write_list(banks.entries(connection, name), "csv"))
    headers = {"Content-Disposition": 'attachment; filename="bank.csv"'}
    return Response(text, media_type="text/csv", headers=headers)


@router.get("/banks/{number}")
def bank_page(
    request: Request, services: AppServices, _: Viewer, number: Number, start: Text = ""
) -> Response:
    """Show a bank, and to an admin its hashes from `start` on."""
    draft = {"start": start.strip().lower()}
    if not re.fullmatch("[0-9a-f]{0,64}", draft["start"]):
        problem = "A PDQ hash is 64 hexadecimal digits. Give one, or its start."
        return _bank_page(request, services, number, {}, 400, problem)
    return _bank_page(request, services, number, draft)


@router.post("/banks")
def make(
    request: Request,
    services: AppServices,
    user: Admin,
    later: BackgroundTasks,
    name: Field = "",
    action: Action = "review",
    sealed: Sealed = False,
    category: Field = "",
    hashes: UploadFile | None = None,
    stage: Stage = None,
) -> Response:
    """Make a bank. One that exists is changed only from its own page."""
    name, settings = name.strip(), {"action": action, "sealed": sealed, "category": category}

    def new_name(connection: Connection) -> str:
        check_name(name)
        for each in banks.listed(connection):
            if each.name.casefold() == name.casefold():
                raise UserError(f"There is a bank {each.name} already. Open it to change it.")
        return name

    refuse = partial(_list_page, request, services, settings | {"name": name})
    form = _Addition(services, user.name, later, new_name, settings, partial(_read, hashes, ""))
    return after_asking(stage, f"Make the bank {name}?", form.warnings, form.save, refuse)


@router.post("/banks/{number}/settings")
def change(
    request: Request,
    services: AppServices,
    user: Admin,
    later: BackgroundTasks,
    number: Number,
    action: Action,
    sealed: Sealed = False,
    category: Field = "",
    stage: Stage = None,
) -> Response:
    settings = {"action": action, "sealed": sealed, "category": category}
    refuse = partial(_bank_page, request, services, number, settings)
    form = _Addition(services, user.name, later, partial(_name, number), settings, lambda: None)
    return after_asking(stage, "Change this bank?", form.warnings, form.save, refuse)


@router.post("/banks/{number}/add")
def add(
    request: Request,
    services: AppServices,
    user: Admin,
    later: BackgroundTasks,
    number: Number,
    typed: Field = "",
    hashes: UploadFile | None = None,
    stage: Stage = None,
) -> Response:
    refuse = partial(_bank_page, request, services, number, {"added": typed})
    read = partial(_read_some, hashes, typed)
    form = _Addition(services, user.name, later, partial(_name, number), {}, read)
    return after_asking(stage, "Add these hashes?", form.warnings, form.save, refuse)


@router.post("/banks/{number}/remove")
def remove(
    request: Request,
    services: AppServices,
    user: Admin,
    later: BackgroundTasks,
    number: Number,
    typed: Field = "",
    everything: Annotated[bool, Form()] = False,
    hashes: UploadFile | None = None,
    stage: Stage = None,
) -> Response:
    """Take hashes out of a bank, or with `everything` delete it."""
    going = cache(lambda: None if everything else list(_read_some(hashes, typed).notes))

    def warnings() -> list[str]:
        with services.database.begin() as connection:
            policy = services.rulebook.policy.refresh(connection)
            return before_removing(connection, policy, _name(number, connection), going())

    def take_out() -> Response:
        with services.database.begin() as connection:
            name = _name(number, connection)
            count = remove_from_bank(connection, user.name, name, going())
        services.drain_pending(later)
        if everything:
            return done("/banks", f"Deleted the bank {name}, with {counted(count, 'hash')}.")
        absent = len(going() or ()) - count
        skipped = f" Passed over as not in the bank: {absent:,}." * bool(absent)
        return done(f"/banks/{number}", f"Took out {counted(count, 'hash')}.{skipped}")

    question = "Delete this bank?" if everything else "Take these hashes out?"
    refuse = partial(_bank_page, request, services, number, {"removed": typed})
    return after_asking(stage, question, warnings, take_out, refuse)


class _Addition:
    """A form that makes a bank, changes its settings or adds to it."""

    def __init__(
        self,
        services: Services,
        who: str,
        later: BackgroundTasks,
        name: Callable[[Connection], str],
        settings: dict[str, Any],
        read: Callable[[], HashList | None],
    ) -> None:
        self._services, self._who, self._later = services, who, later
        self._name, self._settings, self._read = name, settings, cache(read)

    def warnings(self) -> list[str]:
        listed = self._read()
        with self._services.database.begin() as connection:
            name = self._checked_name(connection)
            settings = settings_of(banks.named(connection, name), **self._settings)
            return before_adding(connection, name, listed.notes if listed else (), settings)

    def save(self) -> Response:
        listed = self._read()
        notes = listed.notes if listed else {}
        with self._services.database.begin() as connection:
            name = self._checked_name(connection)
            added = add_to_bank(connection, self._who, name, notes, **self._settings)
            number = banks.id_of(connection, name)
        self._services.drain_pending(self._later)
        outcome = [f"Saved the bank {name}."]
        if listed:
            outcome += [f"Added {counted(added, 'hash')}.", *listed.skipped()]
        if known := len(notes) - added:
            outcome.append(f"Passed over as in the bank already: {known:,}.")
        return done(f"/banks/{number}", " ".join(outcome))

    def _checked_name(self, connection: Connection) -> str:
        if category := self._settings.get("category"):
            self._services.rulebook.policy.refresh(connection).wording.require_category(category)
        return self._name(connection)


def _read(file: UploadFile | None, typed: str) -> HashList | None:
    given = uploaded(file)
    if given and typed.strip():
        raise UserError("Give either a file or typed hashes, and not both.")
    if given:
        return HashList(as_text(*given), given[1])
    return HashList(typed, "What you typed") if typed.strip() else None


def _read_some(file: UploadFile | None, typed: str) -> HashList:
    if listed := _read(file, typed):
        return listed
    raise UserError("Choose a file, or type some hashes.")


def _bank(number: int, connection: Connection) -> Row:
    if found := next((each for each in banks.listed(connection) if each.id == number), None):
        return found
    raise HTTPException(404, "There is no such bank. It may have been deleted.")


def _name(number: int, connection: Connection) -> str:
    return _bank(number, connection).name


def _list_page(
    request: Request,
    services: Services,
    draft: dict[str, Any],
    status: int = 200,
    problem: str = "",
) -> Response:
    with services.database.begin() as connection:
        listed = banks.listed(connection)
    return page_with_notice(request, "banks", status, banks=listed, draft=draft, problem=problem)


def _bank_page(
    request: Request,
    services: Services,
    number: int,
    draft: dict[str, Any],
    status: int = 200,
    problem: str = "",
) -> Response:
    start = bytes.fromhex(draft.get("start", "").ljust(64, "0"))
    with services.database.begin() as connection:
        bank, policy = _bank(number, connection), services.rulebook.policy.refresh(connection)
        rows = banks.page(connection, number, start, _PAGE + 1)
    values = {
        "bank": bank,
        "draft": bank._asdict() | draft,
        "rows": rows[:_PAGE],
        "next": rows[_PAGE:],
        "rules": rules_naming(policy, "banks", bank.name),
    }
    return page_with_notice(request, "bank", status, problem=problem, **values)
