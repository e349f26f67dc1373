"""Define the three ways in which work can fail. Each calls for a different response."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class Rejected(Exception):
    """Signals that one message cannot be judged. The rest of its batch goes on.

    `retryable` says whether sending the same message again could succeed.
    """

    def __init__(self, code: str, message: str, retryable: bool = False) -> None:
        super().__init__(code, message, retryable)
        self.code = code
        self.message = message
        self.retryable = retryable

    def __str__(self) -> str:
        return self.message


class Outage(Exception):
    """Signals that a server is not answering. No message is at fault, so try again."""


class UserError(Exception):
    """Signals that a setting, path or file needs fixing. The message says how, in one line."""


def first_problem(error: "ValidationError") -> str:
    """Describe a validation error's first problem by its field and its cause.

    The field's value is left out, because it may be a secret.
    """
    problem = error.errors()[0]
    cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
    if problem["type"] == "extra_forbidden":
        cause = "there is no such name"
    field = ".".join(map(str, problem["loc"]))
    return f"`{field}`: {cause}." if field else f"{cause}."
