"""A rig's board, held through the `Probe` protocol as the bench would hold it."""

import contextlib
import dataclasses

import pytest

from firmhand.bench.mcu.probe_link import choose_probe
from firmhand.config.project import BoardConfig
from firmhand.drivers.probes.isolated import IsolatedProbe
from firmhand.model.errors import FirmhandError
from firmhand.model.probe import GENERIC_CHIP, Ability, Wiring
from firmhand.model.target import read_word
from firmhand.model.traps import Traps
from tests.contract.firmware import Order
from tests.support.labs import eventually


def assert_refusal(error, ability):
    assert error.code == "unsupported", str(error)
    assert f"cannot {ability}: " in str(error)


class Board:
    def __init__(self, rig, folder):
        self.rig, self.firmware, self._folder = rig, rig.firmware, folder
        self.config = BoardConfig(**{k: v for k, v in rig.settings.items() if v is not None})
        self.open()

    def open(self, **changes):
        config = self.config
        wiring = Wiring(config.chip or GENERIC_CHIP, config.wire, config.clock_hz, core=config.core)
        self.probe = IsolatedProbe(config.backend)
        try:
            self.probe.define_chip(config.chip_files(self._folder))
            self.listed = choose_probe(self.probe.find_probes(config.probe), config.probe)
            self.connection = self.probe.open(
                self.listed.id, dataclasses.replace(wiring, **changes), lambda fraction: None
            )
        except FirmhandError:
            self.close()
            raise

    def close(self):
        self.probe.close()

    def reopen(self, **changes):
        self.close()
        self.open(**changes)

    def can(self, ability):
        return ability not in self.connection.lacks

    def refuses(self, ability, attempt):
        """False if the back end has the ability. Otherwise `attempt` must be refused clearly."""
        if self.can(ability):
            return False
        with pytest.raises(FirmhandError) as caught:
            attempt()
        assert_refusal(caught.value, ability)
        return True

    def settle(self):
        """Back to the main loop with nothing armed, whatever the last test left."""
        if not self.probe.alive:
            self.open()
        self.probe.halt()
        self.probe.set_traps(Traps())
        self.order(Order.NOTHING)
        self.run_to("count")
        self.probe.resume()
        self.probe.status()

    def run_to(self, function):
        self.probe.set_traps(Traps(breakpoints=(self.firmware[function],)))
        self.probe.resume()
        status = self.await_halt()
        self.probe.set_traps(Traps())
        return status

    def await_halt(self):
        return eventually(lambda: (status := self.probe.status()).run == "halted" and status)

    def register(self, name):
        return self.probe.read_registers([name])[name]

    @contextlib.contextmanager
    def _reachable(self):
        must_stop = not self.can(Ability.READ_RUNNING) and self.probe.status().run != "halted"
        if must_stop:
            self.probe.halt()
        yield
        if must_stop:
            self.probe.resume()

    def variable(self, name):
        with self._reachable():
            return read_word(self.probe, self.firmware[name])

    def order(self, order):
        with self._reachable():
            self.probe.write(self.firmware["order"], order.to_bytes(4, "little"), 4)

    def assert_runs(self):
        assert self.probe.status().run == "running"
        before = self.variable("loops")
        eventually(lambda: self.variable("loops") != before)
