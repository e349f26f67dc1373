"""A small forum that memesift moderates over HTTP. docs/without-kafka.md walks through it.

It has no logins, so it listens on loopback only.
"""

import os
import sqlite3
import uuid
from contextlib import closing
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, Form, HTTPException, Request, UploadFile
from standardwebhooks import Webhook, WebhookVerificationError
from starlette.concurrency import run_in_threadpool

import memesift

app = FastAPI()
moderation = memesift.Client(url=os.environ["FORUM_MEMESIFT_URL"], token=os.environ["FORUM_TOKEN"])
webhook = Webhook(os.environ["FORUM_WEBHOOK_SECRET"])

Field = Annotated[str, Form()]


def sql(statement: str, *values: Any) -> list[dict[str, Any]]:
    with closing(sqlite3.connect("forum.db")) as database, database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(statement, values)]


def tell_memesift(id: str, **fields: Any) -> None:
    try:
        moderation.send(id, **fields)
    except memesift.Outage:
        raise HTTPException(503, "Please try again in a moment.") from None


@app.post("/posts")
def write(author: Field, text: Field, pictures: list[UploadFile] | None = None) -> dict[str, str]:
    """Store a post, which stays hidden until its verdict comes."""
    id = uuid.uuid4().hex
    # The row comes first, because the verdict may arrive before `send` returns.
    sql("INSERT INTO posts (id, author, text) VALUES (?, ?, ?)", id, author, text)
    tell_memesift(id, author=author, text=text, images=[p.file.read() for p in pictures or ()])
    return {"id": id}


@app.get("/posts")
def read() -> list[dict[str, Any]]:
    return sql("SELECT id, author, text FROM posts WHERE shown")


@app.post("/posts/{id}/reports", status_code=204)
def report(id: str, reporter: Field, reason: Field) -> None:
    tell_memesift(id, event="report", reporter=reporter, reason=reason)


@app.delete("/posts/{id}", status_code=204)
def delete(id: str) -> None:
    tell_memesift(id, event="delete")
    sql("DELETE FROM posts WHERE id = ?", id)


@app.post("/hooks/memesift", status_code=204)
async def receive_verdict(request: Request) -> None:
    """Check the signature against the raw body, and answer only once the verdict is stored."""
    try:
        payload = webhook.verify(await request.body(), dict(request.headers))
    except WebhookVerificationError:
        raise HTTPException(401, "The signature is wrong.") from None
    if payload["type"] == "verdict":
        await run_in_threadpool(apply, payload["data"])


def apply(verdict: dict[str, Any]) -> None:
    """Act on a verdict. It may come twice, so only a higher revision counts."""
    # `review` changes nothing, so a new post stays hidden and a reported one stays up.
    shown = {"allow": True, "review": None, "remove": False}[verdict["action"]]
    if verdict["status"] == "deleted":
        shown = False
    update = """UPDATE posts SET shown = coalesce(?1, shown), revision = ?2
        WHERE id = ?3 AND revision < ?2"""
    sql(update, shown, verdict["revision"], verdict["id"])


if __name__ == "__main__":
    sql("""CREATE TABLE IF NOT EXISTS posts (
        id TEXT PRIMARY KEY, author TEXT, text TEXT, shown BOOLEAN, revision INTEGER DEFAULT 0)""")
    uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("FORUM_PORT", "8100")))
