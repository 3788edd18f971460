"""The operations' results. Written by `./dev generate` from their definitions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from firmhand.client.typed import Result


@dataclass(frozen=True, kw_only=True)
class Access:
    register: str
    written: bool
    value: int
    meaning: str


@dataclass(frozen=True, kw_only=True)
class BoardStatus:
    name: str
    state: str
    summary: str
    busy_with: str | None
    details: list[str]


@dataclass(frozen=True, kw_only=True)
class BootSummary:
    number: int
    state: str
    last_stage: str | None
    crashes: list[str]
    ending: Literal["restart", "crash", "silent"] | None
    line: int | None
    began: str


@dataclass(frozen=True, kw_only=True)
class BreakpointsListed:
    number: int
    on: str
    summary: str
    addresses: list[int]
    hits: int


@dataclass(frozen=True, kw_only=True)
class BuiltFields:
    built: str
    failure: str
    seconds: float
    error_count: int
    errors: list[Message]
    warning_count: int
    warnings: list[Message]
    last_lines: list[str]
    elf: str | None
    flash: Use | None
    ram: Use | None
    notes: list[str]
    log: str


@dataclass(frozen=True, kw_only=True)
class Capabilities:
    identity: str
    kind: Literal[
        "supply",
        "multimeter",
        "oscilloscope",
        "spectrum-analyser",
        "signal-generator",
        "pin-monitor",
        "logic-analyser",
        "unknown",
    ]
    channels: list[str]
    quantities: dict[str, str]
    settings: dict[str, Setting]
    notes: list[str]
    own_dialect: str


@dataclass(frozen=True, kw_only=True)
class CausesChange:
    old: str | None
    new: str | None
    by: Place | None
    instruction: str | None


@dataclass(frozen=True, kw_only=True)
class ChangesChange:
    address: int
    length: int
    name: str | None
    old: str
    new: str
    has_more: bool


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    verdict: Literal["ok", "failed", "missing", "skipped"]
    detail: str


@dataclass(frozen=True, kw_only=True)
class ChipMatch:
    exact: str | None
    near: list[str]
    similar: list[str]
    is_known_line: bool


@dataclass(frozen=True, kw_only=True)
class Crash:
    line: int
    boot: int
    kind: str
    text: str
    fatal: bool
    went_on: bool
    function: str | None
    pc: str | None
    process: str | None
    call_trace: list[str]


@dataclass(frozen=True, kw_only=True)
class DiagnosisFields:
    crashed: bool
    warning: str
    fault: FaultReport | None
    findings: list[Finding]
    facts: list[str]
    backtrace: ReportBacktrace | None
    checked: list[str]
    not_checked: list[NotChecked]
    last_output: list[str]


@dataclass(frozen=True, kw_only=True)
class Evaluated:
    expression: str
    text: str
    type: str | None
    value: Any
    address: int | None
    is_cut: bool
    error: str | None
    note: str


@dataclass(frozen=True, kw_only=True)
class Event:
    cursor: int
    time: float
    board: str
    source: str
    kind: str
    text: str
    lag_s: float | None


@dataclass(frozen=True, kw_only=True)
class Failure:
    line: int
    code: str
    seen: str
    next_step: str


@dataclass(frozen=True, kw_only=True)
class FaultReport:
    kind: str
    cause: str
    summary: str
    place: Place | None
    source: str | None
    address: int | None
    address_is: str | None
    remarks: list[str]
    frames: list[FrameSummary]
    evidence: list[str]
    unknown: list[str]
    variables: list[Variable]
    task: str | None


@dataclass(frozen=True, kw_only=True)
class FieldValue:
    name: str
    offset: int
    width: int
    value: int | None
    value_name: str | None
    differs_from_reset: bool


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: str
    likelihood: Literal["certain", "likely", "possible"]
    summary: str
    evidence: list[str]
    next_step: str
    explains: list[str]


@dataclass(frozen=True, kw_only=True)
class FlashedFields:
    image: str
    size: int
    ranges: list[Span]
    sectors_written: int | None
    sectors_spanned: int | None
    seconds: float
    notes: list[str]
    expect: WaitedFields | None
    diagnosis: DiagnosisFields | None


@dataclass(frozen=True, kw_only=True)
class Found:
    address: int
    name: str | None
    kind: str
    offset: int
    size: int | None
    linker_name: str | None
    section: str | None
    file: str | None
    line: int | None
    inlined: list[Place]
    elf: str | None


@dataclass(frozen=True, kw_only=True)
class FoundProject:
    path: str
    targets: list[FoundTarget]
    projects: list[str]
    problem: str


@dataclass(frozen=True, kw_only=True)
class FoundTarget:
    name: str
    device: str
    pack: str
    output: str
    unsuitable: str


@dataclass(frozen=True, kw_only=True)
class FrameLocals:
    frame: int
    variables: list[Variable]
    not_shown: list[str]


@dataclass(frozen=True, kw_only=True)
class FrameSummary:
    index: int
    pc: int | None
    function: str | None
    offset: int | None
    file: str | None
    line: int | None
    inlined: bool
    guessed: bool
    tail_call: bool
    interrupted_by: str | None
    stack: str | None
    recursion: Recursion | None


@dataclass(frozen=True, kw_only=True)
class Glitch:
    at: float
    width_s: float | None
    is_high: bool


@dataclass(frozen=True, kw_only=True)
class Heap:
    free_bytes: int
    least_free_bytes: int | None
    size_bytes: int | None
    largest_free_bytes: int | None
    damage: str | None


@dataclass(frozen=True, kw_only=True)
class HostSetup:
    new_boards: list[NewBoard]
    udev_file: str
    ser2net_file: str


@dataclass(frozen=True, kw_only=True)
class InstrumentSettingsChange:
    name: str
    asked: float | bool | str
    now: float | bool | str
    unit: str


@dataclass(frozen=True, kw_only=True)
class Line:
    address: int
    hex: str
    text: str
    comment: str | None
    place: Place


@dataclass(frozen=True, kw_only=True)
class ListedPlace:
    name: str
    coordinator: str
    state: str
    tags: str
    comment: str
    boards: list[str]


@dataclass(frozen=True, kw_only=True)
class MeasuredMeasured:
    name: str
    kind: Literal[
        "constant",
        "few edges",
        "periodic",
        "bursts",
        "mostly periodic",
        "not periodic",
        "no edges",
        "no readings",
        "spectrum",
    ]
    finding: str
    details: list[str]
    edges: int | None
    frequency_hz: float | None
    period_samples: float | None
    duty_percent: float | None
    high_s: list[float] | None
    low_s: list[float] | None
    jitter_s: float | None
    may_be_aliased: bool
    glitch_count: int
    glitches: list[Glitch]
    unit: str | None
    minimum: float | None
    maximum: float | None
    mean: float | None
    rms: float | None
    low_level: float | None
    high_level: float | None
    rise_s: float | None
    fall_s: float | None
    overshoot_percent: float | None
    undershoot_percent: float | None
    peaks: list[Peak]
    noise_floor_dbm: float | None


@dataclass(frozen=True, kw_only=True)
class Message:
    file: str | None
    line: int | None
    column: int | None
    message: str
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class MpuRegion:
    number: int
    span: Span
    access: str
    executable: bool
    memory_type: str
    left_out: list[Span]


@dataclass(frozen=True, kw_only=True)
class NewBoard:
    device: str
    alias: str
    console: str
    udev_rule: str
    ser2net_block: str


@dataclass(frozen=True, kw_only=True)
class NotChecked:
    what: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Option:
    name: str
    value: str
    meaning: str


@dataclass(frozen=True, kw_only=True)
class Part:
    address: int
    hex: str


@dataclass(frozen=True, kw_only=True)
class Peak:
    frequency_hz: float
    level: float


@dataclass(frozen=True, kw_only=True)
class PeripheralsListed:
    name: str
    base: int


@dataclass(frozen=True, kw_only=True)
class Place:
    address: int
    function: str | None
    offset: int | None
    file: str | None
    line: int | None


@dataclass(frozen=True, kw_only=True)
class PortInfo:
    device: str
    description: str
    usb: UsbPort | None


@dataclass(frozen=True, kw_only=True)
class ProbeInfo:
    id: str
    description: str


@dataclass(frozen=True, kw_only=True)
class Reading:
    quantity: str
    value: float | None
    unit: str
    time: float
    lag_s: float
    problem: str


@dataclass(frozen=True, kw_only=True)
class Recursion:
    functions: list[str]
    frames: int
    stack_bytes: int
    sampled: bool


@dataclass(frozen=True, kw_only=True)
class ReferenceDifference:
    line: int
    kind: Literal["new", "missing", "ends"]
    text: str
    reference_line: int | None


@dataclass(frozen=True, kw_only=True)
class RegisterValue:
    name: str
    address: int
    size: int
    access: str
    value: int | None
    reset_value: int | None
    differs_from_reset: bool
    fields: list[FieldValue]


@dataclass(frozen=True, kw_only=True)
class ReportBacktrace:
    frames: list[FrameSummary]
    is_complete: bool
    ended: str
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class Setting:
    unit: str
    choices: list[str]
    is_switch: bool
    minimum: float | None
    maximum: float | None


@dataclass(frozen=True, kw_only=True)
class Skipped:
    span: Span
    name: str
    why: str


@dataclass(frozen=True, kw_only=True)
class Span:
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Stack:
    limit: int
    size_bytes: int | None
    never_used_bytes: int | None
    free_now_bytes: int | None


@dataclass(frozen=True, kw_only=True)
class Stage:
    line: int
    boot: int
    name: str
    text: str
    time_s: float | None
    kernel_s: float | None


@dataclass(frozen=True, kw_only=True)
class StepReport:
    line: int
    command: str
    effect: str
    action: str
    status: Literal["would run", "refused", "done", "skipped", "failed", "not run"]
    output: list[str]


@dataclass(frozen=True, kw_only=True)
class StopReport:
    reason: str
    summary: str
    breakpoint: int | None
    change: CausesChange | None
    pc: int
    place: Place
    source: str | None
    frames: list[FrameSummary]
    more_frames: bool
    fault: FaultReport | None
    warning: str
    accessing_line: str


@dataclass(frozen=True, kw_only=True)
class TaskRow:
    number: int
    name: str
    address: int
    state: str
    priority: int
    base_priority: int
    stack: Stack
    wait: Wait | None
    waits_on: str
    place: str | None


@dataclass(frozen=True, kw_only=True)
class ToolFlashedFields:
    part: Literal["loader", "full", "kernel"]
    image: str
    sha256: str | None
    usb_device: str | None
    seconds: float
    booted: bool
    boot: str
    tool_output: list[str]
    expect: WaitedFields | None


@dataclass(frozen=True, kw_only=True)
class UnclassifiedLine:
    line: int
    text: str


@dataclass(frozen=True, kw_only=True)
class Unread:
    name: str
    why: str


@dataclass(frozen=True, kw_only=True)
class UsbPort:
    vendor: int
    product: int
    serial: str
    socket: str
    interface: int


@dataclass(frozen=True, kw_only=True)
class Use:
    bytes: int
    of: int | None


@dataclass(frozen=True, kw_only=True)
class Variable:
    name: str
    type: str
    text: str
    value: Any


@dataclass(frozen=True, kw_only=True)
class VerifyDifference:
    address: int
    length: int
    symbol: str | None
    expected: str
    actual: str


@dataclass(frozen=True, kw_only=True)
class Wait:
    kind: Literal[
        "delay",
        "notification",
        "queue",
        "semaphore",
        "mutex",
        "event group",
        "stream buffer",
        "message buffer",
        "unknown object",
    ]
    address: int | None
    name: str | None
    detail: str
    holder: int | None
    ticks_left: int | None


@dataclass(frozen=True, kw_only=True)
class WaitedFields:
    outcome: Literal["found", "crashed", "stopped", "timeout"]
    summary: str
    match: Event | None
    output: list[Event]
    cursor: int
    waited_s: float
    next_step: str
    stop: StopReport | None
    more_since: int | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Accesses(Result):
    done: list[Access]
    failure: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Adjusted(Result):
    changes: list[InstrumentSettingsChange]
    failed: bool
    not_sent: list[str]
    errors: list[str]
    earlier_errors: list[str]
    readings: list[Reading]


@dataclass(frozen=True, kw_only=True, repr=False)
class Armed(Result):
    job: str | None
    finished: bool
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Backtrace(Result):
    warning: str
    backtrace: ReportBacktrace
    locals: list[FrameLocals]


@dataclass(frozen=True, kw_only=True, repr=False)
class Begun(Result):
    cursor: int
    is_linux: bool
    lacks_place: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class BootReport(Result):
    state: str
    boot: int
    path: str
    stages: list[Stage]
    crashes: list[Crash]
    warnings: list[Crash]
    boots: list[BootSummary]
    last_line: str
    reference: str | None
    departure: ReferenceDifference | None
    first_new_error: ReferenceDifference | None
    differences_count: int
    differences: list[ReferenceDifference]
    unclassified_count: int
    unclassified: list[UnclassifiedLine]
    notes: list[str]
    show: Literal["summary", "crashes", "unclassified", "differences", "boots"]


@dataclass(frozen=True, kw_only=True, repr=False)
class BreakpointSet(Result):
    breakpoint: BreakpointsListed
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class BreakpointsCleared(Result):
    cleared: list[BreakpointsListed]
    remaining: list[BreakpointsListed]
    note: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Built(Result, BuiltFields):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class BuiltAndFlashed(Result):
    build: BuiltFields
    flash: FlashedFields | ToolFlashedFields | None


@dataclass(frozen=True, kw_only=True, repr=False)
class CaptureAnswer(Result):
    path: str
    rate_hz: float | None
    samples: int | None
    duration_s: float | None
    shortest_visible_s: float | None
    trigger_s: float | None
    channels: list[MeasuredMeasured]
    decoded: dict[str, Any] | None
    notes: list[str]
    plot: str | None
    full_text: str | None
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Changes(Result):
    warning: str
    against: str
    matches: bool
    compared_bytes: int
    differing_bytes: int
    changes: list[ChangesChange]
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Checks(Result):
    checks: list[Check]


@dataclass(frozen=True, kw_only=True, repr=False)
class Checkup(Result):
    checks: list[Check]
    setup: HostSetup | None


@dataclass(frozen=True, kw_only=True, repr=False)
class CommandResult(Result):
    outcome: Literal[
        "finished", "timeout", "stuck", "crashed", "rebooted", "logged_out", "unconfirmed"
    ]
    summary: str
    exit_status: int | None
    output: str
    path: str | None
    crash: list[str]
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Configured(Result):
    board: str
    settings: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Connected(Result):
    probe: str | None
    chip: str | None
    core: str | None
    clock_hz: int | None
    console: str | None
    notes: list[str]
    place: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Described(Result):
    capabilities: Capabilities
    settings: dict[str, float | bool | str]
    limits: list[str]
    readings: list[Reading]


@dataclass(frozen=True, kw_only=True, repr=False)
class Diagnosis(Result, DiagnosisFields):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class Disassembly(Result):
    warning: str
    read_from: str
    instructions: list[Line]
    lines: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Disconnected(Result):
    left: str | None
    place: str | None
    was_held: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class Discovery(Result):
    query: str
    probes: list[ProbeInfo] | None
    ports: list[PortInfo] | None
    chip: ChipMatch | None
    problems: list[str]
    instruments: dict[str, str] | None
    notes: list[str]
    chips: list[str] | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Erased(Result):
    ranges: list[Span]
    sectors_erased: int
    kept_bytes: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Evaluation(Result):
    warning: str
    values: list[Evaluated]


@dataclass(frozen=True, kw_only=True, repr=False)
class Flashed(Result, FlashedFields):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class InstrumentLinked(Result):
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Learned(Result):
    reference: str | None
    stages: list[Stage]
    anchors: dict[str, list[str]]
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Marked(Result):
    cursor: int
    boot: int | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Measured(Result):
    readings: list[Reading]
    settings: dict[str, float | bool | str]
    units: dict[str, str]


@dataclass(frozen=True, kw_only=True, repr=False)
class MemoryRead(Result):
    address: int
    length: int
    hex: str | None
    file: str | None
    found_at: list[int] | None
    parts: list[Part]
    skipped: list[Skipped]
    lines: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class MemoryWritten(Result):
    address: int
    length: int
    read_back: Literal["same", "different", "not read"]
    detail: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Monitored(Result):
    source: str
    on: bool
    status: str
    output: list[Event]
    cursor: int


@dataclass(frozen=True, kw_only=True, repr=False)
class PeripheralRead(Result):
    svd: str
    name: str | None
    lines: list[str]
    value: int | None
    peripherals: list[PeripheralsListed]
    registers: list[RegisterValue]
    skipped: list[Unread]


@dataclass(frozen=True, kw_only=True, repr=False)
class Places(Result):
    coordinators: list[str]
    places: list[ListedPlace]
    left_out: int
    problems: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Planned(Result):
    image: str
    size: int
    ranges: list[Span]
    changing_bytes: int
    sectors_to_erase: list[Span]
    sectors_spanned: int
    kept_bytes: int
    effect: str
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Projects(Result):
    projects: list[FoundProject]
    uv4: str | None
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Protection(Result):
    report: list[str]
    options: list[Option]
    changed: bool
    needs_power_cycle: bool
    would_cost: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Ran(Result):
    summary: str
    stop: StopReport | None
    reached: bool
    trace: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Registers(Result):
    registers: dict[str, int]
    floats: dict[str, float | str]
    mpu_regions: list[MpuRegion]
    fault_bits: list[str]
    absent: list[Literal["core", "fpu", "mpu", "fault", "cycles"]]
    lines: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Restarted(Result):
    method: Literal["soft", "relay", "power"]
    into: Literal["run", "shell", "uboot", "maskrom", "recovery"]
    reached: bool
    confirmed: bool
    attempts: int
    seconds: float
    summary: str
    last_lines: list[Event]


@dataclass(frozen=True, kw_only=True, repr=False)
class SavedDump(Result):
    warning: str
    label: str
    file: str
    has_registers: bool
    spans: list[Span]
    elf_files: list[str]
    lines: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class ScpiAnswer(Result):
    answer: str | None
    path: str | None
    errors: list[str]
    earlier_errors: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class ScriptOutcome(Result):
    summary: str
    dialect: str
    effect: str
    steps: list[StepReport]
    failure: Failure | None
    notes: list[str]
    file: str | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Searched(Result):
    path: str
    rate_hz: float | None
    samples: int | None
    duration_s: float | None
    shortest_visible_s: float | None
    trigger_s: float | None
    channels: list[MeasuredMeasured]
    decoded: dict[str, Any] | None
    notes: list[str]
    plot: str | None
    full_text: str | None
    summary: str
    found: bool
    captures: int
    covered_s: float
    elapsed_s: float


@dataclass(frozen=True, kw_only=True, repr=False)
class Sent(Result):
    sent_bytes: int
    reply: list[Event]
    expect: WaitedFields | None
    note: str
    more_since: int | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Serving(Result):
    kind: str
    on: bool
    port: int | None
    rights: list[str]
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Status(Result):
    boards: list[BoardStatus]
    instruments: list[BoardStatus]
    jobs: list[str]
    details: list[str]
    version: str
    project: str
    pid: int
    uptime_s: int
    calls: int
    errors: int
    pending: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Support(Result):
    summary: str
    sections: dict[str, list[str]]
    others: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Switched(Result):
    switch: str
    on: bool | None
    read_back: bool
    summary: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Symbols(Result):
    warning: str
    matches: list[Found]
    total: int
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Tasks(Result):
    warning: str
    kernel: str
    is_started: bool
    tick: int
    tasks: list[TaskRow]
    heap: Heap | None
    is_complete: bool
    notes: list[str]


@dataclass(frozen=True, kw_only=True, repr=False)
class Timeline(Result):
    events: list[Event]
    cursor: int
    more: Literal["earlier", "later"] | None
    note: str
    unordered: list[tuple[int, int]]


@dataclass(frozen=True, kw_only=True, repr=False)
class ToolFlashed(Result, ToolFlashedFields):
    pass


@dataclass(frozen=True, kw_only=True, repr=False)
class ToolPlanned(Result):
    part: Literal["loader", "full", "kernel"]
    image: str
    sha256: str | None
    steps: list[str]
    effect: str


@dataclass(frozen=True, kw_only=True, repr=False)
class ValueWritten(Result):
    target: str
    type: str
    old: str | None
    new: str
    is_kept: bool
    note: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Verified(Result):
    warning: str
    against: str
    matches: bool
    compared_bytes: int
    differing_bytes: int
    differences: list[VerifyDifference]
    unlisted: int


@dataclass(frozen=True, kw_only=True, repr=False)
class Waited(Result, WaitedFields):
    pass
