"""The argument parser of a command: `argparse`, with the conventions of this program."""

from argparse import SUPPRESS, ArgumentParser, HelpFormatter
from collections.abc import Iterator, Sequence
from textwrap import fill
from typing import Any, NoReturn

from regretless.errors import InputError, make_unknown_name_error

_MAX_HELP_WIDTH, _MAX_HELP_INDENT = 100, 30


class CommandParser(ArgumentParser):
    """Parses the arguments of one command. Options and positional arguments may be interleaved.

    A usage error raises `InputError`. Options cannot be abbreviated.
    """

    def __init__(self, prog: str, description: str, tokens: Sequence[str]) -> None:
        super().__init__(
            prog, description=description, formatter_class=_HelpFormatter, allow_abbrev=False
        )
        self._tokens = tokens
        self._flags = {"--help"}
        self._value_flags: set[str] = set()
        self._single_value_flags: dict[str, str] = {}  # By the name of the parsed argument.

    def add_option(
        self,
        flag: str,
        metavar: str,
        help: str,
        value_type: type = str,
        name: str | None = None,
        is_repeatable: bool = False,
    ) -> None:
        """Declare an option. If `value_type` is bool, it takes no value.

        `name` is its key in the result of `parse_arguments`. By default it derives from `flag`.
        """
        self._flags.add(flag)
        common: dict[str, Any] = {"dest": name, "default": SUPPRESS}
        common["help"] = help.replace("%", "%%")
        if value_type is bool:
            self.add_argument(flag, action="store_true", **common)
            return
        # All values are collected in a list, so that a repeated option can be rejected.
        action = self.add_argument(
            flag, action="append", metavar=metavar, type=value_type, **common
        )
        self._value_flags.add(flag)
        if not is_repeatable:
            self._single_value_flags[action.dest] = flag

    def add_positional(self, name: str, metavar: str, help: str, count: str | None = None) -> None:
        """Declare the positional argument. `count` is "+" or "*" for a list, as in `argparse`."""
        self.add_argument(name, metavar=metavar, nargs=count, help=help)
        synopsis = {None: metavar, "+": f"{metavar}...", "*": f"[{metavar}...]"}[count]
        self.usage = f"%(prog)s [OPTIONS] {synopsis}"

    def parse_arguments(self) -> dict[str, Any]:
        """Return the arguments by name. Options that were not given are absent."""
        arguments = vars(self.parse_intermixed_args(list(self._attach_values())))
        for name, flag in self._single_value_flags.items():
            if values := arguments.get(name):
                if len(set(values)) > 1:
                    raise InputError(
                        f"{flag} was given {len(values)} times "
                        f"({', '.join(map(str, values))}), and takes one value."
                    )
                arguments[name] = values[0]
        return arguments

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[:1].upper()}{message[1:]}. See `{self.prog} --help`.")

    def _attach_values(self) -> Iterator[str]:
        """Join each option to its value, which may then start with a hyphen: `--classes -1,1`."""
        tokens = iter(self._tokens)
        for token in tokens:
            flag = token.partition("=")[0]
            if token == "--":
                yield from (token, *tokens)
            elif token in self._value_flags:
                value = next(tokens, None)
                if value is None or value.partition("=")[0] in self._flags:
                    self.error(f"{flag} needs a value")
                yield f"{flag}={value}"
            elif flag.startswith("--") and flag not in self._flags:
                raise make_unknown_name_error("option", flag, sorted(self._flags))
            else:
                yield token


class _HelpFormatter(HelpFormatter):
    """Limits the line length, and keeps the paragraphs of a description."""

    def __init__(self, prog: str) -> None:
        super().__init__(prog, max_help_position=_MAX_HELP_INDENT)
        self._width = min(self._width, _MAX_HELP_WIDTH)

    def _fill_text(self, text: str, width: int, indent: str) -> str:
        paragraphs = (" ".join(paragraph.split()) for paragraph in text.split("\n\n"))
        return "\n\n".join(fill(paragraph, width) for paragraph in paragraphs)
