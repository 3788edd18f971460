"""A supply's channel that cannot hold its voltage, because its load wants more current."""

from collections.abc import Iterable, Mapping

from firmhand.bench.instruments.levels import channel_of
from firmhand.model.instrument import Reading, Value
from firmhand.model.units import show

_SHARE = 0.9  # of the voltage that was set, and of the current limit


def overloads(readings: Iterable[Reading], settings: Mapping[str, Value]) -> list[str]:
    measured = {reading.quantity: reading.value for reading in readings}
    found = []
    for channel in dict.fromkeys(map(channel_of, measured)):
        names = (f"{channel}.voltage", f"{channel}.current")
        match [*map(measured.get, names), *map(settings.get, names)]:
            case [float(volts), float(amps), float(wanted), float(limit)] if (
                settings.get(f"{channel}.output") is True
                and abs(volts) < _SHARE * abs(wanted)
                and abs(amps) >= _SHARE * abs(limit)
            ):
                found.append(
                    f"{channel} is at its current limit of {show(limit, 'A')}, so it gives "
                    f"{show(volts, 'V')} of the {show(wanted, 'V')} that is set"
                )
    return found
