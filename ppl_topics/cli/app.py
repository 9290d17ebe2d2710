"""The list of commands, and how each kind of failure ends."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import ppl_topics
from ppl_topics.cli import (
    applying,
    comparing,
    demo,
    describing,
    effects,
    fitting,
    hosts,
    reporting,
    terminal,
)
from ppl_topics.errors import DivergenceError, InputError, OutOfMemoryError

app = typer.Typer(
    help="Bayesian topic models. Start with: ppl-topics demo",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for command in (
    demo.demo,
    describing.corpus,
    fitting.fit,
    hosts.fit_hosts,
    fitting.extend,
    reporting.report,
    applying.topics,
    applying.match,
    effects.effects,
    effects.regress,
    applying.transform,
    applying.score,
    comparing.compare,
    comparing.sizes,
):
    app.command()(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        terminal.show(f"ppl-topics {ppl_topics.__version__}")
        raise typer.Exit


@app.callback()
def _general_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. The status is 2 for a user's mistake, 1 if the system fails, 130 on Ctrl-C."""
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        with terminal.plain_output():
            return app(arguments or ["--help"], "ppl-topics", standalone_mode=False) or 0
    except InputError as error:
        return _fail(str(error), 2)
    except typer.TyperException as error:
        return _fail(getattr(error, "format_message", error.__str__)(), 2)
    except (DivergenceError, OutOfMemoryError) as error:
        return _fail(str(error), 1)
    except OSError as error:
        return _fail(f"{error.strerror or error}.", 1)
    except MemoryError:
        return _fail("Out of memory: use fewer documents, words, topics or draws.", 1)


def _fail(message: str, status: int) -> int:
    terminal.tell(f"Error: {message}")
    return status
