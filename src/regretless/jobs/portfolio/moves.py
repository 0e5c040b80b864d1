"""Detect price moves that are probably data errors, and keep the largest for the summary."""

import math
from collections.abc import Callable

import numpy as np

from regretless.arrays import Array
from regretless.errors import InputError
from regretless.jobs.portfolio.archive import RelativeArchive
from regretless.jobs.portfolio.quotes import CellNamer

#: A price move by less than this factor is never suspicious.
MAX_UNCHECKED_MOVE = 1.8
_NEIGHBOUR_ROWS = 20  # A move is compared with the asset's median move in this many rows each way.
_LISTED_MOVE_COUNT = 3


def check_moves(
    relatives: Array, names: list[str], archive: RelativeArchive, name_cell: CellNamer
) -> None:
    """Raise `InputError` at the first move that looks like a split or a change of unit."""
    if relatives.max() < MAX_UNCHECKED_MOVE and relatives.min() > 1 / MAX_UNCHECKED_MOVE:
        return
    earlier = archive.get_relatives(names, max(archive.round_count - _NEIGHBOUR_ROWS, 0))
    moves = np.abs(np.log(np.vstack([earlier, relatives])))
    for row, column in np.argwhere(moves[len(earlier) :] > math.log(MAX_UNCHECKED_MOVE)):
        index = row + len(earlier)
        before, after = moves[:index][-_NEIGHBOUR_ROWS:], moves[index + 1 :][:_NEIGHBOUR_ROWS]
        neighbours = np.append(before[:, column], after[:, column])
        if _is_suspicious(moves[index, column], neighbours[neighbours > 0]):
            relative = relatives[row, column]
            change = f"{relative:.3g} times" if relative > 1 else f"1/{1 / relative:.3g} of"
            raise InputError(
                f"{name_cell(row, names[column])}: the price is {change} the one before, which "
                "looks like a split or a change of unit. Correct the cell, or use adjusted prices "
                "(a state takes the whole adjusted history). If the move is real, add "
                "--accept-moves (accept_moves=True)."
            )


def _is_suspicious(move: float, neighbours: Array) -> bool:
    """Judge an absolute log move, given the asset's other nonzero ones nearby."""
    if len(neighbours) < 2:
        return move > math.log(8)
    ratio = move / np.quantile(neighbours, 0.5, method="lower")
    if move > math.log(2.8):
        return bool(ratio > 15 or (ratio > 5 and move > math.log(8)))
    # Real prices do halve or double, but seldom by almost exactly that factor.
    distance = abs(move - math.log(2))
    return bool((ratio > 15 and distance < 0.03) or (ratio > 40 and distance < 0.08))


def update_largest_moves(
    moves: dict[str, float], relatives: Array, names: list[str], get_label: Callable[[int], str]
) -> dict[str, float]:
    """Return the largest returns so far, at most one per row, by asset and row label."""
    # The first rows give a lower bound, which spares a slow reduction over every row.
    bound = np.sort(_compute_move_sizes(relatives[:256]))[-_LISTED_MOVE_COUNT:][0] * (1 - 1e-12)
    cells = np.flatnonzero((relatives >= bound) | (relatives <= 1 / bound))
    rows = np.unique(cells // len(names))
    sizes, moves = _compute_move_sizes(relatives[rows]), dict(moves)
    for index in np.sort(np.argsort(-sizes, kind="stable")[:_LISTED_MOVE_COUNT]):
        if sizes[index] > 1:
            row = rows[index]
            column = np.abs(np.log(relatives[row])).argmax()
            moves[f"{names[column]}, {get_label(row)}"] = float(relatives[row, column]) - 1
    ranked = sorted(moves.items(), key=lambda item: -abs(math.log1p(item[1])))
    return dict(ranked[:_LISTED_MOVE_COUNT])


def _compute_move_sizes(relatives: Array) -> Array:
    return np.maximum(relatives.max(axis=1), 1 / relatives.min(axis=1))
