"""capture"""

import threading
from concurrent.futures import wait
from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field
from pydantic_core import to_jsonable_python

from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.recording import CaptureRequest, Recorder
from firmhand.config.instruments import MAX_CHANNELS
from firmhand.model.answer import Answer
from firmhand.model.deadline import TICK_S, Deadline
from firmhand.model.effects import Effect
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import INSTRUMENTS
from firmhand.model.text import printable
from firmhand.ops.arguments import Commas, InstrumentName, Seconds, bad_argument, doc
from firmhand.ops.call import Call
from firmhand.ops.instruments.capture_answer import Decode, Plot, check_plot
from firmhand.ops.instruments.capture_arguments import (
    Duration,
    Rate,
    parse_trigger,
    parse_until,
    wanted_rate_hz,
)
from firmhand.ops.instruments.capturing import Capturing, Order, check_resolution
from firmhand.ops.jobs import Job
from firmhand.ops.registry import Result, operation

_TIMEOUT_S = 30.0
_ARMED_TIMEOUT_S = 120.0  # the caller has its own work to do first
_Text = Annotated[str, Field(max_length=500)]


@dataclass(frozen=True)
class Armed(Result):
    job: str | None
    finished: bool
    summary: str

    def text(self) -> str:
        return self.summary


def _can_record(instrument: Instrument) -> bool:
    return isinstance(instrument, Recorder) and instrument.can_record


@operation(Effect.CONTROL, chooses_device=True, groups=INSTRUMENTS)
def capture(
    call: Call,
    name: InstrumentName = None,
    *,
    channels: Annotated[
        list[str] | None, Field(max_length=MAX_CHANNELS), Commas, doc("Default: all named ones.")
    ] = None,
    rate: Annotated[Rate | None, doc("Samples a second, as 4MHz.")] = None,
    duration: Annotated[Duration | None, doc("As 100ms.")] = None,
    trigger: Annotated[_Text | None, doc("As TX=falling.")] = None,
    decode: Decode = None,
    plot: Plot = False,
    until: Annotated[
        _Text | None, doc("Repeat until a decode `error`, or a pulse under this (2us).")
    ] = None,
    arm: Annotated[bool, doc("Return a job once armed; act, then `wait_for` it.")] = False,
    disarm: Annotated[bool, doc("End an armed capture.")] = False,
    timeout_s: Annotated[Seconds | None, doc("For a trigger. Default 30; armed, 120.")] = None,
) -> Result:
    """Record and measure signals with a logic analyser, oscilloscope or spectrum analyser."""
    instrument = call.at(name, _can_record)
    if not _can_record(instrument):
        analysers = [
            n for n, each in call.bench.instruments.all.items() if each.config.kind == "sigrok"
        ]
        others = f" These can record: {', '.join(analysers)}." if analysers else ""
        raise bad_argument(
            f"{instrument.name} records no signal.",
            f"`read_instrument` gives a reading, and `monitor` logs one.{others}",
        )
    if disarm:
        return _disarm(call, instrument)
    pulse_s = parse_until(until, decode) if until else None
    if pulse_s and rate:
        check_resolution(pulse_s, rate)
    if plot:
        check_plot()
    if timeout_s is None:
        timeout_s = _ARMED_TIMEOUT_S if arm else _TIMEOUT_S
    request = CaptureRequest(
        tuple(filter(None, channels or ())),
        rate,
        duration,
        parse_trigger(trigger or ""),
        timeout_s,
        wanted_rate_hz(decode, pulse_s),
    )
    order = Order(request, decode or None, plot, bool(until), pulse_s)
    if job := _armed_job(call, instrument):
        raise FirmhandError(
            "instrument_busy",
            f"{instrument.name} is still armed, as {job.name}.",
            f'`wait_for` with job="{job.name}" gives its result; `capture` with `disarm` ends it.',
        )
    return _arm(call, instrument, order) if arm else Capturing(call, instrument, order).run()


def _purpose(instrument: Instrument) -> str:
    return f"capture on {instrument.name}"


def _armed_job(call: Call, instrument: Instrument) -> Job | None:
    return next((job for job in call.jobs.running if job.operation == _purpose(instrument)), None)


def _arm(call: Call, instrument: Instrument, order: Order) -> Armed:
    armed = threading.Event()

    def work(job: Job) -> Answer:
        deadline = Deadline(call.deadline.seconds, job.cancelled)
        own_call = replace(call, deadline=deadline, progress=job.report)
        result = Capturing(own_call, instrument, order, armed).run()
        data = {"ok": result.ok, **to_jsonable_python(result), "instrument": instrument.name}
        return Answer(result.text(), data, result.ok, result.picture)

    job = call.jobs.start(_purpose(instrument), work)
    try:
        while not armed.wait(TICK_S):
            call.deadline.check()
            if job.future.done():
                job.future.result()  # raises what kept it from being armed
                break
    except FirmhandError:
        _end(job)
        raise
    call.jobs.leave(job)
    request = order.request
    doing = "is recording"
    if request.trigger:
        doing = (
            f"is armed, and waits up to {request.timeout_s:g} s for {printable(request.awaited)}"
        )
    summary = (
        f"{instrument.name} {doing}. Now do what is to be captured, then call `wait_for` with "
        f'job="{job.name}".'
    )
    return Armed(job.name, False, summary)


def _disarm(call: Call, instrument: Instrument) -> Armed:
    if not (job := _armed_job(call, instrument)):
        return Armed(None, True, f"{instrument.name} is not armed.")
    _end(job)
    if job.future.exception():
        return Armed(job.name, True, f"{instrument.name} is disarmed, and {job.name} has ended.")
    return Armed(job.name, True, f"{job.name} had its capture already; `wait_for` gives it.")


def _end(job: Job) -> None:
    job.cancelled.set()
    wait([job.future])
