"""sigrok's session files: a zip of settings and raw samples. Our own captures are kept so too."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from firmhand.formats.captures import limits
from firmhand.formats.captures.capture import Analog, Capture, Digital, Spectrum
from firmhand.formats.captures.limits import Malformed, check_size
from firmhand.formats.zip_reader import Archive
from firmhand.model.bounds import Unusable
from firmhand.model.units import parse_quantity

_OURS = "firmhand.json"  # sigrok ignores members that it does not know
_OUR_VERSION = 1
_CHUNK_SAMPLES = 1 << 20
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t", " ": "\\s"}
_Chunks = dict[str, dict[int, str]]  # members' names, by their stem and number
_UNESCAPES = {escape: character for character, escape in _ESCAPES.items()}


def read_sr(path: Path) -> Capture:
    try:
        with path.open("rb") as stream:
            archive = Archive(stream)
            return _with_our_additions(_read(archive), archive)
    except Unusable as problem:
        raise Malformed(str(problem)) from None
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise Malformed(f"has settings that make no sense ({error})") from None


def _read(archive: Archive) -> Capture:
    if not {"metadata", "version"} <= archive.sizes.keys():
        raise Malformed("is a zip, but not a sigrok session")
    if (version := _text(archive, "version").strip()) not in ("1", "2"):
        raise Malformed(f"is a sigrok session of version {version[:20]}; 1 and 2 are read")
    device = _device_settings(_text(archive, "metadata"))
    chunks = _chunks_by_stem(archive)
    digital, ticks = _logic(archive, device, chunks)
    analog = _analog(archive, device, chunks)
    lengths = {len(each.samples) for each in analog} | ({ticks} if digital else set())
    ticks = min(lengths, default=0)
    notes = []
    if len(lengths) > 1:
        notes.append(f"Its channels differ in length, so the first {ticks:,} samples were read.")
        digital = [replace(each, edges=each.edges[each.edges < ticks]) for each in digital]
        analog = [replace(each, samples=each.samples[:ticks]) for each in analog]
    rate = parse_quantity(device.get("samplerate") or "0", "Hz")
    return Capture(
        rate if rate > 0 else None, ticks, tuple(digital), tuple(analog), notes=tuple(notes)
    )


def _text(archive: Archive, name: str) -> str:
    return archive.read(name, limits.MAX_SETTINGS_BYTES).decode("utf-8-sig", "replace")


def _device_settings(metadata: str) -> dict[str, str]:
    """configparser takes time by the square of a line's length, and of the number of bad lines."""
    _, heading, rest = metadata.partition("[device 1]")
    if not heading:
        raise KeyError("device 1")
    section = re.split(r"\n[ \t]*\[", rest, maxsplit=1)[0]
    pairs = (line.partition("=") for line in io.StringIO(section))
    return {key.strip().lower(): value.strip() for key, sign, value in pairs if sign}


def _names(device: dict[str, str], kind: str) -> dict[int, str]:
    """By their numbers, which start at 1. A channel that was switched off has no entry."""
    names = {
        int(found[1]): re.sub(r"\\.", lambda escape: _UNESCAPES.get(escape[0], escape[0]), name)
        for key, name in device.items()
        if (found := re.fullmatch(rf"{kind}([1-9]\d*)", key))
    }
    check_size(len(names), limits.MAX_CHANNELS, "channels")
    return {number: names[number] or str(number - 1) for number in sorted(names)}


def _chunks_by_stem(archive: Archive) -> _Chunks:
    chunks: _Chunks = {}
    for name in archive.sizes:
        stem, _, number = name.rpartition("-")
        if number.isdecimal():
            chunks.setdefault(stem, {})[int(number)] = name
    return chunks | {name: {1: name} for name in archive.sizes}


def _in_order(chunks: _Chunks, stem: str) -> list[str]:
    numbered = chunks.get(stem, {})
    if sorted(numbered) != list(range(1, len(numbered) + 1)):
        raise Malformed("lacks a piece from the middle of its samples")
    return [numbered[number] for number in sorted(numbered)]


def _blocks(archive: Archive, members: list[str], unit: int) -> Iterator[NDArray[np.uint8]]:
    """A row for each sample. Small members are joined, since each block costs every channel."""
    held = bytearray()
    for piece in chain(*map(archive.pieces, members), [b""]):
        held += piece
        if (len(held) >= _CHUNK_SAMPLES or not piece) and (whole := len(held) // unit * unit):
            yield np.frombuffer(held, np.uint8, whole).reshape(-1, unit)
            held = held[whole:]


def _logic(archive: Archive, device: dict[str, str], chunks: _Chunks) -> tuple[list[Digital], int]:
    members = _in_order(chunks, device.get("capturefile", "logic-1"))
    if not members:
        return [], 0
    check_size(
        sum(archive.sizes[each] for each in members), limits.MAX_LOGIC_BYTES, "bytes of samples"
    )
    unit = int(device["unitsize"])
    if not 0 < unit <= limits.MAX_CHANNELS // 8:
        raise Malformed(f"says that a sample takes {unit} bytes")
    probes = min(int(device.get("total probes", "8")), unit * 8)
    names = _names(device, "probe") or {bit + 1: str(bit) for bit in range(probes)}
    places = {number: divmod(number - 1, 8) for number in names if number <= unit * 8}
    found: dict[int, list[NDArray[np.int64]]] = {
        number: [np.zeros(0, np.int64)] for number in places
    }
    first = last = None
    ticks = edges = 0
    for block in _blocks(archive, members, unit):
        if last is None:
            first = last = block[:1]
        changes = np.ascontiguousarray((block ^ np.concatenate([last, block[:-1]])).T)
        moved = np.bitwise_or.reduce(changes, axis=1).tolist()
        for number, (byte, bit) in places.items():
            if moved[byte] >> bit & 1:
                found[number].append(np.flatnonzero((changes[byte] & (1 << bit)) != 0))
                found[number][-1] += ticks
                edges += len(found[number][-1])
        check_size(edges, limits.MAX_EDGES, "edges")
        ticks, last = ticks + len(block), block[-1:]
    if first is None:
        return [], 0
    return [
        Digital(names[number], bool(first[0, byte] >> bit & 1), np.concatenate(found.pop(number)))
        for number, (byte, bit) in places.items()
    ], ticks


def _analog(archive: Archive, device: dict[str, str], chunks: _Chunks) -> list[Analog]:
    """The format keeps no unit, and sigrok itself takes every channel for volts."""
    channels = [
        (name, _in_order(chunks, f"analog-1-{number}"))
        for number, name in _names(device, "analog").items()
    ]
    size = sum(archive.sizes[each] for _, members in channels for each in members)
    check_size(size // 4, limits.MAX_ANALOG_SAMPLES, "analog samples")
    return [
        Analog(name, "V", np.concatenate(blocks).view("<f4").ravel())
        for name, members in channels
        if (blocks := list(_blocks(archive, members, 4)))
    ]


def _with_our_additions(capture: Capture, archive: Archive) -> Capture:
    if _OURS not in archive.sizes:
        return capture
    ours = json.loads(_text(archive, _OURS))
    if ours["version"] != _OUR_VERSION:
        raise Malformed("was written by a newer firmhand")
    units = zip(capture.analog, ours["units"], strict=False)
    return replace(
        capture,
        rate_hz=_optional(ours["rate_hz"]) or None,
        trigger=None if ours["trigger"] is None else int(ours["trigger"]),
        start_s=float(ours["start_s"]),
        is_sampled=bool(ours["is_sampled"]),
        step=max(float(ours["step"]), 1.0),
        notes=capture.notes + tuple(map(str, ours["notes"])),
        analog=tuple(replace(channel, unit=str(unit)) for channel, unit in units),
        spectra=tuple(
            Spectrum(
                str(each["name"]),
                np.array(each["frequencies_hz"], np.float64),
                np.array(each["levels_dbm"], np.float64).reshape(len(each["frequencies_hz"])),
                _optional(each["resolution_hz"]),
            )
            for each in ours["spectra"]
        ),
    )


def _optional(number: float | None) -> float | None:
    return None if number is None else float(number)


def write_sr(capture: Capture, path: Path) -> None:
    """Writes a sample for every tick."""
    unit = (len(capture.digital) + 7) // 8
    check_size(capture.ticks * unit, limits.MAX_LOGIC_BYTES, "bytes of samples")
    content = io.BytesIO()  # so that a failure leaves no file that looks like a capture
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("version", "2")
        archive.writestr("metadata", _metadata(capture, unit))
        archive.writestr(_OURS, json.dumps(_our_additions(capture)))
        for chunk, start in enumerate(range(0, capture.ticks, _CHUNK_SAMPLES), 1):
            end = min(start + _CHUNK_SAMPLES, capture.ticks)
            if capture.digital:
                archive.writestr(f"logic-1-{chunk}", _packed(capture, start, end, unit))
            for number, channel in enumerate(capture.analog, len(capture.digital) + 1):
                samples = channel.samples[start:end].astype("<f4")
                archive.writestr(f"analog-1-{number}-{chunk}", samples.tobytes())
    path.write_bytes(content.getbuffer())


def _packed(capture: Capture, start: int, end: int, unit: int) -> bytes:
    toggles = np.zeros((unit, end - start), np.uint8)
    for index, channel in enumerate(capture.digital):
        byte, bit = divmod(index, 8)
        first, last = np.searchsorted(channel.edges, [start + 1, end])
        toggles[byte, 0] |= (int(channel.starts_high) ^ int(first) & 1) << bit
        toggles[byte, channel.edges[first:last] - start] ^= 1 << bit
    return np.bitwise_xor.accumulate(toggles, axis=1).T.tobytes()


def _metadata(capture: Capture, unit: int) -> str:
    def named(kind: str, channels: tuple[Digital | Analog, ...], first: int) -> list[str]:
        return [
            f"{kind}{number}="
            + re.sub(r"[\\\n\r\t]|^ | $", lambda found: _ESCAPES[found[0]], channel.name)
            for number, channel in enumerate(channels, first)
        ]

    lines = ["[global]", "sigrok version=0.5.2", "", "[device 1]"]
    if capture.digital:
        lines += ["capturefile=logic-1", f"total probes={len(capture.digital)}"]
    if rate := round(capture.rate_hz or 0):
        lines.append(f"samplerate={rate} Hz")
    lines.append(f"total analog={len(capture.analog)}")
    lines += named("probe", capture.digital, 1)
    lines += named("analog", capture.analog, len(capture.digital) + 1)
    if capture.digital:
        lines.append(f"unitsize={unit}")
    return "\n".join(lines) + "\n"


def _our_additions(capture: Capture) -> dict[str, object]:
    return {
        "version": _OUR_VERSION,
        "rate_hz": _optional(capture.rate_hz),  # sigrok's own is a whole number
        "trigger": None if capture.trigger is None else int(capture.trigger),
        "start_s": float(capture.start_s),
        "is_sampled": capture.is_sampled,
        "step": float(capture.step),
        "notes": capture.notes,
        "units": [channel.unit for channel in capture.analog],
        "spectra": [
            {
                "name": each.name,
                "frequencies_hz": each.frequencies_hz.tolist(),
                "levels_dbm": each.levels_dbm.tolist(),
                "resolution_hz": _optional(each.resolution_hz),
            }
            for each in capture.spectra
        ],
    }
