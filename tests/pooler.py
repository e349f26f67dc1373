"""A real PgBouncer in transaction mode, in front of a home's Postgres."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from memesift_local import probes
from tests.harness import eventually


@contextmanager
def pgbouncer(home, reset=True):
    """Yield a function that turns the address of one of the home's databases into a pooled one.

    With `reset`, each transaction meets a clean session, as it may under any busy pooler.
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]

    def pooled(url):
        return url.replace(f":{home.ports['postgres']}/", f":{port}/")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "users").write_text(f'"memesift" "{home.password}"')
        (folder / "pgbouncer.ini").write_text(f"""
[databases]
* = host=127.0.0.1 port={home.ports["postgres"]}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
server_reset_query_always = {int(reset)}
server_idle_timeout = 5
""")
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        command = [program, "pgbouncer.ini"]
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.DEVNULL) as server:
            try:
                eventually(lambda: probes.postgres(pooled(home.settings.database_url)), pause=0.02)
                yield pooled
            finally:
                server.kill()
