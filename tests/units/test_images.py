import bincopy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.formats.images import read_image
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment

SEGMENTS = (Segment(0x0800FFF0, bytes(range(80))), Segment(0x08020000, b"tail"))


def records(kind):
    binary = bincopy.BinFile()
    for segment in SEGMENTS:
        binary.add_binary(segment.data, segment.start)
    binary.execution_start_address = 0x08000001
    return binary.as_ihex() if kind == "hex" else binary.as_srec()


def read(tmp_path, content, name="image.hex"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_image(tmp_path / name, name).segments


@pytest.mark.parametrize("kind", ["hex", "srec"])
@pytest.mark.parametrize(
    "untidy",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n") + "\x1a",
        lambda text: text.replace("\n", "\r"),
        lambda text: "\n" + text.replace("\n", "  \n\n"),
        str.lower,
        str.strip,
    ],
)
def test_untidy_records_mean_the_same(tmp_path, kind, untidy):
    assert read(tmp_path, untidy(records(kind)), f"固件 1.{kind.upper()}") == SEGMENTS


@pytest.mark.parametrize("kind", ["hex", "srec"])
def test_records_are_known_by_content_too(tmp_path, kind):
    assert read(tmp_path, records(kind), "firmware.txt") == SEGMENTS


@pytest.mark.parametrize("kind", ["hex", "srec"])
def test_a_file_cut_anywhere_is_refused_or_whole(tmp_path, kind):
    text = records(kind)
    for length in range(len(text)):
        try:
            assert read(tmp_path, text[:length]) == SEGMENTS
        except FirmhandError as error:
            assert error.code == "bad_image"


@given(st.data())
def test_a_changed_character_never_changes_the_image(tmp_path, data):
    text = records(data.draw(st.sampled_from(["hex", "srec"])))
    at = data.draw(st.integers(0, len(text) - 1))
    changed = text[:at] + data.draw(st.sampled_from("0123456789ABCDEFS: \n")) + text[at + 1 :]
    if text[at - 1] != "S":  # no checksum covers an S-record's type
        try:
            assert read(tmp_path, changed) == SEGMENTS
        except FirmhandError as error:
            assert error.code == "bad_image"


def test_the_bad_line_is_named(tmp_path):
    with pytest.raises(FirmhandError, match="damaged at line 2"):
        read(tmp_path, records("hex").replace("0102", "0103", 1))


def test_records_in_any_order_are_joined_and_none_overwrites_another(tmp_path):
    def holding(*parts):
        lines = [bincopy.pack_ihex(bincopy.IHEX_DATA, at, len(data), data) for at, data in parts]
        return "\n".join([*lines, ":00000001FF"])

    assert read(tmp_path, holding((4, b"ef"), (0, b"ab"), (2, b"cd"))) == (Segment(0, b"abcdef"),)
    with pytest.raises(FirmhandError, match="overlap, at 0x00000004"):
        read(tmp_path, holding((4, b"ef"), (0, b"ab"), (2, b"cdXYZ")))
