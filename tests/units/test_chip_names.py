import pytest
from pyocd.target import TARGET

from firmhand.drivers.probes.chip_names import match_chip


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("STM32F103RCT6", "stm32f103rc"),
        ("stm32f103rctx", "stm32f103rc"),
        (" STM32-F429ZIT6 ", "stm32f429xi"),
        ("STM32L475VGT6", "stm32l475xg"),
        ("nRF52840", "nrf52840"),
        ("Cortex-M", "cortex_m"),
    ],
)
def test_part_numbers_that_name_one_die(name, exact):
    assert match_chip(name, TARGET).exact == exact


@pytest.mark.parametrize(
    ("name", "near"),
    [
        ("STM32F103C8T6", "stm32f103rc"),
        ("STM32F103ZE", "stm32f103rc"),
        ("STM32F103", "stm32f103rc"),
        ("STM32F429ZET6", "stm32f429xi"),
        ("STM32H743VGT6", "stm32h743xx"),
        ("nRF52832-QFAB", "nrf52832"),
    ],
)
def test_another_flash_size_is_only_near(name, near):
    match = match_chip(name, TARGET)
    assert match.exact is None
    assert near in match.near


@pytest.mark.parametrize("name", ["STM32F407VGT6", "STM32L496VE", "PY32F030X8", "stm32g071rb"])
def test_a_real_part_that_pyocd_lacks_can_still_be_debugged(name):
    match = match_chip(name, TARGET)
    assert (match.exact, match.can_debug) == (None, True)
    assert not match_chip("STM32F999ZZ", TARGET).can_debug


def test_every_target_matches_itself():
    assert all(match_chip(name.upper(), TARGET).exact == name for name in TARGET)


def test_discover_says_what_a_name_means(lab):
    text = lab.discover(kind="chips", query="STM32F103C8T6").text
    assert "no exact match" in text
    assert "stm32f103rc" in text


def test_discover_lists_every_chip_or_a_family(lab):
    assert {"nrf52840", "rp2040", "stm32f103rc"} < {*lab.discover(kind="chips").data["chips"]}
    family = lab.discover(query="STM32F4")
    assert "stm32f429xi" in family.text
    assert "stm32f103rc" not in family.text and "pack install" not in family.text


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("PY32F030K28T6", "PY32F030x8"),
        ("py32f030x8", "PY32F030x8"),
        ("PY32F030K46T6", "PY32F030x6"),
        ("PY32F002AF15P6", "PY32F002Ax5"),
        ("PY32F030F17P6", None),
        ("STM32L496VE", "STM32L496VETx"),
        ("STM32WBA52CGU6", None),
        ("STM32L496VGY6", "STM32L496VGYx"),
    ],
)
def test_part_numbers_as_packs_spell_them(name, exact):
    devices = ["PY32F030x4", "PY32F030x6", "PY32F030x8", "PY32F002Ax5"]
    devices += ["STM32L496VETx", "STM32L496VGTx", "STM32L496VGYx", "STM32WBA52CEUx"]
    assert match_chip(name, devices).exact == exact
