"""A job's figures as small tables of text, for the terminal and the report alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from regretless.arrays import Array

_PERCENTAGES = ("annual_return", "volatility", "drawdown", "turnover", "accuracy", "fee")
_DISPLAY_NAMES = {
    "sharpe": "Sharpe",
    "winkler": "Winkler",
    "next": "next weights",
    "drawdown": "max drawdown",
}
_ACRONYMS = ("rmse", "mae", "mape", "wis", "roc", "auc")
# A longer table of weights or effects is sorted by size. Other tables keep their order.
_MAX_UNSORTED_ROWS = 12
_MAX_COLUMN_COUNT = 30
_SORTED_FIGURES = ("next", "weights", "strongest_features")


@dataclass
class Section:
    """A titled table. The first column names the rows; the others hold numbers unless `is_text`."""

    title: str
    rows: list[list[str]]
    header: list[str] | None = None
    is_text: bool = False

    def format_lines(self) -> list[str]:
        """Return the header and the rows as indented lines, with the columns aligned."""
        rows = [self.header, *self.rows] if self.header else self.rows
        widths = [max(map(len, column)) for column in zip(*rows)]
        align = str.ljust if self.is_text else str.rjust
        cells = ([row[0].ljust(widths[0]), *map(align, row[1:], widths[1:])] for row in rows)
        return [("  " + "  ".join(row)).rstrip() for row in cells]

    def __str__(self) -> str:
        return "\n".join([self.title, *self.format_lines()])


def create_sections(
    figures: Mapping[str, Any],
    baselines: Mapping[str, Mapping[str, object]],
    roles: Mapping[str, list[str]],
    max_entries: int,
    formats: Mapping[str, str] | None = None,
) -> list[Section]:
    """Lay out figures, baselines and column roles. Lists are cut to about `max_entries`.

    `formats` holds a format specification for some figures, which applies to their entries too.
    """
    formats = formats or {}
    scalars = [
        [_get_display_name(name), format_number(value, name, formats.get(name))]
        for name, value in figures.items()
        if not isinstance(value, dict | list)
    ]
    sections = [Section("Results", scalars)]
    sections.append(_create_grid("Baselines", baselines, max_entries + 4, formats))
    for name, value in figures.items():
        title = _get_display_name(name)[:1].upper() + _get_display_name(name)[1:]
        if isinstance(value, list):
            value = {str(index + 1): item for index, item in enumerate(value)}
        if not isinstance(value, dict):
            continue
        if all(isinstance(row, dict) for row in value.values()):
            sections.append(_create_grid(title, value, max_entries, formats))
            continue
        entries, specification = list(value.items()), formats.get(name)
        if name.endswith(_SORTED_FIGURES) and all(isinstance(v, float) for _, v in entries):
            specification = specification or (None if name.endswith("features") else ".4f")
            if len(entries) > min(max_entries, _MAX_UNSORTED_ROWS):
                entries.sort(key=lambda entry: -abs(entry[1]))
        rows = [[key, format_number(item, "", specification)] for key, item in entries]
        sections.append(Section(title, _truncate_rows(rows, max_entries)))
    role_rows = [[role, _join_names(names, max_entries)] for role, names in roles.items()]
    sections.append(Section("Columns", role_rows, is_text=True))
    return [section for section in sections if section.rows]


def tabulate_columns(title: str, columns: Mapping[str, Array], max_rows: int) -> Section:
    """Return the first rows of the first few output columns."""
    names = list(columns)[:8]
    cells = [columns[name][:max_rows].tolist() for name in names]
    rows = [[format_number(value) for value in row] for row in zip(*cells)]
    return Section(title, rows, names)


def format_number(value: object, name: str = "", specification: str | None = None) -> str:
    """Write a figure by `specification`, and by default to six significant digits.

    >>> [format_number(*item) for item in [(27.07524634,), (5651,), (0.1234, "drawdown"), (None,)]]
    ['27.0752', '5,651', '12.34%', '-']
    """
    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(format_number(item, name, specification) for item in value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if specification:
        return format(value, specification)
    if name in _PERCENTAGES:
        return f"{value:.2%}" if abs(value) < 1000 else f"{100 * value:.3g}%"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value + 0.0:.{3 if name == 'sharpe' else 6}g}"


def format_names(names: Sequence[str], max_count: int = 6) -> str:
    """Quote and join column names for a message."""
    return _join_names(list(map(repr, names)), max_count)


def _get_display_name(name: str) -> str:
    words = (word.upper() if word in _ACRONYMS else word for word in name.split("_"))
    return _DISPLAY_NAMES.get(name) or " ".join(words)


def _create_grid(
    title: str, rows: Mapping[str, Mapping[str, object]], max_rows: int, formats: Mapping[str, str]
) -> Section:
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    names, hidden_count = names[:_MAX_COLUMN_COUNT], len(names) - _MAX_COLUMN_COUNT
    title += f" (and {hidden_count:,} more columns in --json)" * (hidden_count > 0)
    cells = [
        [key, *(format_number(row.get(name), name, formats.get(name)) for name in names)]
        for key, row in rows.items()
    ]
    return Section(title, _truncate_rows(cells, max_rows), ["", *map(_get_display_name, names)])


def _truncate_rows(rows: list[list[str]], max_rows: int) -> list[list[str]]:
    if len(rows) <= max_rows + 1:
        return rows
    return [*rows[:max_rows], [f"and {len(rows) - max_rows:,} more"] + [""] * (len(rows[0]) - 1)]


def _join_names(names: Sequence[str], max_count: int) -> str:
    remainder = f" and {len(names) - max_count:,} more" * (len(names) > max_count)
    return ", ".join(names[:max_count]) + remainder
