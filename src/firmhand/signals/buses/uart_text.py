"""sigrok's UART annotations as words, and the words as lines of text."""

from dataclasses import dataclass

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.formats.captures.decoders import Annotation
from firmhand.model.text import printable
from firmhand.signals.buses.uart_frames import TEXT_CONTROLS, TEXT_SHARE, Format

_PAUSE_BITS = 35  # as ends a Modbus message
_TEXT_PAUSE_BITS = 2000
_ROW_WORDS = {True: 120, False: 32}  # by whether they are text
_ESCAPES = {0x09: "\\t", 0x0A: "\\n", 0x0D: "\\r", 0x22: '\\"', 0x5C: "\\\\"}
_STRAY_BYTES = {0xDC00 + byte: f"\\x{byte:02x}" for byte in range(0x80, 0x100)}
_NUMBERS = {"dec": "d", "oct": "03o", "bin": "08b"}
_LABELS = [chr(value) if 0x20 < value < 0x7F else f"{value:02X}" for value in range(1 << 9)]


@dataclass(slots=True)
class Word:
    start: int
    end: int
    value: int | None  # None for a break
    has_framing_error: bool = False
    has_parity_error: bool = False

    @property
    def label(self) -> Annotation:
        if self.value is None:
            return Annotation(self.start, self.end, "break")
        text = _LABELS[self.value]
        is_bad = self.has_framing_error or self.has_parity_error
        return Annotation(self.start, self.end, text + " error" * is_bad)


def words_of(
    found: list[Annotation], line: Digital, bit: float, form: Format, end: int
) -> tuple[list[Word], list[int]]:
    """And where false starts are. The line idles high. A frame that `end` cuts is left out."""
    starts, rises = line.edges[::2], np.append(line.edges[1::2], end)
    # A value's annotation starts with its first data bit, one bit after the frame does.
    places = np.searchsorted(starts, [item.start - bit / 2 for item in found]).clip(1) - 1
    length = round((form.stop + 1) * bit)
    words: list[Word] = []
    false_starts = []
    for item, start, rise in zip(
        found, starts[places].tolist(), rises[places].tolist(), strict=True
    ):
        if not item.text.endswith("error"):
            is_break = rise - start >= length
            value = None if is_break else int(item.text, 16)
            words.append(Word(start, rise if is_break else start + length, value))
        elif words and item.start < words[-1].start + (form.stop + 0.4) * bit:
            if item.text.startswith("Parity"):
                words[-1].has_parity_error = True
            else:
                words[-1].has_framing_error = True
        else:
            false_starts.append(item.start)
    return [word for word in words if word.end - bit / 2 < end], false_starts


def quoted(values: list[int], style: str | None = None) -> str:
    """As text if that is what they are, and otherwise as numbers."""
    style = style or ("ascii" if _reads_as_text(values) else "hex")
    is_wide = max(values, default=0) > 0xFF
    if style == "hex" and not is_wide:
        return bytes(values).hex(" ").upper()
    if style != "ascii" or is_wide:
        digits = "03X" if style in ("ascii", "hex") else _NUMBERS[style]
        return " ".join(format(value, digits) for value in values)
    text = bytes(values).decode(errors="surrogateescape").translate(_ESCAPES | _STRAY_BYTES)
    return f'"{printable(text)}"'


def _reads_as_text(values: list[int]) -> bool:
    if max(values, default=0) > 0xFF:
        return False
    letters = bytes(values).decode(errors="replace")
    readable = sum(map(str.isprintable, letters)) - letters.count("\ufffd")
    return readable + sum(map(letters.count, TEXT_CONTROLS)) >= TEXT_SHARE * len(letters)


def as_rows(words: list[Word], bit: float, prefix: str, style: str | None) -> list[Annotation]:
    """A row ends at a newline, a pause or a break."""
    values = [word.value for word in words if word.value is not None]
    has_text = style == "ascii" if style else _reads_as_text(values)
    style = style or ("ascii" if has_text else None)
    pause = bit * (_TEXT_PAUSE_BITS if has_text else _PAUSE_BITS)
    groups: list[list[Word]] = []
    for word in words:
        last = groups[-1][-1] if groups else None
        if (
            last is None
            or last.value is None
            or word.value is None
            or (has_text and last.value == 0x0A)
            or (word.start - last.end > pause and (not has_text or len(groups[-1]) > 1))
            or (len(groups[-1]) >= _ROW_WORDS[has_text] and not (has_text and word.value >> 6 == 2))
        ):
            groups.append([])
        groups[-1].append(word)
    return [
        Annotation(group[0].start, group[-1].end, prefix + _row(group, style)) for group in groups
    ]


def _row(words: list[Word], style: str | None) -> str:
    values = [word.value for word in words if word.value is not None]
    if not values:
        return "break"
    wrong = sum(word.has_framing_error or word.has_parity_error for word in words)
    text = quoted(values, style or (None if len(values) > 7 else "hex"))
    return text + (f" ({wrong} with errors)" if wrong else "")
