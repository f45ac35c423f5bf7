"""Parsers run in a process of their own, so that one that hangs or crashes costs one file."""

import atexit
import os
import pickle
import resource
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pkgutil import resolve_name

from corpora.engine.executor import follow_parent
from corpora.errors import CorporaError
from corpora.formats import Fields, Unreadable

# A parser may use this much processor time, and as much again for each 10 MB.
SECONDS = 60.0
MAX_MEMORY = 4 << 30
_TIMERS = {signal.SIGPROF: signal.ITIMER_PROF, signal.SIGALRM: signal.ITIMER_REAL}
_own = threading.local()


def parse_apart(parser: str, data: bytes, encoding: str | None) -> list[Fields]:
    """Call the function `parser`, given as MODULE:NAME. Raises `Unreadable`."""
    seconds = SECONDS * (1 + len(data) / 1e7)
    # The first death may be the doing of something else, such as a lack of memory.
    for _ in range(2):
        child = _child()
        assert child.stdin and child.stdout
        try:
            pickle.dump((parser, data, encoding, seconds), child.stdin)
            child.stdin.flush()
            result: list[Fields] | Exception = pickle.load(child.stdout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            if -child.wait() in _TIMERS:
                raise Unreadable(
                    "timeout", f"the parser was stopped after {seconds:.0f} s"
                ) from None
            continue
        except BaseException:
            _stop(child)
            raise
        if isinstance(result, Exception):
            raise result
        return result
    if child.returncode == -signal.SIGKILL:
        # That tells of this machine, so the document must not be recorded as unreadable.
        raise CorporaError("The system killed its parser twice. Give the build more memory.")
    raise Unreadable("corrupt", f"it crashed the parser (status {child.returncode})")


def _child() -> "subprocess.Popen[bytes]":
    child: subprocess.Popen[bytes] | None = getattr(_own, "child", None)
    if child is None or child.poll() is not None:
        command, pipe = [sys.executable, "-P", "-m", __name__], subprocess.PIPE
        paths = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        child = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=os.environ | paths
        )
        atexit.register(_stop, child)
        assert child.stdout
        if not child.stdout.read(1):
            raise CorporaError("The parsers' process did not start. Run the same command again.")
        _own.child = child
    return child


def _stop(child: "subprocess.Popen[bytes]") -> None:
    child.kill()
    with suppress(OSError, ValueError):
        child.communicate()


def _serve() -> None:
    """Answers until the input closes."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    follow_parent(os.getppid())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))
    answers.write(b".")
    answers.flush()
    while requests.peek(1):
        parser, data, encoding, seconds = pickle.load(requests)
        # These signals end the process even inside C code. The clock's is for one that sleeps.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.setitimer(signal.ITIMER_REAL, 10 * seconds)
        result = _attempt(parser, data, encoding)
        for timer in _TIMERS.values():
            signal.setitimer(timer, 0)
        pickle.dump(result, answers)
        answers.flush()


def _attempt(parser: str, data: bytes, encoding: str | None) -> list[Fields] | Exception:
    try:
        return list(resolve_name(parser)(data, encoding))
    except Unreadable as refusal:
        return refusal
    except ImportError as error:
        return CorporaError(f"A parser cannot be loaded ({error}). Install corpora again.")
    except MemoryError:
        return Unreadable("too_large", "parsing it takes over 4 GiB of memory; split it")
    except Exception as error:  # A damaged file can fail in any way.
        return Unreadable("corrupt", f"{type(error).__name__}: {str(error)[:120]}")


if __name__ == "__main__":
    _serve()
