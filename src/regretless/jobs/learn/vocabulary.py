"""Sparse features: categories, words and LIBSVM indices, hashed to the learner's slots."""

import re
import unicodedata
import zlib
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from itertools import chain, pairwise

import numpy as np

from regretless.arrays import Array
from regretless.models.learn.examples import SparseRows
from regretless.state import Stateful, register
from regretless.state.fields import ArrayOf, Integers

#: Features whose hashes agree in these bits share a slot, which bounds the memory.
HASH_MASK = (1 << 20) - 1
#: A cell of at most this many words is a category.
MAX_CATEGORY_WORDS = 3
_CACHED_WORDS = 1 << 15
_WORD = re.compile(r"[^\W_]+")
# Thai, Lao, Myanmar, Khmer, kana and Han, which put no spaces between words.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\U00020000-\U0003ffff"
)


@register(
    "learn.vocabulary",
    hashes=Integers(None).stored_in("_hashes"),
    encoded_names=ArrayOf(np.uint8, None).stored_in("_encoded_names"),
    invariants=("np.count_nonzero(_encoded_names == 10) == max(len(_hashes) - 1, 0)",),
)
class Vocabulary(Stateful):
    """Assigns each hash a slot when it first occurs, so that a state holds only those in use.

    Attributes:
        slots: The slot of each hash.
        names: The name of the first feature in each slot.
    """

    def __init__(self) -> None:
        self.slots: dict[int, int] = {}
        self.names: list[str] = []

    def __getstate__(self) -> dict[str, object]:
        # A million entries are copied and saved much faster as two arrays.
        if "_hashes" in vars(self):
            return {name: vars(self)[name] for name in ("_hashes", "_encoded_names")}
        names = np.frombuffer("\n".join(self.names).encode(errors="replace"), np.uint8)
        return {"_hashes": np.fromiter(self.slots, np.int64), "_encoded_names": names}

    def __getattr__(self, name: str) -> object:
        """Decode the arrays of `__getstate__` on first use."""
        if name not in ("slots", "names") or "_hashes" not in vars(self):
            raise AttributeError(name)
        hashes, names = vars(self).pop("_hashes").tolist(), vars(self).pop("_encoded_names")
        self.slots = {value: slot for slot, value in enumerate(hashes)}
        self.names = names.tobytes().decode(errors="replace").split("\n") if hashes else []
        return getattr(self, name)

    def count_slots(self) -> int:
        """Return the number of slots in use, without decoding a loaded vocabulary."""
        hashes = vars(self).get("_hashes")
        return len(self.names if hashes is None else hashes)

    def encode_hash(self, hash_value: int, name: str) -> int:
        """Return the slot of a hash."""
        slot = self.slots.setdefault(hash_value & HASH_MASK, len(self.names))
        if slot == len(self.names):
            self.names.append(" ".join(name[:120].split()))
        return slot

    def encode_feature(self, name: str, display_name: str = "") -> int:
        """Return the slot of a named feature."""
        return self.encode_hash(zlib.crc32(name.encode(errors="replace")), display_name or name)

    def _get_word_encoder(self, column: str) -> Callable[[str], int]:
        """Return a function from a word of `column` to its slot, which remembers recent words."""
        encoders = vars(self).setdefault("_word_encoders", {})
        if column not in encoders:
            encode = lru_cache(_CACHED_WORDS)(lambda word: self.encode_feature(f"{column}: {word}"))
            encoders[column] = encode
        return encoders[column]

    def encode_cell(self, column: str, text: str) -> list[int]:
        """Return a slot for each word if there are several, and last one for a category."""
        normalized, words = _tokenize(text)
        slots = list(map(self._get_word_encoder(column), words)) if len(words) > 1 else []
        if len(words) <= MAX_CATEGORY_WORDS and (
            category := " ".join(normalized.split()).removesuffix(".")
        ):
            slots.append(self.encode_feature(f"{column} = {category}", f"{column} = {text}"))
        return list(dict.fromkeys(slots))

    def encode_columns(self, columns: Mapping[str, Array]) -> tuple[SparseRows, Array]:
        """Return the sparse features of text columns, and each cell's category code."""
        row_count = len(next(iter(columns.values())))
        cell_slots: list[list[int]] = []
        codes = np.zeros((row_count, len(columns)), np.int64)
        for index, (name, column) in enumerate(columns.items()):
            cells = column.tolist()
            code_by_cell = {c: code for code, c in enumerate(dict.fromkeys(cells), len(cell_slots))}
            cell_slots += [self.encode_cell(name, cell) for cell in code_by_cell]
            codes[:, index] = np.fromiter(map(code_by_cell.__getitem__, cells), np.int64, row_count)
        sizes = np.fromiter(map(len, cell_slots), np.int64, len(cell_slots))
        counts = sizes[codes.ravel()]
        ends = np.cumsum(counts)
        entries = np.repeat(np.cumsum(sizes)[codes.ravel()] - ends, counts) + np.arange(ends[-1])
        slots = np.fromiter(chain.from_iterable(cell_slots), np.int64)[entries]
        indptr = np.append(0, ends[len(columns) - 1 :: len(columns)])
        category_codes = np.array(list(map(self.get_category_code, cell_slots)))
        return SparseRows(indptr, slots, np.ones(len(slots))), category_codes[codes]

    def get_category_code(self, slots: list[int]) -> float:
        """Return a code for a cell's slots that does not depend on their order of assignment."""
        if not slots:
            return np.nan
        return float(zlib.crc32(self.names[slots[-1]].encode(errors="replace")) & HASH_MASK)

    def encode_indices(self, indices: Array) -> Array:
        """Return the slots of LIBSVM indices."""
        distinct, codes = np.unique(indices, return_inverse=True)
        return np.array([self.encode_hash(i, str(i)) for i in distinct.tolist()], np.int64)[codes]


def is_free_text(cell: str) -> bool:
    """Return whether a cell has too many words to be a category."""
    return len(_tokenize(cell)[1]) > MAX_CATEGORY_WORDS


def _tokenize(text: str) -> tuple[str, list[str]]:
    """Return the case-folded text and its words."""
    normalized = unicodedata.normalize("NFKC", text).casefold()
    return normalized, _WORD.findall(normalized) if normalized.isascii() else _split_words(
        normalized
    )


def _split_words(text: str) -> list[str]:
    """Split text of any script. A script without spaces gives overlapping pairs of letters."""
    run, letter = _compile_patterns()
    words: list[str] = []
    for unspaced, spaced in run.findall(text):
        pairs = [first + second for first, second in pairwise(letter.findall(unspaced))]
        words += pairs or [unspaced or spaced]
    return words


@cache
def _compile_patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Return patterns for a run of letters and for one letter, each with its combining marks."""
    # `re` has no class for marks. Variation selectors only select a glyph, so they are excluded.
    characters = map(chr, chain(range(0x300, 0xFE00), range(0xFE10, 0x1F000)))
    marks = "".join(c for c in characters if unicodedata.category(c)[0] == "M")
    # Marks above U+FFFF make the class slow to match, so a lookahead rejects most characters first.
    mark = rf"(?:(?![\w -~])[{marks}])"
    unspaced, spaced = rf"(?=\w)[{_UNSPACED}]{mark}*", rf"[^\W_{_UNSPACED}]+{mark}*"
    return re.compile(f"((?:{unspaced})+)|((?:{spaced})+)"), re.compile(unspaced)
