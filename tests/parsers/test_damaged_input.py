"""Whatever is done to a good input, its parser gives a result or its own kind of error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.parsers.targets import TARGETS
from tests.parsers.targets.table import ODD_NUMBERS, with_number

_AWKWARD = [
    *(b"\0", b"\xff", b"\n", b"\r", b"\x1b[", b'"', b"\\", b"(", b"[", b"{", b",", b"=", b":"),
    *(each.encode() for each in "²İ\u2028"),
]
_PLACES = st.integers(0, 0xFFFF)
_EDITS = st.lists(
    st.tuples(
        _PLACES,
        st.sampled_from([0, 0, 1, 1, 2, 8, 0xFFFF]),
        st.sampled_from(_AWKWARD) | st.binary(min_size=1, max_size=6),
    ),
    min_size=1,
    max_size=4,
)


def edited(seed, edits):
    for place, removed, added in edits:
        at = place % (len(seed) + 1)
        seed = seed[:at] + added + seed[at + removed :]
    return seed


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_takes_its_seeds_and_any_change_to_them(name):
    target = TARGETS[name]
    for seed in target.seeds():
        target.parse(seed)

    @settings(max_examples=target.examples)
    @given(st.sampled_from(target.seeds()), _EDITS, _PLACES, st.sampled_from(ODD_NUMBERS))
    def survives(seed, edits, which, odd):
        target.run(edited(seed, edits))
        target.run(with_number(seed, which, odd))

    survives()
