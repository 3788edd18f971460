"""`monitor` and `wait_for`, where the source is an instrument."""

from firmhand.bench.instruments import waiting
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.pins import PinMonitor
from firmhand.bench.instruments.scpi import ScpiInstrument
from firmhand.bench.instruments.watches import CHANGE, UNCHANGED_S, Watch, as_text
from firmhand.bench.waiting import Outcome
from firmhand.journal.pattern import Pattern
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.events import Event, Kind
from firmhand.model.instrument import Capabilities, InstrumentKind
from firmhand.model.units import parse_quantity, show
from firmhand.ops.arguments import bad_argument
from firmhand.ops.call import Call, devices_of_instrument
from firmhand.ops.instruments.names import matching, resolve

_NEWS = (Kind.EDGE, Kind.READING, Kind.THRESHOLD, Kind.CAPTURE)


def start(
    call: Call, instrument: Instrument, part: str, threshold: str | None, interval_s: float | None
) -> str:
    """Gives what is now monitored, and its present value."""
    if not isinstance(instrument, PinMonitor | ScpiInstrument):
        raise bad_argument(
            f"{instrument.name} is a logic analyser, which logs nothing between calls.",
            "`capture` can wait for a trigger.",
        )
    with instrument.using(call.operation, call.deadline) as can:
        names = resolve(instrument, part, can.quantities, "quantity") if part else []
        instrument.mark = instrument.journal.cursor
        if isinstance(instrument, ScpiInstrument):
            names = names or _usual_quantities(call, instrument, can)
            return _start_readings(call, instrument, can, names, threshold, interval_s)
        if threshold is not None or interval_s:
            raise bad_argument("A pin has edges, so it takes no `threshold` or `interval_s`.")
        return instrument.start_monitor(names, call.deadline).removeprefix("Monitoring ")


def _usual_quantities(call: Call, instrument: ScpiInstrument, can: Capabilities) -> list[str]:
    if can.kind is InstrumentKind.SUPPLY:
        return matching(instrument, "current", can.quantities)
    function = instrument.read_settings(["function"]) if "function" in can.settings else {}
    if (name := str(function.get("function"))) in can.quantities:
        return [name]
    raise bad_argument(
        f"Name what to log, such as {instrument.name}.{next(iter(can.quantities), 'QUANTITY')}.",
        "`read_instrument` lists what it measures.",
    )


def _start_readings(
    call: Call,
    instrument: ScpiInstrument,
    can: Capabilities,
    names: list[str],
    threshold: str | None,
    interval_s: float | None,
) -> str:
    level, units = None, {can.quantities[name] for name in names}
    if threshold is not None:
        if len(units) > 1:
            raise bad_argument(f"A `threshold` needs one of {', '.join(names)}.")
        try:
            level = parse_quantity(threshold, *units)
        except ValueError as error:
            raise bad_argument(f"For `threshold`, {error}.") from None
    readings = instrument.watch({name: Watch(level, interval_s) for name in names}, call.deadline)
    texts = [as_text(reading) for reading in readings]
    if level is not None:
        sides = [
            ""
            if each.value is None
            else f", {'above' if each.value > level else 'not above'} {show(level, each.unit)}"
            for each in readings
        ]
        texts = [text + side for text, side in zip(texts, sides, strict=True)]
    when = f"when it moves by {CHANGE:.0%}, and every {UNCHANGED_S:g} s"
    return f"{'; '.join(texts)}. Logged {f'every {interval_s:g} s' if interval_s else when}"


def _monitored(instrument: Instrument, part: str) -> list[str]:
    return matching(instrument, part, instrument.monitored) if part else instrument.monitored


def stop(call: Call, instrument: Instrument, part: str) -> bool:
    """Gives whether that was being monitored."""
    with instrument.lease(call.operation, call.deadline):
        ended = _monitored(instrument, part)
        kept = [name for name in instrument.monitored if name not in ended]
        if ended and isinstance(instrument, PinMonitor):
            instrument.stop_monitor(call.deadline)
            if kept:
                instrument.start_monitor(kept, call.deadline)
        elif isinstance(instrument, ScpiInstrument):
            instrument.watches = {name: instrument.watches[name] for name in kept}
    if ended:
        instrument.note(Kind.MONITOR, f"no longer monitoring {', '.join(ended)}")
    return bool(ended)


def look_back_to(call: Call, instrument: Instrument) -> int:
    return max([instrument.mark, *(board.mark for board in call.bench.boards.values())])


def wait(
    call: Call,
    instrument: Instrument,
    part: str,
    pattern: Pattern | None,
    event: str | None,
    since: int | None,
    timeout_s: float,
    board: str | None,
) -> Outcome:
    names = _ensure_monitored(call, instrument, part, event)

    def is_wanted(each: Event) -> bool:
        return (
            (each.kind == event if event else each.kind in _NEWS)
            and (not names or each.text.split()[0].rstrip(":") in names)
            and (not pattern or pattern.found_in(each.text))
        )

    boards = call.bench.boards
    crashing = [call.bench.board(board).name] if board or len(boards) == 1 else []
    start = look_back_to(call, instrument) if since is None else since
    return waiting.wait(instrument, is_wanted, crashing, start, call.deadline.renewed(timeout_s))


def _ensure_monitored(
    call: Call, instrument: Instrument, part: str, event: str | None
) -> list[str]:
    """Gives the quantities that `part` names. A wait for what nobody logs would be a false no."""
    names = _monitored(instrument, part)
    is_pins = isinstance(instrument, PinMonitor)
    if event not in (None, Kind.LINK_LOST, Kind.EDGE if is_pins else Kind.THRESHOLD):
        raise bad_argument(f"{instrument.name} has no event called `{event}`.")
    if not names and is_pins:
        call.policy.check_effect(Effect.CONTROL, devices_of_instrument(instrument), call.caller)
        start(call, instrument, part, None, None)
        names = _monitored(instrument, part)
    if event == Kind.THRESHOLD and isinstance(instrument, ScpiInstrument):
        names = [name for name in names if instrument.watches[name].threshold is not None]
    if not names:
        raise FirmhandError(
            "not_monitored",
            f"Nothing {'with a threshold ' if event == Kind.THRESHOLD else ''}is being monitored "
            f"on {instrument.name}{f'.{part}' if part else ''}.",
            "Call `monitor` with that source; for a capture, wait for its `job`.",
        )
    with instrument.using(call.operation, call.deadline):
        return names if part else []
