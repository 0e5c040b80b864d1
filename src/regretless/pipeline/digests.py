"""Digests of rows, by which a state recognises them. An empty cell has the digest zero.

Saved states contain these digests, so their values are part of the state format.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from hashlib import blake2b

import numpy as np

from regretless.arrays import Array
from regretless.tables import Chunk, SparseChunk, Table, is_plain_number

# About ten significant digits count. Programs that rewrite a file often change the 17th.
_IGNORED_BITS = np.uint64(20)


def mix_bits(words: Array) -> Array:
    """Apply the finaliser of SplitMix64, a bijection of 64-bit words that maps zero to zero."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)


def shorten_digests(words: Array) -> Array:
    """Return 32 bits of each word, which are zero only if the word is."""
    return np.maximum(mix_bits(words).astype(np.uint32), words != 0)


def get_column_salts(names: Iterable[str]) -> Array:
    """Return an odd multiplier for each name, so that a sum over columns ignores their order."""
    return _digest_texts(names) | np.uint64(1)


def digest_cells(table: Table, chunk: Chunk, names: Sequence[str], exact: bool = False) -> Array:
    """Return a 64-bit word for each cell of these columns."""
    numeric = [name for name in names if table.kinds[name] in ("number", "empty")]
    words = digest_numbers(chunk.numbers(numeric), exact)
    if len(numeric) == len(names):
        return words
    columns = dict(zip(numeric, words.T))
    for name in set(names).difference(numeric):
        if table.kinds[name] == "date":
            dates = chunk.dates(name)
            columns[name] = digest_times(dates, is_date=True) * ~np.isnat(dates)
        else:
            codes, values = chunk.factorize(name)
            columns[name] = digest_values(values.tolist(), exact)[codes]
    return np.column_stack([columns[name] for name in names])


def digest_keys(table: Table, names: Sequence[str], ids: Collection[str] = ()) -> Array:
    """Return a 64-bit word for each row of a table, from its key columns, `ids` among them."""
    words = np.zeros(len(table), np.uint64)
    for name in names:
        if name in ids and table.kinds[name] != "date":  # It may mix numbers and text.
            codes, values = table.factorize(name)
            words = combine_key_digests([words, digest_values(values.tolist(), exact=True)[codes]])
            continue
        for chunk in table.chunks():
            part = words[chunk.start :][: len(chunk)]
            part[:] = combine_key_digests([part, digest_cells(table, chunk, [name], True)[:, 0]])
    return words


def digest_times(times: Array, is_date: bool) -> Array:
    """Return the words of a key column from its values, which are microseconds for dates."""
    return (times.astype(np.int64) * 2 + 1).view("u8") if is_date else digest_numbers(times, True)


def combine_key_digests(columns: Sequence[Array]) -> Array:
    """Return the digest of each row's key from the words of its key columns."""
    return reduce(lambda words, column: mix_bits(words) + column, columns)


def digest_sparse_rows(chunk: SparseChunk) -> tuple[Array, Array]:
    """Return a 64-bit word for each row's features, and one for its label."""
    words = digest_numbers(np.where(chunk.values == 0, np.nan, chunk.values))
    words *= mix_bits(chunk.indices.astype(np.uint64) + np.uint64(1)) | np.uint64(1)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(words)])
    return np.diff(sums[chunk.indptr]), digest_numbers(chunk.labels)


def digest_numbers(values: Array, exact: bool = False) -> Array:
    """Return a 64-bit word for each number."""
    words = (values + 0.0).view(np.uint64)  # The sum also turns -0.0 into 0.0.
    if not exact:
        words += np.uint64(1) << _IGNORED_BITS - np.uint64(1)
        words >>= _IGNORED_BITS
    words += np.uint64(1)
    words[np.isnan(values)] = 0
    return words


def digest_values(texts: Sequence[str], exact: bool) -> Array:
    """Digest distinct texts. A number is digested as one, since a later table may type it so."""
    words = _digest_texts(texts)
    numbers = {index: float(text) for index, text in enumerate(texts) if _is_number(text, exact)}
    words[list(numbers)] = digest_numbers(np.array(list(numbers.values())), exact)
    if "" in texts:
        words[texts.index("")] = 0
    return words


def _is_number(text: str, exact: bool) -> bool:
    if len(text) > 15 or text[:1].isalpha() or not is_plain_number(text):
        return False
    return not exact or repr(float(text)).removesuffix(".0") == text  # The keys 01 and 1 differ.


def _digest_texts(texts: Iterable[str]) -> Array:
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8").copy()
