"""One address for several servers. As a Kubernetes Service does, it chooses for each connection."""

import select
import socket
import threading
from collections import Counter
from contextlib import suppress
from itertools import count
from socketserver import BaseRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class Balancer(ThreadingTCPServer):
    daemon_threads, block_on_close = True, False

    def __init__(self, *urls):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.urls, self.bytes_sent, self.turns = list(urls), Counter(), count()
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        urls = list(self.server.urls)
        url = urls[next(self.server.turns) % len(urls)]
        with suppress(OSError), socket.create_connection(("127.0.0.1", urlsplit(url).port)) as far:
            other = {far: self.request, self.request: far}
            while True:
                for side in select.select(list(other), [], [])[0]:
                    if not (data := side.recv(2**20)):
                        return
                    other[side].sendall(data)
                    self.server.bytes_sent[url] += len(data)
