"""A supply that explains a silent chip."""

import pytest

from firmhand.bench.instruments.overload import overloads
from firmhand.model.instrument import Reading
from tests.support.labs import shell_firmware


@pytest.mark.parametrize(
    ("volts", "amps", "is_on", "is_told"),
    [(0.4, 0.05, True, True), (3.3, 0.05, True, False), (0.0, 0.0, False, False)],
)
def test_only_a_channel_that_cannot_hold_its_voltage_is_at_its_limit(volts, amps, is_on, is_told):
    readings = [Reading("ch1.voltage", volts, "V", 0, 0), Reading("ch1.current", amps, "A", 0, 0)]
    settings = {"ch1.voltage": 3.3, "ch1.current": 0.05, "ch1.output": is_on}
    told = "ch1 is at its current limit of 50 mA, so it gives 400 mV of the 3.3 V that is set"
    assert overloads(readings, settings) == [told] * is_told


def test_a_channel_that_is_off_is_why_no_chip_answers(start_sim, lab):
    lab.write(start_sim(elf=shell_firmware()).project_file)
    lab.allowed = {"write"}
    lab.set_instrument(name="psu", settings={"ch1.output": False})
    assert "The board has no power: psu ch1 is switched off" in lab.diagnose().text
