"""Carry a client's messages and verdicts over the console's HTTP API."""

import ssl
import time
from collections import deque
from typing import Any

import httpx

from memesift_core.errors import Outage, UserError
from memesift_workers.domain.verdicts import Verdict

_POLL_SECONDS = 0.2
_TIMEOUT_SECONDS = 60


class HttpTransport:
    def __init__(self, url: str, token: str) -> None:
        if not (token.isascii() and token.strip().isprintable()):
            raise UserError("That is no API token. `memesift users token` prints one.")
        self._url = url.rstrip("/")
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=_TIMEOUT_SECONDS,
            verify=ssl.create_default_context(),
            trust_env=False,
        )
        self._fetched: deque[Verdict] = deque()
        try:
            self._position = self._call("GET", "/api/verdicts/end")["next"]
        except BaseException:
            self.close()
            raise

    def send(self, key: str | None, message: bytes) -> None:
        as_json = {"Content-Type": "application/json"}
        self._call("POST", "/api/messages", content=b"[%b]" % message, headers=as_json)

    def next_verdict(self) -> Verdict | None:
        if not self._fetched:
            page = self._call("GET", "/api/verdicts", params={"after": self._position})
            self._fetched.extend(map(Verdict.model_validate, page.get("verdicts", ())))
            self._position = page["next"]
        if self._fetched:
            return self._fetched.popleft()
        time.sleep(_POLL_SECONDS)
        return None

    def close(self) -> None:
        self._http.close()

    def _call(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        """Return an answer's JSON. After a restore, the feed's 410 says where to go on from."""
        try:
            answer = self._http.request(method, f"{self._url}{path}", **options)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise UserError("Write the console's address as http://host:port.") from None
        except httpx.HTTPError as error:
            raise Outage(f"The console is not answering: {type(error).__name__}.") from None
        try:
            body = dict(answer.json())
        except (ValueError, TypeError):
            body = {}
        if body and (answer.is_success or "next" in body):
            return body
        is_passing = answer.is_server_error or answer.status_code == httpx.codes.TOO_MANY_REQUESTS
        cause = body.get("detail", "That is no answer of memesift's. Check the address.")
        raise (Outage if is_passing else UserError)(
            f"The console answered {answer.status_code}. {cause}"
        )
