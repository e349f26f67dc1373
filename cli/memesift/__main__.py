"""Start the command line. This imports next to nothing, so that it handles Ctrl-C at once."""

import os
import signal
import sys

_INTERRUPTED = 128 + signal.SIGINT


def main() -> None:
    """Run the command line, and end without a traceback if it is interrupted."""
    # Each picture gets one thread. Pools in numerical libraries would only fight over the cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    is_interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal is_interrupted
        is_interrupted = True
        raise KeyboardInterrupt

    def report_unraisable(failure: "sys.UnraisableHookArgs") -> None:
        """Interrupt again in a moment if a finalizer, which cannot raise, got the interrupt."""
        if failure.exc_type is KeyboardInterrupt:
            signal.signal(signal.SIGALRM, interrupt)
            signal.setitimer(signal.ITIMER_REAL, 0.01)
        elif not is_interrupted:
            sys.__unraisablehook__(failure)

    try:
        sys.unraisablehook = report_unraisable
        for number in (signal.SIGINT, signal.SIGTERM):  # a shell's `&` leaves SIGINT ignored
            signal.signal(number, interrupt)
        from memesift.main import run

        run()
    except (KeyboardInterrupt, Exception):
        # A library that is interrupted while it loads may raise any error instead.
        if not is_interrupted:
            raise
        sys.exit(_INTERRUPTED)
    finally:
        for number in (signal.SIGINT, signal.SIGTERM):  # Python's own clean-up would print it
            signal.signal(number, signal.SIG_DFL)


if __name__ == "__main__":
    main()
