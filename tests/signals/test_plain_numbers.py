"""The quick reader of CSV rows, against Python's own `float`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.formats.captures.plain_numbers import plain_numbers

VALUES = st.floats(-1e6, 1e6).filter(lambda value: not 0 < abs(value) < 1e-9)


@given(
    st.lists(st.tuples(VALUES, VALUES), min_size=4, max_size=30),
    st.sampled_from([".0f", ".8f", "9.2f", "g", "+.6E", ".12e"]),
)
def test_every_bit_is_that_of_float(rows, style):
    cells = [[format(value, style) for value in row] for row in rows]
    found = plain_numbers("".join(f"{a};text;{b}\n" for a, b in cells), ";", [0, 2])
    assert found.T.tobytes() == np.array([[*map(float, row)] for row in cells]).tobytes()


@pytest.mark.parametrize(
    "cell", ["", ".", "1e", "1-2", "1:2", "1/2", "nan", "1e-30", "9007199254740993", "1,2", "1\n2"]
)
def test_what_is_not_plain_or_would_be_rounded_twice_is_left_to_others(cell):
    assert plain_numbers(f"0,1.5\n1,1e-03\n2,{cell}\n3,125\n", ",", [0, 1]) is None
