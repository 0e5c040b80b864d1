"""The `regretless` program.

The jobs' commands are generated from their configs. Each other command is the function
`run_command` of the module of its name. Only the command that runs is imported.
"""

import gc
import io
import os
import sys
from importlib import import_module
from typing import NoReturn

from regretless.errors import InputError, make_unknown_name_error
from regretless.jobs import JOB_CLASSES

# The summaries are here so that `regretless --help` imports no command.
COMMAND_SUMMARIES = {
    "demo": "Run optimistic mirror descent on 22 years of NYSE prices, and save a plot.",
    "portfolio": "Choose the next portfolio weights from prices.",
    "blend": "Combine several forecasts of one quantity.",
    "learn": "Predict a class or a number, row by row.",
    "track": "Forecast the next position of a moving object.",
    "predict": "Score new rows with a saved state, without learning from them.",
    "inspect": "Show a state's settings, series, weights and pending rows.",
    "reproduce": "Rerun the experiments of the thesis and the talk, and test each claim.",
    "compare": "Compare learners over grids, environments and seeds.",
}
_HELP = """\
usage: regretless COMMAND [OPTIONS] [ARGUMENTS]

Online learning with predictions: the next decision from a table, beside its baselines.

commands:
{commands}

options:
  -h, --help  Show this text. `regretless COMMAND --help` lists a command's options.
  --version   Show the version."""
_EXIT_BROKEN_PIPE, _EXIT_BAD_INPUT, _EXIT_INTERRUPTED = 1, 2, 130
# Imports allocate many long-lived objects, which the default threshold would scan repeatedly.
_GC_THRESHOLD = 200_000
_ALLOCATION_SIZE = 30 << 20


def main(arguments: list[str] | None = None) -> NoReturn:
    """Run the program and exit: with status 2 and a message if the input is bad.

    Without `arguments` it reads `sys.argv`, and tunes memory management for a short process.
    """
    if arguments is not None:
        sys.exit(_run_program(arguments))
    gc.set_threshold(_GC_THRESHOLD)
    # Freeing one large block makes glibc keep freed memory, which avoids most page faults.
    bytes(_ALLOCATION_SIZE)
    exit_status = _run_program(sys.argv[1:])
    gc.freeze()  # The interpreter's shutdown then skips its collection of all modules.
    sys.exit(exit_status)


def _run_program(arguments: list[str]) -> int:
    """Run a command, and return the exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name may not fit the terminal's encoding.
    if not arguments:
        print(_format_help(), file=sys.stderr)
        return _EXIT_BAD_INPUT
    try:
        try:
            _run_command(arguments[0], arguments[1:])
        finally:
            print(end="", flush=True)  # A closed pipe must raise here, and not at shutdown.
    except InputError as error:
        from regretless.cli.printing import print_status

        print_status(f"Error: {error}")
        return _EXIT_BAD_INPUT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_BROKEN_PIPE
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
    return 0


def _run_command(name: str, tokens: list[str]) -> None:
    if name in ("-h", "--help"):
        print(_format_help())
        return
    if name == "--version":
        from importlib.metadata import version

        print(f"regretless {version('regretless')}")
        return
    if name not in COMMAND_SUMMARIES and name not in JOB_CLASSES:
        raise make_unknown_name_error("command", name, COMMAND_SUMMARIES)
    from regretless.cli.parser import CommandParser

    parser = CommandParser(f"regretless {name}", COMMAND_SUMMARIES.get(name, ""), tokens)
    if name in JOB_CLASSES:
        import_module(f"{__name__}.jobs").run_job_command(parser, name)
    else:
        import_module(f"{__name__}.{name}").run_command(parser)


def _format_help() -> str:
    lines = (f"  {name:12}{summary}" for name, summary in COMMAND_SUMMARIES.items())
    return _HELP.format(commands="\n".join(lines))
