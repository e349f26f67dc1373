"""Serve the word lists and each list's page. The workers find the posts that a change reaches."""

from functools import cache, partial
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Request, Response, UploadFile
from sqlalchemy import Connection, Row

from memesift_console.access import Admin, Viewer
from memesift_console.pages.forms import Field, Number, done, page_with_notice
from memesift_console.pages.rule_forms import Stage, after_asking, uploaded
from memesift_console.rendering import Text
from memesift_console.services import AppServices, Services
from memesift_core.errors import UserError
from memesift_core.plurals import counted
from memesift_models.text.terms import spaced
from memesift_workers.domain.policy.checks import rules_naming
from memesift_workers.moderation.list_files import read_list
from memesift_workers.moderation.word_lists import add_to_list, delete_list, remove_from_list
from memesift_workers.store import list_searches, word_lists

router = APIRouter()

_PAGE = 100


@router.get("/lists")
def lists_page(request: Request, services: AppServices, _: Viewer) -> Response:
    return _lists_page(request, services, {})


@router.get("/lists/{number}")
def list_page(
    request: Request, services: AppServices, _: Viewer, number: Number, start: Text = ""
) -> Response:
    """Show a list's terms, from `start` on."""
    return _list_page(request, services, number, {"start": start})


@router.get("/lists/{number}/export")
def export(services: AppServices, _: Admin, number: Number) -> Response:
    with services.database.begin() as connection:
        terms = word_lists.terms(connection, _list(connection, number).id)
    headers = {"Content-Disposition": 'attachment; filename="list.txt"'}
    return Response("".join(f"{each}\n" for each in terms), 200, headers, "text/plain")


@router.post("/lists")
def make(
    request: Request,
    services: AppServices,
    user: Admin,
    name: Field = "",
    typed: Field = "",
    column: Field = "",
    file: UploadFile | None = None,
) -> Response:
    """Make a list. One that exists is changed only from its own page."""
    name = name.strip()
    try:
        terms, reading = _read(file, column, typed)
        with services.database.begin() as connection:
            for each in word_lists.names(connection):
                if each.casefold() == name.casefold():
                    raise UserError(f"There is a word list {each} already. Open it to change it.")
            size = add_to_list(connection, user.name, name, terms).size
            number = word_lists.find(connection, name).id
    except UserError as error:
        draft = {"name": name, "typed": typed, "column": column}
        return _lists_page(request, services, draft, 400, str(error))
    return done(f"/lists/{number}", f"{reading}Made {name}, with {counted(size, 'term')}.")


@router.post("/lists/{number}/add")
def add(
    request: Request,
    services: AppServices,
    user: Admin,
    number: Number,
    typed: Field = "",
    column: Field = "",
    replace: Annotated[bool, Form()] = False,
    file: UploadFile | None = None,
    stage: Stage = None,
) -> Response:
    @cache
    def given() -> tuple[list[str], str]:
        terms, reading = _read(file, column, typed)
        if not terms:
            raise UserError("Choose a file, or type some terms.")
        return terms, reading

    def warnings() -> list[str]:
        with services.database.begin() as connection:
            old, new = counted(_list(connection, number).size, "term"), len(given()[0])
        return [f"The list has {old}. Only the {new:,} that you give will stay."] * replace

    def save() -> Response:
        terms, reading = given()
        with services.database.begin() as connection:
            name = _list(connection, number).name
            added, removed, _ = add_to_list(connection, user.name, name, terms, replace)
        outcome = (
            f"{reading}Added {counted(added, 'term')}{f' and took out {removed:,}' * replace}."
        )
        if known := len(terms) - added:
            outcome += f" Passed over as repeated or in the list already: {known:,}."
        return done(f"/lists/{number}", outcome)

    draft = {"typed": typed, "column": column, "replace": replace}
    refuse = partial(_list_page, request, services, number, draft)
    return after_asking(stage, "Replace this list's terms?", warnings, save, refuse)


@router.post("/lists/{number}/remove")
def remove(services: AppServices, user: Admin, number: Number, term: Field) -> Response:
    with services.database.begin() as connection:
        remove_from_list(connection, user.name, _list(connection, number).name, [term])
    return done(f"/lists/{number}", f"Took out “{term}”.")


@router.post("/lists/{number}/delete")
def delete(
    request: Request, services: AppServices, user: Admin, number: Number, stage: Stage = None
) -> Response:
    def warnings() -> list[str]:
        with services.database.begin() as connection:
            found, policy = _list(connection, number), services.rulebook.policy.refresh(connection)
        lines = [f"It has {counted(found.size, 'term')}. The posts that match are judged again."]
        if rules := rules_naming(policy, "lists", found.name):
            lines.append(
                f"These rules name the list, and will no longer find it: {', '.join(rules)}."
            )
        return lines

    def save() -> Response:
        with services.database.begin() as connection:
            name = _list(connection, number).name
            delete_list(connection, user.name, name)
        return done("/lists", f"Deleted the word list {name}.")

    refuse = partial(_list_page, request, services, number, {})
    return after_asking(stage, "Delete this word list?", warnings, save, refuse)


def _read(file: UploadFile | None, column: str, typed: str) -> tuple[list[str], str]:
    """Return the typed terms and those of the file, and a sentence on how the file was read."""
    terms = [line for line in typed.splitlines() if line.strip()]
    if not (given := uploaded(file)):
        return terms, ""
    read, layout = read_list(*given, column.strip() or None)
    return (
        terms + read,
        f"Read {counted(len(read), 'term')}, starting with “{read[0]}”, as {layout}. ",
    )


def _list(connection: Connection, number: int) -> Row:
    if found := next((each for each in word_lists.listed(connection) if each.id == number), None):
        return found
    raise HTTPException(404, "There is no such word list. It may have been deleted.")


def _lists_page(
    request: Request,
    services: Services,
    draft: dict[str, Any],
    status: int = 200,
    problem: str = "",
) -> Response:
    with services.database.begin() as connection:
        listed, policy = word_lists.listed(connection), services.rulebook.policy.refresh(connection)
        is_searching = list_searches.is_running(connection)
    values = {
        "lists": [(each, rules_naming(policy, "lists", each.name)) for each in listed],
        "is_searching": is_searching,
    }
    return page_with_notice(request, "lists", status, draft=draft, problem=problem, **values)


def _list_page(
    request: Request,
    services: Services,
    number: int,
    draft: dict[str, Any],
    status: int = 200,
    problem: str = "",
) -> Response:
    with services.database.begin() as connection:
        shown, policy = _list(connection, number), services.rulebook.policy.refresh(connection)
        rows = word_lists.page(connection, number, spaced(draft.get("start", "")[:500]), _PAGE + 1)
        is_searching = list_searches.is_running(connection)
    values = {
        "list": shown,
        "rows": rows[:_PAGE],
        "next": rows[_PAGE:],
        "rules": rules_naming(policy, "lists", shown.name),
        "is_searching": is_searching,
    }
    return page_with_notice(request, "list", status, draft=draft, problem=problem, **values)
