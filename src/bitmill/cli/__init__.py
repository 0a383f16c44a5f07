"""The `bitmill` command."""

import os
import sys
import warnings
from typing import Any, NoReturn

import click

from bitmill.cli.compare import compare
from bitmill.cli.compile import compile_image
from bitmill.cli.convert import convert
from bitmill.cli.corpus import corpus
from bitmill.cli.count import count
from bitmill.cli.decode import decode
from bitmill.cli.encode import encode
from bitmill.cli.notes import note, warning_printer
from bitmill.cli.score import score
from bitmill.cli.show import show
from bitmill.cli.system import act_as_filter, stands_for_sigpipe
from bitmill.cli.train import train
from bitmill.cli.verify import verify
from bitmill.errors import BitmillError, message_of, with_flags


class _Commands(click.Group):
    """Makes the errors of all commands name flags, and not Python's keyword arguments."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BitmillError, Warning) as error:
            error.args = (with_flags(message_of(error)),)
            raise


@click.group(
    cls=_Commands,
    commands=[
        encode,
        decode,
        count,
        show,
        compare,
        verify,
        compile_image,
        convert,
        corpus,
        train,
        score,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="bitmill", message="bitmill %(version)s")
def commands() -> None:
    """Exact, fast tokenizers and tree ensembles."""


def main() -> None:
    """Run the command line, reporting each failure or warning as one line on standard error."""
    act_as_filter()
    if sys.stdout is None:
        sys.exit("bitmill: standard output is closed")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not os.isatty(2):
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    warnings.showwarning = warning_printer()
    try:
        # Click would expand globs and variables in every argument, even in that of --text.
        commands.main(prog_name="bitmill", standalone_mode=False, windows_expand_args=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except (BitmillError, Warning) as error:  # PYTHONWARNINGS=error raises warnings
        _fail(str(error))
    except OSError as error:
        if stands_for_sigpipe(error):
            os._exit(1)
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except MemoryError:
        _fail("out of memory; try smaller files")


def _fail(message: str, status: int = 1) -> NoReturn:
    note(message)
    try:
        sys.stdout.flush()
    except OSError:  # the output itself is what failed, and Python would report that again on exit
        os._exit(status)
    sys.exit(status)
