"""The `widetail` command."""

import signal
import sys

from . import _native


def main() -> int:
    # The command saves its run on Ctrl-C, and sets its own exit status.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command_line(["widetail", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
