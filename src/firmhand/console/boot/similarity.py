"""How alike two lines are, whatever their numbers, addresses and dates."""

import re
from collections.abc import Iterable

from rapidfuzz import process
from rapidfuzz.distance import JaroWinkler, Levenshtein

_TRIGRAM_WEIGHT = 0.6
_VARYING = re.compile(
    r"\b(?:(?:[0-9a-f]{2}[:-]){3,}[0-9a-f]{2}|0x[0-9a-f]+|g?(?=[a-f]*\d)[0-9a-f]+|[a-f]{4,}"
    r"|(?:(?:mon|tue|wed|thu|fri|sat|sun) )?"
    r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)(?= +\d)"
    r"|(?<=\d )(?:[kmg]i?b|bytes|[mun]?s))\b|\\x[0-9a-f]{2}|\d+"
)
_NO_LETTER = re.compile(r"[\W_]+")
_MIN_LETTERS = 4
_LETTERS_FOR_EACH_SLIP = 4
_MAX_SLIPS = 3
_MAX_SEARCHES = 3000  # past so many unknown lines, only an exact match counts
_LETTERS_FOR_EACH_NOISY_SLIP = 5
_TELLING_START = 16  # letters


def masked(text: str) -> str:
    return " ".join(_VARYING.sub("0", text.lower()).split())


def score(one: str, other: str) -> float:
    """From 0 to 1, for masked lines: shared trigrams blended with Jaro-Winkler."""
    ours, theirs = _trigrams(one), _trigrams(other)
    shared = len(ours & theirs) / len(ours | theirs)
    return _TRIGRAM_WEIGHT * shared + (1 - _TRIGRAM_WEIGHT) * JaroWinkler.similarity(one, other)


def _trigrams(text: str) -> set[str]:
    return {text[start : start + 3] for start in range(max(1, len(text) - 2))}


def _letters(text: str) -> str:
    return _NO_LETTER.sub("", _VARYING.sub("", text.lower()))


class Wording:
    """All that one boot said, in no order."""

    def __init__(self, lines: Iterable[str]) -> None:
        keys = [_letters(line) for line in lines]
        self._keys = set(keys)
        self._distinct = list(self._keys)
        self._joined = "".join(keys)
        self._answers: dict[str, bool] = {}

    def has(self, line: str) -> bool:
        """Also if a noisy link has changed a few letters, cut a line or run two together."""
        key = _letters(line)
        if len(key) < _MIN_LETTERS or key in self._keys:
            return True
        if key not in self._answers and len(self._answers) < _MAX_SEARCHES:
            self._answers[key] = key in self._joined or self._is_near(key) or self._is_two(key)
        return self._answers.get(key, False)

    def has_misspelt(self, line: str) -> bool:
        key = _letters(line)
        if len(key) < _TELLING_START or key in self._keys:
            return False
        near = process.extractOne(key, self._distinct, scorer=Levenshtein.distance, score_cutoff=1)
        return near is not None and len(near[0]) == len(key)

    def has_remains_of(self, line: str) -> bool:
        """Looser than `has`, for a link that also drops stretches of text."""
        key = _letters(line)
        slips = len(key) // _LETTERS_FOR_EACH_NOISY_SLIP
        if key[:_TELLING_START] in self._joined or key[-_TELLING_START:] in self._joined:
            return True
        scorer = Levenshtein.distance
        return bool(process.extractOne(key, self._distinct, scorer=scorer, score_cutoff=slips))

    def has_run_on(self, line: str) -> bool:
        """With a slip or two, and with its line end lost."""
        key = _letters(line)
        starts = [other[: len(key)] for other in self._distinct]
        return bool(process.extractOne(key, starts, scorer=Levenshtein.distance, score_cutoff=2))

    def _is_near(self, key: str) -> bool:
        slips = min(_MAX_SLIPS, len(key) // _LETTERS_FOR_EACH_SLIP)
        near = process.extract(key, self._distinct, scorer=Levenshtein.distance, score_cutoff=slips)
        # Three slips that also change the length can make "enabled" of "disabled".
        return any(edits < _MAX_SLIPS or len(other) == len(key) for other, edits, _ in near)

    def _is_two(self, key: str) -> bool:
        cuts = range(_MIN_LETTERS, len(key))
        return any(key[:cut] in self._keys and key[cut:] in self._keys for cut in cuts)
