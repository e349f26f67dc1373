"""Answer a program's request with an error, in the shape that its client expects."""

from collections.abc import Mapping

from fastapi.responses import JSONResponse

OPENAI_PREFIX = "/v1"

_CODES = {401: "invalid_api_key", 413: "request_too_large", 429: "rate_limit_exceeded"}


def error_answer(
    path: str, status: int, message: str, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    if not path.startswith(f"{OPENAI_PREFIX}/"):
        return JSONResponse({"detail": message}, status, headers)
    kind = "server_error" if status >= 500 else "invalid_request_error"
    error = {"message": message, "type": kind, "param": None, "code": _CODES.get(status)}
    # OpenAI answers a malformed request with 400.
    return JSONResponse({"error": error}, 400 if status == 422 else status, headers)
