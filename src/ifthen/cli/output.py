"""How commands print, and how they end when something goes wrong."""

import errno
import math
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

import click

from ifthen import progress
from ifthen.errors import Conflict, Error, InputError, LimitError, OutputError
from ifthen.views.report import ReportBlock, as_text
from ifthen.views.wording import printable

_OWN_FAULT = 70  # EX_SOFTWARE; Python's own status for a traceback, 1, would mean that a claim is refuted
_INTERRUPTED = 130
_WRITE_FAULTS = {errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO, errno.EBADF}
_JSON_PRINTED = "ifthen.json"  # in the context's meta


def say(text: str, aside: bool = False) -> None:
    """Print to standard output, or `aside` to standard error."""
    progress.clear()
    click.echo(printable(text), err=aside)


def show(blocks: Iterable[ReportBlock], aside: bool = False) -> None:
    """Print a report, unless it is empty."""
    if text := as_text(blocks):
        say(text, aside)


def say_json(value: Any) -> None:
    """JSON has no word for them, so NaN is null, and an infinity is the string "Infinity" or "-Infinity"."""
    import json

    progress.clear()
    if context := click.get_current_context(silent=True):
        context.meta[_JSON_PRINTED] = True
    click.echo(json.dumps(_finite(value), indent=2, allow_nan=False))


def _finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, Mapping):
        return {key: _finite(each) for key, each in value.items()}
    return [_finite(each) for each in value] if isinstance(value, list | tuple) else value


def error_summary(error: Error) -> dict[str, Any]:
    """An error as JSON gives it."""
    kinds = {Conflict: "conflict", LimitError: "limit", OutputError: "output", InputError: "input"}
    summary: dict[str, Any] = {
        "kind": next((name for kind, name in kinds.items() if isinstance(error, kind)), "input"),
        "status": error.exit_status,
        "message": error.message,
        "hint": error.hint,
    }
    if not isinstance(error, Conflict):
        return summary | {"file": error.file, "line": error.line, "column": error.column}
    return summary | {
        "statements": error.statements,
        "places": [{"file": span.file, "line": span.line, "column": span.column} for span in error.spans],
        "fit": error.fit and dict(zip(("quantity", "low", "high"), error.fit, strict=True)),
        "others": [error_summary(other) for other in error.others],
        "compromise": list(error.compromise),
    }


@contextmanager
def reporting(as_json: bool) -> Iterator[None]:
    """Ends the program with a message and a status for whatever the block raises."""
    try:
        yield
    except Error as error:
        _fail(error, as_json)
    except MemoryError:
        _fail(LimitError("This machine ran out of memory."), as_json)
    except KeyboardInterrupt:
        _end("Stopped.", _INTERRUPTED)
    except click.ClickException as error:
        if as_json:
            _add_json(InputError(error.format_message()))
        raise
    except (click.exceptions.Exit, click.Abort):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _WRITE_FAULTS:
            cause = (
                "its reader has closed it" if error.errno == errno.EPIPE else os.strerror(error.errno).lower()
            )
            _fail(OutputError(f"Cannot write {error.filename or 'the output'}: {cause}."), as_json=False)
        import traceback

        _end(f"{traceback.format_exc()}This is a fault in ifthen itself.", _OWN_FAULT)


def _fail(error: Error, as_json: bool) -> NoReturn:
    if as_json:
        _add_json(error)
    _end(f"{'Conflict' if isinstance(error, Conflict) else 'Error'}: {error}", error.exit_status)


def _add_json(error: Error) -> None:
    """Print the error as the one JSON object, unless the command has printed that already."""
    context = click.get_current_context(silent=True)
    if not (context and context.meta.get(_JSON_PRINTED)):
        with suppress(OSError):
            say_json({"error": error_summary(error)})


def _end(message: str, status: int) -> NoReturn:
    with suppress(OSError):
        say(message, aside=True)
    for stream in filter(None, [sys.stdout, sys.stderr]):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, complain, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
