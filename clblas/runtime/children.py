"""How to start Python again, for work whose faults must stay out of this process."""

from __future__ import annotations

import os
import signal
import sys


def child_command(module: str, *arguments: str) -> list[str]:
    """Runs the `main` of a module. The working folder stays off its path, unless it is on ours."""
    return [sys.executable, "-P", "-c", f"from {module} import main; main()", *arguments]


def child_environment(**changes: str) -> dict[str, str]:
    """With this process's path, so that the child finds the same clblas."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, sys.path)), **changes}


def how_it_ended(status: int) -> str:
    """A child's return code in words, such as "signal 11 (Segmentation fault)"."""
    return f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"status {status}"
