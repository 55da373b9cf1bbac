"""`albert-qa`: the list of commands, and one line for each fault."""

import re
import sys
from typing import NoReturn

import typer

import albert_qa
from albert_qa.apps.commands import answering, building, scoring, training
from albert_qa.apps.terminal import one_line, quieten_libraries, show_log
from albert_qa.errors import InputError, TrainingError

app = typer.Typer(
    help=albert_qa.__doc__,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    answering.ask,
    answering.predict,
    scoring.evaluate,
    scoring.check,
    training.train,
    scoring.calibrate,
    building.ensemble,
    building.optimize,
    building.export,
    answering.generate,
    building.prune,
    answering.serve,
):
    app.command()(command)


def _spread_weights(args: list[str]) -> list[str]:
    """Typer gives an option one value, so `--weights 1 2` repeats the option."""
    spread: list[str] = []
    for arg in args:
        if spread[-2:-1] == ["--weights"] and re.fullmatch(r"-?[\d.]+(e-?\d+)?", arg):
            spread.append("--weights")
        spread.append(arg)
    return spread


def _fail(message: str, status: int) -> NoReturn:
    print(f"albert-qa: {one_line(message)}", file=sys.stderr)
    sys.exit(status)


def main() -> None:
    show_log()
    quieten_libraries()
    try:
        status = app(
            _spread_weights(sys.argv[1:]) or ["--help"],
            "albert-qa",
            standalone_mode=False,
        )
    except InputError as error:
        _fail(str(error), 2)
    except TrainingError as error:
        _fail(str(error), 1)
    except OSError as error:
        _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error), 2
        )
    except typer.TyperException as error:
        _fail(error.format_message(), 2)
    sys.exit(status)
