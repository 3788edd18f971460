"""discover"""

from dataclasses import dataclass, field
from typing import Annotated, Literal

from firmhand import system
from firmhand.bench.discovery import PortInfo, catalogue, find_local_instruments, find_ports
from firmhand.config.values import AnyCase
from firmhand.model.chips import plain_name
from firmhand.model.effects import Effect
from firmhand.model.probe import ChipMatch, ProbeInfo
from firmhand.ops.arguments import doc
from firmhand.ops.building.keil_projects import Projects, list_projects
from firmhand.ops.call import Call
from firmhand.ops.mcu.chips import ChipName, is_a_family, list_chips, look_up
from firmhand.ops.places import Places, list_places
from firmhand.ops.registry import Result, operation
from firmhand.ops.support import Support, support

_UNLISTED = (
    'The network is never scanned: a LAN instrument\'s address is like "tcp://HOST:5025". A logic '
    "analyser's is its sigrok driver, such as \"fx2lafw\", and a pin monitor's is a serial port."
)


@dataclass(frozen=True)
class Discovery(Result):
    query: str = ""
    probes: list[ProbeInfo] | None = None
    ports: list[PortInfo] | None = None
    chip: ChipMatch | None = None
    problems: list[str] = field(default_factory=list)
    instruments: dict[str, str] | None = None  # descriptions, by address
    notes: list[str] = field(default_factory=list)
    chips: list[str] | None = None  # all of them, or a family's

    def text(self) -> str:
        lines = list(self.notes)
        if self.probes is not None:
            lines += [f'probe "{probe.id}": {probe.description}' for probe in self.probes] or [
                f"No debug probe was found. {system.usb_access_hint()}".strip()
            ]
        if self.instruments is not None:
            lines += [f'scpi "{address}": {what}' for address, what in self.instruments.items()]
            lines.append(("" if self.instruments else "No USB instrument was found. ") + _UNLISTED)
        if self.ports is not None:
            lines += [
                f'port "{port.device}": {port.description}'.removesuffix(": ")
                for port in self.ports
            ] or ["No serial port was found."]
        return "\n".join([*lines, *(f"Could not list {problem}" for problem in self.problems)])


@operation(Effect.READ, works_without_project=True)
def discover(
    call: Call,
    kind: Annotated[
        Literal["probes", "ports", "chips", "instruments", "places", "projects", "support"] | None,
        AnyCase,
        doc("Default: probes and ports; with `query`, chips."),
    ] = None,
    query: Annotated[ChipName, doc("A part number, or text to filter by.")] = "",
) -> Discovery | Support | Projects | Places:
    """List attached probes, serial ports, instruments, labgrid places or Keil projects, or look up
    a chip or what has been tested. Opens nothing."""
    query = query.strip()
    if kind == "support":
        return support(query)
    if kind == "projects":
        return list_projects(call, query)
    if kind == "places":
        return list_places(call, query)
    if kind == "chips" or (query and kind is None):
        return _chips(call, query)
    wanted = query.lower()
    ports = [port for port in find_ports() if wanted in f"{port.device} {port.description}".lower()]
    if kind == "ports":
        return Discovery(query, ports=ports)
    if kind == "instruments":
        found = (each for each in find_local_instruments() if wanted in " ".join(each).lower())
        return Discovery(query, ports=ports, instruments=dict(found))
    with catalogue() as backend:
        listing = backend.find_probes(None)
        probes = {probe.id: probe for probe in listing.probes}
        # A probe behind a plugin's prefix may be found only by asking for it.
        for board in call.bench.boards.values():
            named = board.config.probe or ""
            if board.config.backend == "pyocd" and ":" in named and named not in probes:
                probes |= {probe.id: probe for probe in backend.find_probes(named).probes}
    matching = [probe for probe in probes.values() if wanted in str(probe).lower()]
    return Discovery(query, matching, None if kind else ports, problems=listing.problems)


def _chips(call: Call, query: str) -> Discovery:
    match = None
    if plain_name(query):
        backends = {board.config.backend for board in call.bench.boards.values()}
        match, notes = look_up(query, backends.pop() if len(backends) == 1 else "pyocd")
        if not is_a_family(query, match):
            return Discovery(query, chip=match, notes=notes)
    names, notes = list_chips(query)
    return Discovery(query, chip=match, notes=notes, chips=names)
