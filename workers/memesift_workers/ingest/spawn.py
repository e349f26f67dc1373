"""Start child processes that inherit only the environment variables that they need."""

import io
import multiprocessing
import os
import signal
import subprocess
import threading
from collections.abc import Collection
from fnmatch import fnmatchcase
from multiprocessing import context, popen_spawn_posix, reduction, resource_tracker, spawn, util

# Python and its native libraries need these to start, and to find their files.
_BASIC_VARIABLES = (
    *("PATH", "HOME", "TMPDIR", "XDG_CACHE_HOME", "LANG", "LC_*", "TZ"),
    *("PYTHON*", "LD_LIBRARY_PATH", "LD_PRELOAD", "MALLOC_*", "*_NUM_THREADS"),
)


class SecretlessContext(context.SpawnContext):
    """Spawns processes with the basic variables, and with those that match `patterns`.

    A child gets neither its parent's arguments nor its main module.
    """

    def __init__(self, patterns: Collection[str] = ()) -> None:
        self._patterns = (*_BASIC_VARIABLES, *patterns)

    def Process(self, **options: object) -> "_Process":  # type: ignore[override]
        process = _Process(**options)  # type: ignore[arg-type]
        process.environment = {
            name: value
            for name, value in os.environ.items()
            if any(fnmatchcase(name, pattern) for pattern in self._patterns)
        }
        return process


def follow_parent() -> None:
    """Make this child process ignore Ctrl-C, and exit when its parent ends for any reason."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class _Process(context.SpawnProcess):
    environment: dict[str, str]

    @staticmethod
    def _Popen(process: "_Process") -> "_Popen":  # type: ignore[override]
        return _Popen(process)


class _Popen(popen_spawn_posix.Popen):
    """Launches a process as `multiprocessing` does, which has no way to set its environment.

    A child that cleared its own variables would still hold them in `/proc` and in its memory.
    """

    _fds: list[int]

    def _launch(self, process: _Process) -> None:
        preparation = spawn.get_preparation_data(process.name)
        for name in ("sys_argv", "init_main_from_name", "init_main_from_path"):
            preparation.pop(name, None)
        pickled = io.BytesIO()
        context.set_spawning_popen(self)
        try:
            reduction.dump(preparation, pickled)
            reduction.dump(process, pickled)
        finally:
            context.set_spawning_popen(None)
        tracker = resource_tracker.getfd()
        assert tracker is not None
        (self.sentinel, child_writes), (child_reads, parent_writes) = os.pipe(), os.pipe()
        self.finalizer = util.Finalize(self, util.close_fds, [self.sentinel, parent_writes])  # type: ignore[attr-defined]
        try:
            self._child = subprocess.Popen(
                spawn.get_command_line(tracker_fd=tracker, pipe_handle=child_reads),
                env=process.environment,
                process_group=0,  # or Ctrl-C would reach it before it can ignore that
                pass_fds=[*self._fds, tracker, child_reads, child_writes],
            )
        finally:
            os.close(child_reads)
            os.close(child_writes)
        self.pid = self._child.pid
        with open(parent_writes, "wb", closefd=False) as pipe:
            pipe.write(pickled.getbuffer())

    def poll(self, flag: int = os.WNOHANG) -> int | None:
        self.returncode = self._child.poll() if flag == os.WNOHANG else self._child.wait()
        return self.returncode
