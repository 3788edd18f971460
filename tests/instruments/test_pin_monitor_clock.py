from hypothesis import given
from hypothesis import strategies as st

from firmhand.drivers.instruments.pin_monitor.clock import WRAP, DeviceClock

TICKS_PER_S = 2_000_000
MAX_DELAY_S = 0.02
delays = st.floats(0, MAX_DELAY_S)


def bounds_after_questions(speed, first_tick, questions, edge_s):
    """A question comes each half second, and takes its two delays there and back."""
    clock = DeviceClock(TICKS_PER_S)

    def device_s(host_s):
        return clock.seconds((first_tick + round(host_s * speed * TICKS_PER_S)) % WRAP)

    for number, (there_s, back_s) in enumerate(questions):
        read_s = number / 2
        clock.was_read_after(device_s(read_s), read_s - there_s)
        clock.was_read_before(device_s(read_s), read_s + back_s)
    return clock.bounds(device_s(edge_s), arrived_s=len(questions) / 2)


@given(
    speed=st.floats(0.995, 1.005) | st.floats(0.1, 1),
    first_tick=st.integers(WRAP - 4 * TICKS_PER_S, WRAP),
    questions=st.lists(st.tuples(delays, delays), min_size=2, max_size=40),
    fraction=st.floats(0, 1),
)
def test_an_edge_lies_within_its_bounds(speed, first_tick, questions, fraction):
    last_s = (len(questions) - 1) / 2
    edge_s = fraction * last_s
    earliest_s, latest_s = bounds_after_questions(speed, first_tick, questions, edge_s)
    assert earliest_s - 1e-5 <= edge_s <= latest_s + 1e-5
    if speed >= 0.995 and last_s - edge_s < 4:
        assert latest_s - earliest_s <= 2 * MAX_DELAY_S + 0.012


def test_a_clock_that_is_far_too_fast_falls_back_on_cause_and_effect():
    assert bounds_after_questions(2, 0, [(0, 0)] * 4, edge_s=1.2) == (1, 2)
