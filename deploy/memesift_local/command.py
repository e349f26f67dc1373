"""Describe how to start a server or a tool, and start it."""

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
    """Holds a program's arguments, working folder, extra variables and user."""

    arguments: list[str | Path]
    folder: Path
    environment: dict[str, str] = field(default_factory=dict)
    user: pwd.struct_passwd | None = None

    def run(self, stdin: str = "") -> None:
        """Run the command to its end. If it fails, raise `UserError` with its last output."""
        process = self.start(stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        output = process.communicate(stdin.encode())[0]
        self.check(process, output)

    def check(self, process: subprocess.Popen[bytes], output: bytes) -> None:
        """Wait for the started command. If it failed, raise `UserError` with its last output."""
        if process.wait():
            last_lines = " ".join(output.decode(errors="replace").splitlines()[-3:])
            raise UserError(f"{Path(self.arguments[0]).name} failed: {last_lines}")

    def start(
        self, stdin: int, stdout: int, stderr: int = subprocess.STDOUT
    ) -> subprocess.Popen[bytes]:
        """Start the command in a session of its own, without waiting for it."""
        user = self.user
        return subprocess.Popen(
            self.arguments,
            cwd=self.folder,
            env=os.environ | self.environment,
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
            start_new_session=True,
        )

    def become(self, when_orphaned: signal.Signals | None = None) -> NoReturn:
        """Replace this process with the command, so that signals reach the server itself.

        If `when_orphaned` is given, the server gets that signal when its parent dies.
        """
        os.chdir(self.folder)
        if self.user:
            os.setgroups([])
            os.setgid(self.user.pw_gid)
            os.setuid(self.user.pw_uid)
        if when_orphaned:  # This comes after the change of user, which would clear the signal.
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(when_orphaned))
        os.execve(self.arguments[0], tuple(self.arguments), os.environ | self.environment)
