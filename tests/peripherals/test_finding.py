"""Which SVD a chip's name leads to."""

import zipfile

import pytest
from pyocd.core.session import Session
from pyocd.target.builtin import BUILTIN_TARGETS
from pyocd.tools.lists import StubProbe

from firmhand.drivers.probes.pyocd import svd as pyocd_svd
from tests.support.svds import peripheral, svd

PDSC = """<package><vendor>Puya</vendor><name>DFP</name><devices>
<family Dfamily="PY32F0" Dvendor="Puya:176"><processor Dcore="Cortex-M0+"/>
<device Dname="PY32F030x8"><debug svd="SVD\\py32f030xx.svd"/></device>
</family></devices></package>"""


@pytest.fixture(autouse=True)
def installed_pack(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    (folder := tmp_path / "cmsis-pack-manager" / "Puya" / "DFP").mkdir(parents=True)
    with zipfile.ZipFile(folder / "1.0.0.pack", "w") as pack:
        pack.writestr("Puya.DFP.pdsc", PDSC)
        pack.writestr("SVD/py32f030xx.svd", svd(peripheral("RCC", 0x40021000)))


@pytest.mark.parametrize(
    ("chip", "name"),
    [
        ("stm32f103rc", "STM32F103xx.svd"),
        ("STM32F103C8T6", "STM32F103xx.svd"),
        ("STM32F411CE", "STM32F41x.svd"),
        ("nRF52832", "nrf52.svd"),
        ("k64f", "MK64F12.svd"),
        ("PY32F030K28", "the pack's SVD for PY32F030x8"),
        ("stm32f107vc", None),
        ("stm32h743xx", None),
        ("cortex_m", None),
    ],
)
def test_a_chip_has_its_own_file_or_that_of_its_line(chip, name):
    found = pyocd_svd.find_svd(chip)
    assert (found and found.name) == name
    assert not found or b"<peripheral>" in found.content


def test_every_built_in_target_has_the_file_that_pyocd_gives_it(monkeypatch):
    monkeypatch.setattr(zipfile.ZipFile, "read", lambda self, name: b"")
    monkeypatch.setattr(Session, "_current_session", None)
    compared = 0
    for name in BUILTIN_TARGETS:
        theirs = Session(StubProbe(), no_config=True, target_override=name).target._svd_location
        if theirs:
            assert pyocd_svd.find_svd(name).name == theirs.filename.name, name
            compared += 1
    assert compared > 100
