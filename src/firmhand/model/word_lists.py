"""An option that may be repeated, or given several values with commas between them."""

from collections.abc import Iterable


def words_in(texts: Iterable[str]) -> list[str]:
    """In lower case, and each once."""
    words = (word.strip().lower() for text in texts for word in text.split(","))
    return list(dict.fromkeys(filter(None, words)))
