"""How to start a server."""

import ctypes
import os
import pwd
import signal
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from memesift_core.errors import UserError

_PR_SET_PDEATHSIG = 1


@dataclass(frozen=True)
class Command:
    arguments: list[str | Path]
    folder: Path
    environment: dict[str, str] = field(default_factory=dict)
    user: pwd.struct_passwd | None = None

    def run(self, stdin: str = "") -> None:
        """Run it to its end. Raises `UserError` with its last words if it fails."""
        process = self.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        output = process.communicate(stdin.encode())[0].decode(errors="replace")
        if process.returncode:
            last_words = " ".join(output.splitlines()[-3:])
            raise UserError(f"{Path(self.arguments[0]).name} failed: {last_words}")

    def start(self, stdin: int, stdout: int) -> subprocess.Popen[bytes]:
        user = self.user
        return subprocess.Popen(
            self.arguments,
            cwd=self.folder,
            env=os.environ | self.environment,
            stdin=stdin,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
            start_new_session=True,
        )

    def become(self, when_orphaned: signal.Signals | None = None) -> NoReturn:
        """Replace this process, so that signals reach the server itself."""
        os.chdir(self.folder)
        if self.user:
            os.setgroups([])
            os.setgid(self.user.pw_gid)
            os.setuid(self.user.pw_uid)
        if when_orphaned:  # after the change of user, which would clear it
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(when_orphaned))
        os.execve(self.arguments[0], tuple(self.arguments), os.environ | self.environment)
