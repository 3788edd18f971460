"""The driver, on our sketch and a plain one in simavr, and on the simulator's pin monitor."""

import contextlib
import itertools
import threading
import time

import pytest

from firmhand.drivers.streams import open_stream
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.sim.listener import Listener
from tests.support.arduinos import OURS, PLAIN, Uno, build_sketch
from tests.support.labs import eventually
from tests.support.pin_monitors import Cable, Driven, SimulatedMonitor, lasted_s, toggles, turn_of

FAST = 115200
LONG_S = 0.12  # well over a plain sketch's debounce
CHANNELS = {"LED": "D2", "CS": 7, "IRQ": "d8", "BUSY": "D12"}
every_kind = pytest.mark.parametrize("kind", ["ours", "plain", "simulated"])
timed_kinds = pytest.mark.parametrize("kind", ["ours", "simulated"])
sketches = pytest.mark.parametrize("kind", ["ours", "plain"])


@pytest.fixture
def keep():
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def plug(keep, folder):
    def plug(kind, *flags):
        if kind == "simulated":
            return keep(SimulatedMonitor())
        return keep(Uno(build_sketch(OURS if kind == "ours" else PLAIN, *flags), folder / "tty"))

    return plug


@pytest.fixture
def drive(keep, folder):
    return lambda device, **settings: keep(Driven(folder, device.address, **settings))


def refusal(call, *arguments):
    with pytest.raises(FirmhandError) as caught:
        call(*arguments)
    return str(caught.value)


@every_kind
def test_kind_and_address_are_enough_for_levels_and_edges(kind, plug, drive):
    pins = drive(device := plug(kind))
    assert pins.levels("D2") == [0]
    device.play((2, 1, LONG_S))
    assert pins.levels("D2") == [1]
    assert pins.start() == "Monitoring edges of D2 (now high)."
    device.play((2, 0, LONG_S), (2, 1, LONG_S))
    falling, rising = pins.await_events("edge", 2)
    assert (falling.text, turn_of(rising)) == ("D2 falling", "D2 rising")
    if kind == "plain":
        assert "after about" in rising.text or pins.events("gap")  # a starved emulator falls silent
        assert rising.lag_s > 0.05
    else:
        assert rising.text == "D2 rising after 120 ms low"
    pins.stop()
    device.play((2, 0, LONG_S))
    assert pins.levels("D2") == [0]
    assert len(pins.events("edge")) == 2
    assert len(pins.events("link", "link_lost")) == 1  # idle, and still not let go


@every_kind
def test_edges_between_a_question_and_its_answer_are_kept(kind, plug, drive):
    pins = drive(device := plug(kind))
    pins.start()
    player = threading.Thread(target=device.play, args=toggles([2], 7, LONG_S))
    player.start()
    while player.is_alive():
        pins.levels("D2")
    assert pins.levels("D2") == [1]
    turns = list(map(turn_of, pins.await_events("edge", 7)))
    assert turns == (["D2 rising", "D2 falling"] * 4)[:7]


@timed_kinds
def test_a_burst_on_several_pins_loses_none_and_keeps_its_intervals(kind, plug, drive):
    pins = drive(device := plug(kind, f"-DBAUD={FAST}"), channels=CHANNELS, baud=FAST)
    pins.start()
    burst = toggles([2, 8, 7, 12], 255, 20e-6)
    started_s, ended_s = device.play(*burst)
    edges = pins.await_events("edge", 255)
    names = {2: "LED", 7: "CS", 8: "IRQ", 12: "BUSY"}
    assert list(map(turn_of, edges)) == [
        f"{names[pin]} {'rising' if level else 'falling'}" for pin, level, _ in burst
    ]
    assert list(map(lasted_s, edges)) == [None] * 4 + [pytest.approx(80e-6, abs=8.5e-6)] * 251
    assert not pins.events("gap")
    offset_s = time.time() - time.monotonic()
    assert all(edge.time - offset_s >= started_s for edge in edges)
    assert all(edge.time - edge.lag_s - offset_s <= ended_s for edge in edges)
    assert all(a.time <= b.time + 1e-3 for a, b in itertools.pairwise(edges))


@timed_kinds
def test_only_the_pins_asked_for_are_monitored_and_unseen_time_is_no_interval(kind, plug, drive):
    pins = drive(device := plug(kind), channels=CHANNELS)
    pins.start("CS")
    device.play((2, 1, 0.001), (7, 1, 0.001))
    assert pins.start("LED") == "Monitoring edges of CS (now high), LED (now high)."
    device.play((2, 0, 0.001))
    pins.await_events("edge", 2)
    pins.stop()
    device.play((7, 0, 0.001), (7, 1, 0.001))
    pins.start()
    device.play((7, 0, 0.001))
    edges = pins.await_events("edge", 3)
    assert [edge.text for edge in edges] == ["CS rising", "LED falling", "CS falling"]
    assert "Did you mean `LED`?" in refusal(pins.start, "LEDS")


def test_every_pin_of_the_sketch_is_its_own_even_when_all_change_at_once(plug, drive):
    pins = drive(device := plug("ours", f"-DBAUD={FAST}"), baud=FAST)
    numbers = [*range(2, 13), *range(14, 20)]
    names = [f"D{n}" for n in range(2, 13)] + [f"A{n}" for n in range(6)]
    pins.start(*names)
    device.play(*((n, 1, 0.002) for n in numbers))
    assert list(map(turn_of, pins.await_events("edge", 17))) == [f"{n} rising" for n in names]
    device.play(*((n, 0, 0) for n in numbers[1:]), (2, 1, 0.001))
    assert set(map(turn_of, pins.await_events("edge", 33)[17:])) == {
        f"{name} falling" for name in names[1:]
    }
    assert pins.levels(*names) == [1] + [0] * 16
    assert not pins.events("gap")


def test_an_overflow_is_reported_and_no_interval_spans_it(plug, drive):
    pins = drive(device := plug("ours", f"-DBAUD={FAST}"), baud=FAST)
    pins.start()
    device.play(*toggles([2], 400, 20e-6))
    (gap,) = pins.await_events("gap")
    assert "faster than the serial line" in gap.text
    kept = len(pins.events("edge"))
    assert 255 <= kept < 400
    device.play((2, 1, 0.001), (2, 0, 0.001))
    first, second = pins.await_events("edge", kept + 2)[kept:]
    assert (first.text, lasted_s(second)) == ("D2 rising", pytest.approx(1e-3, rel=0.01))


def test_a_signal_far_too_fast_does_not_stop_the_sketch_from_answering(plug, drive):
    pins = drive(device := plug("ours", f"-DBAUD={FAST}"), baud=FAST)
    pins.start()
    device.play(*toggles([2], 10_001, 0.5e-6))
    eventually(lambda: any("faster than" in gap.text for gap in pins.events("gap")))
    assert pins.levels("D2") == [1]


def test_a_pulse_too_short_to_resolve_is_reported(plug, drive):
    pins = drive(device := plug("ours"), channels=CHANNELS)
    pins.start()
    device.play((8, 1, 0.25e-6), (8, 0, 0.001))
    (gap,) = pins.await_events("gap")
    assert gap.text == "edges of IRQ or BUSY may have been missed: a pulse was too short to resolve"
    assert not pins.events("edge")


def test_a_pulse_of_any_width_gives_two_edges_or_a_gap(plug, drive):
    pins = drive(device := plug("ours", f"-DBAUD={FAST}"), baud=FAST)
    pins.start()
    widths_s = [n * 0.125e-6 for n in range(1, 100)]
    device.play(*(step for width_s in widths_s for step in [(2, 1, width_s), (2, 0, 100e-6)]))
    eventually(lambda: len(pins.events("edge")) / 2 + len(pins.events("gap")) >= len(widths_s))
    assert 0 < len(pins.events("gap")) < 50
    assert pins.events("edge")[1].text == "D2 falling after at most 25 µs high"
    assert len(pins.events("edge")) == 2 * (len(widths_s) - len(pins.events("gap")))


def test_two_pins_that_change_almost_together_are_no_short_pulse(plug, drive):
    pins = drive(device := plug("ours", f"-DBAUD={FAST}"), channels=CHANNELS, baud=FAST)
    pins.start()
    pairs = [[(2, n % 2, n * 0.125e-6), (7, n % 2, 100e-6)] for n in range(1, 81)]
    device.play(*(step for pair in pairs for step in pair))
    assert len(pins.await_events("edge", 160)) == 160
    assert not pins.events("gap")


def test_nothing_is_driven_and_only_what_is_asked_for_is_pulled_up(plug, drive):
    pins = drive(device := plug("ours"), channels={"LED": 2, "BUTTON": "A1 pullup"})
    assert device.outputs_and_pull_ups() == (0, 0)
    pins.start()
    assert device.outputs_and_pull_ups() == (0, 1 << 15)
    pins.stop()
    device.restart(deaf_s=0)
    pins.levels("BUTTON")
    assert device.outputs_and_pull_ups() == (0, 1 << 15)


def test_an_interval_is_right_across_the_wrap_of_the_clock(keep, drive):
    pins = drive(device := keep(SimulatedMonitor(start_s=2**32 / 2e6 - 1)))
    pins.start()
    device.play(*toggles([2], 4, 0.4))
    assert list(map(lasted_s, pins.await_events("edge", 4))) == [None, 0.4, 0.4, 0.4]


@sketches
def test_a_restart_is_outwaited_at_first_and_reported_later(kind, plug, drive):
    device = plug(kind)
    device.restart(deaf_s=1.2)
    pins = drive(device)
    pins.start()
    assert ("firmhand" in pins.instrument.capabilities.identity) == (kind == "ours")
    device.restart(deaf_s=1.2)
    eventually(lambda: any("restarted" in gap.text for gap in pins.events("gap")))
    pins.levels("D2")
    device.play((2, 1, LONG_S))
    assert [edge.text for edge in pins.await_events("edge")] == ["D2 rising"]


def test_a_plain_sketch_that_missed_an_edge_while_restarting_is_found_out(plug, drive):
    pins = drive(device := plug("plain"))
    pins.start()
    with pins.instrument.lease("test", Deadline(60)):
        device.restart(deaf_s=0)
        device.play((2, 1, LONG_S))
    assert "may have restarted" in pins.await_events("gap")[0].text


@every_kind
def test_unplugging_is_an_error_and_monitoring_resumes_afterwards(kind, plug, keep, drive):
    pins = drive(device := plug(kind))
    pins.start()
    device.close()
    pins.await_events("link_lost")
    assert refusal(pins.levels, "D2").startswith("instrument_unavailable")
    device = keep(SimulatedMonitor(port=device.port)) if kind == "simulated" else plug(kind)
    eventually(lambda: any("the link was down" in gap.text for gap in pins.events("gap")))
    device.play((2, 1, LONG_S))
    assert [edge.text for edge in pins.await_events("edge")] == ["D2 rising"]


@sketches
def test_a_late_answer_is_never_taken_for_the_next(kind, plug, keep, drive):
    device = plug(kind)
    pins = drive(cable := keep(Cable(device.address)))
    assert pins.levels("D2") == [0]
    pins.instrument._link._timeout_s, cable.is_held = 0.7, True
    assert refusal(pins.levels, "D2").startswith("instrument_timeout")
    device.play((2, 0, LONG_S), (2, 1, LONG_S))  # it has answered by the time that the pin rises
    threading.Timer(0.2, setattr, (cable, "is_held", False)).start()
    assert [pins.levels("D2") for _ in range(3)] == [[1]] * 3


@sketches
def test_a_question_asked_twice_leaves_no_answer_for_the_next(kind, plug, keep, drive):
    device = plug(kind)
    pins = drive(cable := keep(Cable(device.address)))
    pins.levels("D2")
    device.play((2, 0, 2 * LONG_S))  # until it has answered all that it was asked
    lines, each = [], 2 if kind == "plain" else 1

    def pass_only_the_first_of_two_answers(line):
        lines.append(line)
        return b"".join(lines[:each]) if len(lines) == 2 * each else b""

    cable.change = pass_only_the_first_of_two_answers
    assert pins.levels("D2") == [0]
    device.play((2, 1, LONG_S))
    late = [b"".join(lines[each : 2 * each])]
    cable.change = lambda line: (late.pop() if late else b"") + line
    assert pins.levels("D2") == [1]


@pytest.mark.parametrize(("spoilt", "why"), [(b"", "was lost"), (b"-2 0\xff\n", "was garbled")])
def test_a_spoilt_line_is_a_gap(spoilt, why, plug, keep, drive):
    device = plug("simulated")
    pins = drive(cable := keep(Cable(device.address)))
    pins.start()
    cable.change = lambda line: spoilt if line.startswith(b"-") else line
    device.play(*toggles([2], 3, 0.01))
    assert [edge.text for edge in pins.await_events("edge", 2)] == ["D2 rising"] * 2
    assert [why in gap.text for gap in pins.events("gap")] == [True]


@timed_kinds
def test_a_program_that_knows_only_the_plain_protocol_can_use_ours(kind, plug, keep):
    device = plug(kind)
    stream, heard = keep(open_stream(device.address, 9600)), bytearray()

    def hear(text):
        eventually(lambda: heard.extend(stream.read()) or len(heard) >= len(text))
        assert heard == text
        heard.clear()

    device.play((2, 0, 0.01))  # until it has started
    stream.write(b"WHAT\n" + b"PINS" * 10 + b"\nSTATE\r\nSUBSCRIBE\n")
    hear(b"0\r\nOK\r\n")
    device.play(*toggles([2], 5, 0.001), (2, 1, LONG_S), (2, 0, LONG_S))
    hear(b"RISING\r\nFALLING\r\n")
    stream.write(b"UNSUBSCRIBE\n")
    hear(b"OK\r\n")
    device.play((2, 1, LONG_S))
    stream.write(b"STATE\n")
    hear(b"1\r\n")


@pytest.mark.parametrize(
    ("kind", "channels", "words"),
    [
        ("simulated", {"LED": "PC13"}, 'LED = "PC13" is not a pin'),
        ("simulated", {"A": "D2", "B": 2}, "A and B are both on D2"),
        ("ours", {"LED": "D13"}, "LED is on D13, but its sketch has only D2, D3"),
        ("plain", {"LED": 3}, "LED is on D3, but its sketch has only D2."),
    ],
)
def test_wiring_that_cannot_be_is_refused(kind, channels, words, plug, drive):
    assert words in refusal(drive(plug(kind), channels=channels).start)


def test_another_device_on_the_port_is_quoted(keep, drive):
    def talk(connection):
        while connection.recv(100):
            connection.sendall(b"\x1b[2Jlogin:\n")

    keep(listener := Listener("a board")).serve(talk)
    listener.address = listener.url
    error = refusal(drive(listener, timeout_s=0.05).start)
    assert error.startswith("instrument_timeout")
    assert "login:" in error
    assert "\x1b" not in error
