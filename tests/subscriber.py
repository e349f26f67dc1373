"""A webhook's subscriber on loopback, which verifies each request with the reference library.

As a program, it appends what it has taken to a file, and so can be killed and started again:
`python -m tests.subscriber PORT FILE`, with the secret in `WEBHOOK_SECRET`.
"""

import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError


class Subscriber(ThreadingHTTPServer):
    """`answer` gets each payload that verifies, and returns the status, or raises to hang up."""

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.url, self.secret = f"http://127.0.0.1:{self.server_port}/hook", None
        self.attempts, self.taken, self.answer = [], [], lambda payload: 204
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def record(self, attempt):
        self.attempts.append(attempt)
        if attempt["status"] == 204:
            self.taken.append(attempt["payload"]["data"])

    def seen(self, *names):
        return [" ".join(str(verdict[name]) for name in names) for verdict in self.taken]

    def handle_error(self, *_):
        pass

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(body) < length:  # the sender was killed
            return
        try:
            payload = Webhook(self.server.secret).verify(body, dict(self.headers))
            status = self.server.answer(payload)
        except WebhookVerificationError:
            payload, status = None, 401
        attempt = {"id": self.headers["webhook-id"], "payload": payload, "status": status}
        self.server.record(attempt | {"at": time.time()})
        self.send_response(status)
        if status != 204:
            self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


class _Journalled(Subscriber):
    def __init__(self, port, journal, secret):
        self.journal = os.open(journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.ready = threading.Event()
        super().__init__(port)
        self.secret = secret
        self.ready.set()

    def serve_forever(self, poll_interval):
        self.ready.wait()
        super().serve_forever(poll_interval)

    def record(self, attempt):
        os.write(self.journal, f"{json.dumps(attempt)}\n".encode())


if __name__ == "__main__":
    _Journalled(int(sys.argv[1]), sys.argv[2], os.environ["WEBHOOK_SECRET"])
    threading.Event().wait()
