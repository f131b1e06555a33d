"""The command line: parse, call, print."""

import gc
import signal
import sys
from types import FrameType

from lnrobust.cli.commands import app
from lnrobust.errors import InputError, TrainingFailed


class Stopped(BaseException):
    """A signal arrived. Not a KeyboardInterrupt, which Lightning and Typer would each turn into their own exit."""

    def __init__(self, number: int) -> None:
        self.number = number


def _stop(number: int, _: FrameType | None) -> None:
    raise Stopped(number)


def main() -> None:
    # Importing torch and MLflow makes a million objects that live to the end. Searching them for garbage at
    # Python's usual pace takes a quarter of the start-up, and a second more on the way out.
    gc.set_threshold(200_000)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)
    try:
        app(prog_name="lnrobust")
    except (InputError, TrainingFailed) as error:
        from lnrobust.console import Messages

        Messages().say(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Stopped as stopped:
        advice = (
            " Finished work is kept; the same command does the rest." if sys.argv[1:2] in (["run"], ["tune"]) else ""
        )
        print(f"Stopped.{advice}", file=sys.stderr)
        sys.exit(128 + stopped.number)
    finally:
        gc.freeze()
