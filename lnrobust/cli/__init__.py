"""The command line: parse, call, print."""

import signal
import sys
from types import FrameType

from lnrobust.cli.commands import app
from lnrobust.errors import InputError


class Stopped(BaseException):
    """A signal arrived. Not a KeyboardInterrupt, which Lightning and Typer would each turn into their own exit."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, _: FrameType | None) -> None:
    raise Stopped(number)


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        app(prog_name="lnrobust")
    except InputError as error:
        from lnrobust.console import Messages

        Messages().say(f"error: {error}")
        sys.exit(2)
    except Stopped as stopped:
        advice = " Finished cells are kept; the same command does the rest." if "run" in sys.argv[1:2] else ""
        print(f"Stopped.{advice}", file=sys.stderr)
        sys.exit(128 + stopped.number)
