"""A supply's channel as a board's power switch."""

from firmhand.bench.instruments import levels
from firmhand.bench.instruments.instrument import Instrument
from firmhand.bench.instruments.overload import overloads
from firmhand.bench.instruments.scpi import ScpiInstrument
from firmhand.config.grants import Limits
from firmhand.model.deadline import Deadline
from firmhand.model.errors import FirmhandError
from firmhand.model.instrument import Capabilities
from firmhand.model.text import in_quotes

_TURN_S = 60.0


class SupplySwitch:
    def __init__(self, supply: Instrument, channel: str) -> None:
        if not isinstance(supply, ScpiInstrument):
            raise FirmhandError("switch_unavailable", f"{supply.name} is no longer a supply.")
        self.supply = supply
        self._output = f"{channel}.output"

    def _check(self, capabilities: Capabilities) -> None:
        if self._output not in capabilities.settings or capabilities.kind != "supply":
            raise FirmhandError(
                "switch_unavailable",
                f"{self.supply.name} ({in_quotes(capabilities.identity)}) is no supply "
                f"with {self._output}.",
                "Correct the switch's `supply` and `channel` in firmhand.toml.",
            )

    def outlook(self) -> levels.Outlook:
        """Of switching it on, with the settings that it has now."""
        with self.supply.using("switch", Deadline(_TURN_S)) as capabilities:
            self._check(capabilities)
            return self.supply.outlook({self._output: True})

    def read(self) -> bool:
        with self.supply.using("switch", Deadline(_TURN_S)) as capabilities:
            self._check(capabilities)
            return self.supply.read_settings([self._output])[self._output] is True

    def trouble(self, deadline: Deadline) -> str | None:
        """Why its board would have no power."""
        channel = levels.channel_of(self._output)
        names = [f"{channel}.voltage", f"{channel}.current"]
        with self.supply.using("diagnose", deadline) as capabilities:
            self._check(capabilities)
            settings = self.supply.read_settings([self._output, *names])
            if settings[self._output] is False:
                return f"{channel} is switched off"
            measured = [name for name in names if name in capabilities.quantities]
            return next(iter(overloads(self.supply.read(measured, deadline), settings)), None)

    def set(self, closed: bool) -> bool:
        with self.supply.using("switch", Deadline(_TURN_S)) as capabilities:
            self._check(capabilities)
            if closed:
                self._check_limits()
            return self.supply.write_setting(self._output, closed) is True

    def _check_limits(self) -> None:
        """Again, since power is also put back with no call: after a kill, days may have passed."""
        limits, outlook = Limits.of_instrument(self.supply.config), self.outlook()
        for level in outlook.levels:
            if ceiling := limits.passed_by(level):
                raise self._refusal(f"{level.amount}, over its limit of {ceiling.amount}")
        for level in outlook.raised:
            is_checked = limits.ceiling_for(level) and not outlook.coupling
            if not is_checked and level not in self.supply.permitted:
                raise self._refusal(f"{level.amount}, which no limit and no person has allowed")

    def _refusal(self, state: str) -> FirmhandError:
        return FirmhandError(
            "over_limit",
            f"{self.supply.name} {levels.channel_of(self._output)} is set to {state}, so it was "
            "not switched on.",
            "Set it with `set_instrument`.",
        )
