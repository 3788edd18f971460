"""Vendors' SVD files, against the cmsis-svd package."""

import lzma

import pytest
from cmsis_svd.model import SVDRegister
from cmsis_svd.parser import SVDParser
from lxml import etree

from firmhand.formats.svd import read_svd
from tests.support.svds import bundle, corpus_svds


def oracle(xml, *, with_fields):
    """It takes minutes over all the fields of the bundle, and refuses spaces around a value."""
    root = etree.fromstring(xml.lstrip(), etree.XMLParser(remove_comments=True))
    etree.strip_elements(root, "description", "cpu", *(() if with_fields else ["fields"]))
    for element in root.iter():
        element.text = element.text and element.text.strip()
    return SVDParser(etree.ElementTree(root)).get_device()


def their_registers(peripheral):
    return [each for each in peripheral.get_registers() if isinstance(each, SVDRegister)]


def compare_places(xml, name):
    ours, theirs = read_svd(xml, name), oracle(xml, with_fields=False)
    assert sorted((p.base, r.address, r.size) for p in ours.peripherals for r in p.registers) == (
        sorted(
            (p.base_address, p.base_address + r.address_offset, r.size or 32)
            for p in theirs.get_peripherals()
            for r in their_registers(p)
        )
    ), name


def unpacked(path):
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


def test_every_register_of_the_bundle_is_at_the_right_address():
    with bundle() as archive:
        assert len(archive.namelist()) > 100
        for name in archive.namelist():
            compare_places(archive.read(name), name)


def test_every_register_of_the_corpus_is_at_the_right_address():
    for path in corpus_svds():
        compare_places(unpacked(path), path.name)


def test_every_field_of_the_corpus_has_the_right_bits():
    for path in corpus_svds():
        ours = {
            (r.address, f.name, f.offset, f.width)
            for p in read_svd(path).peripherals
            for r in p.registers
            for f in r.fields
        }
        theirs = {
            (p.base_address + r.address_offset, f.name, f.bit_offset, f.bit_width)
            for p in oracle(unpacked(path), with_fields=True).get_peripherals()
            for r in their_registers(p)
            for f in r.get_fields()
        }
        assert ours == theirs, path.name


@pytest.mark.parametrize(
    ("file", "name", "address"),
    [
        ("nrf52.svd", "PWM0.SEQ[1].PTR", 0x4001C540),
        ("nrf52.svd", "pwm2.seq1.ptr", 0x40022540),
        ("STM32F103xx.svd", "GPIOC->ODR", 0x4001100C),
        ("STM32F429x.svd", "USART2.DR", 0x40004404),
    ],
)
def test_addresses_from_the_manuals(file, name, address):
    with bundle() as archive:
        assert read_svd(archive.read(file)).find(name).register.address == address
