"""An SPI bus: its transactions, and what is wrong with it."""

import numpy as np

from firmhand.formats.captures.capture import Digital
from firmhand.formats.captures.decoders import Annotation
from firmhand.model.text import count
from firmhand.signals import edges
from firmhand.signals.buses import spi_lines
from firmhand.signals.buses.decoded import Decoded, at_times, folded, hex_words
from firmhand.signals.buses.job import Feed, Job
from firmhand.signals.buses.spi_lines import Mode, Windows
from firmhand.signals.edges import FINE, Ticks

_DATA_ROLES = ("mosi", "miso")


def decode_spi(job: Job) -> tuple[Decoded, Feed | None]:
    decoded = job.begin()
    decoded.summary = f"SPI {job.wiring}: no transactions"
    lines = {role: edges.finer(line) for role, line in job.lines.items()}
    clock, end = lines["clk"], job.capture.ticks * FINE
    word = int(job.stage.options.get("wordsize", 8))
    selected = None
    if "cs" in lines:
        is_high = job.stage.options.get("cs_polarity") == "active-high"
        selected = spi_lines.selections(
            edges.inverted(lines["cs"]) if is_high else lines["cs"], end
        )
    if not _has_traffic(job, decoded, clock, selected, end):
        return decoded, None
    if selected and not len(lines["cs"].edges):
        decoded.notes.append(f"{job.name('cs')} is active throughout: pauses divide the traffic")
        selected = None

    mode = _mode(job, decoded, lines, selected)
    samplings = edges.rises(clock) if mode.samples_on_rise else edges.falls(clock)
    own = (
        samplings[edges.within(samplings, selected.starts, selected.ends)]
        if selected
        else samplings
    )
    period = edges.usual_period(np.diff(own if len(own) > 1 else clock.edges[::2]), FINE)
    if selected:
        windows = spi_lines.widened(selected, samplings, word)
    else:
        windows = spi_lines.bursts(samplings, period, word, end)
    is_entered = windows.starts[0] <= 0 and selected is not None
    spare = windows.clocks(samplings)[0] % word
    if is_entered and spare and windows.ends[0] < end:  # its words are counted back from its end
        windows.starts[0] = min(samplings[spare - 1] + 1, windows.ends[0] - 1)
    bits = windows.clocks(samplings)
    if (others := len(samplings) - int(bits.sum())) >= word:
        decoded.notes.append(f"{others:,} clocks with {job.name('cs')} inactive are left out")
    if not selected:
        decoded.notes.append("With no chip select, word boundaries are judged from the clock alone")

    options = {"cpol": str(mode.cpol), "cpha": str(mode.cpha), "cs_polarity": "active-low"}
    feed = Feed.in_order(lines | {"cs": windows.as_line()}, job.capture.ticks, options)
    roles = [role for role in _DATA_ROLES if role in lines]
    found = job.run(feed, "(mosi|miso)-data")
    # For each word, sigrok gives MISO and then MOSI.
    words = {role: found[place :: len(roles)] for place, role in enumerate(reversed(roles))}
    texts = {role: [item.text.zfill(-(-word // 4)) for item in words[role]] for role in roles}
    is_partial = (bits % word > 0) & (windows.ends < end)
    _report_partial(job, decoded, windows.ends[is_partial] // FINE, bits[is_partial], word, period)
    _report_constant(job, decoded, texts)

    rows = _rows(windows, bits, word, texts, end, is_entered=is_entered)
    decoded.rows = folded(rows, job.time)
    decoded.labels = [
        Annotation(item.start, item.end, "/".join(both))
        for item, *both in zip(words[roles[0]], *texts.values(), strict=True)
    ]
    total = len(texts[roles[0]])
    decoded.values |= {"transactions": len(rows), "words": total, "mode": mode.cpol * 2 + mode.cpha}
    decoded.summary = (
        f"SPI {job.wiring}: {count(len(rows), 'transaction')}, "
        f"{count(total, 'byte' if word == 8 else f'{word}-bit word')}, {mode}"
        f"{job.clock(decoded, period / FINE)}{'' if decoded.findings else ', no errors'}"
    )
    return decoded, feed


def _has_traffic(
    job: Job, decoded: Decoded, clock: Digital, selected: Windows | None, end: int
) -> bool:
    whole = int(((selected.starts > 0) & (selected.ends < end)).sum()) if selected else 0
    if len(clock.edges) < 4:
        level = edges.level_word(clock.starts_high)
        if len(clock.edges):
            decoded.notes.append(f"{job.name('clk')} has only {count(len(clock.edges), 'edge')}")
        elif whole:
            decoded.fault(
                f"{job.name('clk')} is stuck {level} while the device is selected "
                f"{count(whole, 'time')}: the pin or peripheral is not set up, or a probe is off"
            )
        else:
            decoded.notes.append(
                f"{job.name('clk')} stays {level}: the bus is idle, or it is stuck"
            )
        return False
    if selected and selected.clocks(clock.edges).sum() < 2:
        select = job.lines["cs"]
        if len(select.edges):
            is_high = job.stage.options.get("cs_polarity") == "active-high"
            decoded.fault(
                f"The clock runs only while {job.name('cs')} is inactive: it may need cs_polarity="
                f"active-{edges.level_word(not is_high)}, be driven wrongly, or be another device's"
            )
        else:
            decoded.fault(
                f"{job.name('cs')} is stuck {edges.level_word(select.starts_high)} while the clock "
                "runs: the device is never selected. Give another `cs` or none to see the data"
            )
        return False
    return True


def _mode(job: Job, decoded: Decoded, lines: dict[str, Digital], selected: Windows | None) -> Mode:
    """The one asked for; without one, what the edges show."""
    options, clock = job.stage.options, lines["clk"]
    asked = Mode(int(options.get("cpol", 0)), int(options.get("cpha", 0)))
    idle = spi_lines.idle_level(clock, selected)
    on_rise = None
    if np.quantile(np.diff(clock.edges), 0.25) >= 2 * FINE * job.resolution:
        # A device's answer lags, perhaps by half a clock, so the controller's line tells more.
        votes = [
            spi_lines.shifts_on_rise(clock, lines[r], selected) for r in _DATA_ROLES if r in lines
        ]
        on_rise = next((vote for vote in votes if vote is not None), None)
    cpol = asked.cpol if idle is None else idle
    seen = Mode(cpol, asked.cpha if on_rise is None else int(on_rise) ^ cpol)
    if not {"cpol", "cpha"} & options.keys():
        if on_rise is None:
            decoded.notes.append(
                f"The edges do not show the clock phase: cpha={seen.cpha} is assumed"
            )
        return seen
    remedy = f"{seen} (cpol={seen.cpol}:cpha={seen.cpha})"
    if on_rise == asked.samples_on_rise:
        decoded.fault(
            f"Likely wrong mode: the data changes on the {'rising' if on_rise else 'falling'} "
            f"clock edge, at which {asked} reads it, so a device may take other bits than those "
            f"below. The edges show {remedy}"
        )
    elif cpol != asked.cpol:
        decoded.findings.append(
            f"{job.name('clk')} idles {edges.level_word(bool(cpol))}, which is not {asked}"
            + ("" if on_rise is None else f": the edges show {remedy}, which reads the same bits")
        )
    return asked


def _report_partial(
    job: Job, decoded: Decoded, ticks: Ticks, bits: Ticks, word: int, period: float
) -> None:
    if not len(ticks):
        return
    if period < 3 * FINE * job.resolution:
        decoded.findings.append(
            f"The capture seems too slow for this bus: {count(len(ticks), 'transaction')} lack "
            f"clocks, {at_times(ticks.tolist(), job.time)}, so the words and the clock rate are "
            "unreliable. Sample at least 4 times as fast as the clock"
        )
        return
    size = int(np.gcd.reduce(bits))
    hint = f"; wordsize={size} would fit" if len(bits) > 1 and size > 4 else ""
    where = f" (the first after {count(int(bits[0]), 'clock')}{hint})"
    decoded.faults("partial word", where, ticks.tolist(), job.time)


def _report_constant(job: Job, decoded: Decoded, texts: dict[str, list[str]]) -> None:
    causes = {
        "miso": "no device answers (check its power, select and wiring), unless none is meant to",
        "mosi": "the pin is not driven, unless the controller only reads",
    }
    for role, words in texts.items():
        line = job.lines[role]
        if len(words) > 1 and len(set(words)) == 1 and not len(line.edges):
            level = edges.level_word(line.starts_high)
            decoded.findings.append(f"{job.name(role)} is stuck {level}: {causes[role]}")
        elif len(words) > 1 and len(set(words)) == 1 and set(words[0]) in ({"0"}, {"F"}):
            decoded.notes.append(f"{job.name(role)} reads {words[0]} in every word: {causes[role]}")


def _rows(
    windows: Windows,
    bits: Ticks,
    word: int,
    texts: dict[str, list[str]],
    end: int,
    *,
    is_entered: bool,
) -> list[Annotation]:
    rows = []
    at = 0
    spans = zip(windows.starts.tolist(), windows.ends.tolist(), bits.tolist(), strict=True)
    for place, (start, stop, clocks) in enumerate(spans):
        whole, spare = divmod(clocks, word)
        parts = [
            f"{role.upper()} {hex_words(words[at : at + whole])}"
            for role, words in texts.items()
            if whole
        ]
        at += whole
        is_begun = place == 0 and is_entered
        if is_begun or stop >= end:
            if not whole:
                continue
            parts.append("(began before the capture)" if is_begun else "(the capture ends)")
        elif spare or not whole:
            parts.append(f"(and {count(spare, 'bit')})" if spare else "selected, with no clock")
        rows.append(Annotation((start + 1) // FINE, stop // FINE, "  ".join(parts)))
    return rows
