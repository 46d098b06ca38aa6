"""`python3 -m profiler_runner.sidecar TRACES_ROOT INVITATION_FILE`."""

import contextlib
import os
import sys
import threading
import time
import traceback
from pathlib import Path

from ..recorder.target.messages import HEARTBEAT_SECONDS
from .invitation import MOST_BYTES, read_invitation
from .session import Session
from .tracer import Tracer


def follow_invitations(file: Path, tracer: Tracer) -> None:
    seen, session = b"", None
    while True:
        text = seen
        with contextlib.suppress(OSError), file.open("rb") as source:
            text = source.read(MOST_BYTES)
        if text != seen:
            seen, session = text, _session_for(text, session, tracer)
        if session:
            session.advance()
        time.sleep(HEARTBEAT_SECONDS)


def _session_for(text: bytes, current: Session | None, tracer: Tracer) -> Session | None:
    try:
        invitation = read_invitation(text) if text else None
    except ValueError as error:
        print(f"The annotation is ignored: {error}", flush=True)
        invitation = None
    if current and invitation and current.renew(invitation):
        return current
    if current:
        current.end()
    return Session(invitation, tracer) if invitation else None


def _crash(failure: threading.ExceptHookArgs) -> None:
    """Half a sidecar is of no use, and the container starts a new one."""
    traceback.print_exception(failure.exc_value)
    os._exit(1)


def main(root: Path, invitation_file: Path) -> None:
    os.umask(0)  # The job runs as another user.
    threading.excepthook = _crash
    tracer = Tracer(root)
    threading.Thread(target=follow_invitations, args=(invitation_file, tracer), daemon=True).start()
    tracer.serve_for_ever()


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
