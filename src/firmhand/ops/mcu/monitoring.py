"""Start a board's live sources, for `monitor` and for calls that would hear nothing without one."""

import time

from firmhand.bench.monitors.evr import EvrMonitor, require_recorder
from firmhand.bench.monitors.monitor import Monitor
from firmhand.bench.monitors.rtt import RttMonitor, input_spans
from firmhand.bench.monitors.rtt_native import rtt_monitor
from firmhand.bench.monitors.rtt_unread import has_rtt
from firmhand.firmware.rtt import Channel
from firmhand.formats.scvd import Scvd
from firmhand.model.deadline import Deadline
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Source
from firmhand.model.probe import Ability
from firmhand.ops.call import Target
from firmhand.ops.policy.request import Request

_SET_UP_WAIT_S = 2.0


def require_live(target: Target) -> None:
    """A monitor reads the core while it runs."""
    try:
        target.mcu.connection.require(Ability.READ_RUNNING)
    except FirmhandError as error:
        error.next_step = "Use its `console`, or `halt` it and `evaluate` what you want to see."
        raise


def start_rtt(target: Target) -> RttMonitor:
    monitors = target.board.monitors
    mcu = target.mcu
    if not isinstance(monitor := monitors.all.get(Source.RTT), RttMonitor):
        require_live(target)
        target.control("read RTT, which moves its read offsets in RAM")
        monitors.start(mcu, monitor := rtt_monitor(mcu, monitors.log))
    return monitor


def start_evr(target: Target, names: Scvd | None) -> Monitor:
    monitors = target.board.monitors
    mcu = target.mcu
    if isinstance(monitor := monitors.all.get(Source.EVR), EvrMonitor):
        monitor.names = names or monitor.names
        monitors.catch_up(mcu)
    else:
        require_live(target)
        require_recorder(mcu)
        monitors.start(mcu, monitor := EvrMonitor(monitors.log, names or Scvd()))
    return monitor


def has_unheard_rtt(target: Target) -> bool:
    board = target.board
    return board.config.has_probe and Source.RTT not in board.monitors.all and has_rtt(board.mcu)


def ensure_heard(target: Target, source: str | None = None) -> None:
    """Raises unless something listens to that source, or to any. Opens no console."""
    board = target.board
    board.check_not_released()
    if source in board.monitors.all or (source is None and board.console):
        return
    if source == Source.RTT or (source is None and has_unheard_rtt(target)):
        start_rtt(target)
    elif source == Source.EVR:
        start_evr(target, None)
    elif source:
        needs = " and the core's clock as `core_hz`" if source == Source.SWO else ""
        raise FirmhandError(
            "not_monitored",
            f"`{source}` is not being monitored on {board.name}.",
            f"Call `monitor` with that source{needs}.",
        )
    elif not board.monitors.all:
        try:
            target.require_console()
        except FirmhandError as error:
            if board.config.has_probe:
                error.next_step += " Or listen through the probe, with `monitor`."
            raise


def rtt_input(target: Target, number: int, action: str) -> Channel:
    """The channel, once the firmware has set it up and the policy allows writing to it."""
    target.mcu  # noqa: B018 - a grant is tied to the probe, so it must be attached
    target.permit(Request(Effect.WRITE, action))
    start_rtt(target).search(target.mcu, target.call.deadline.check)
    channel = _await_input(target, number, target.call.deadline.renewed(_SET_UP_WAIT_S))
    target.permit(Request(Effect.WRITE, action, input_spans(channel)))
    return channel


def _await_input(target: Target, number: int, deadline: Deadline) -> Channel:
    while not (channel := (monitor := start_rtt(target)).input_channel(target.mcu, number)):
        if deadline.passed():
            raise FirmhandError(
                "no_rtt_input",
                f"RTT has no input channel {number} so far (rtt: {monitor.status}).",
                "Give another `channel`, or let the firmware run until it has.",
            )
        _make_way(target)
    return channel


def send_rtt(target: Target, channel: Channel, data: bytes, timeout_s: float) -> None:
    """An input buffer usually has 16 bytes, so the firmware must read while we write."""
    sent, resets = 0, target.mcu.resets
    deadline = target.call.deadline.renewed(timeout_s)
    now: Channel | None = channel
    while now and now.span == channel.span and target.mcu.resets == resets:
        if taken := start_rtt(target).send(target.mcu, now, data[sent:]):
            sent += taken
            target.call.changed = f"{sent:,} of {len(data):,} bytes were sent."
        if sent == len(data):
            return
        if deadline.passed():
            raise FirmhandError(
                "rtt_full",
                f"RTT's input channel {channel.number} has {channel.size:,} bytes, and the "
                f"firmware did not read enough of them in {timeout_s:g} s.",
                "Check that the core runs and reads that channel.",
            )
        _make_way(target)
        now = start_rtt(target).input_channel(target.mcu, channel.number)
    raise FirmhandError("rtt_restarted", "The firmware restarted while it was being sent to.")


def _make_way(target: Target) -> None:
    target.release()
    time.sleep(Monitor.interval_s)
