"""Vendors' SVD files, against the cmsis-svd package."""

import gc
import lzma
import re

import pytest
from cmsis_svd.model import SVDRegister
from cmsis_svd.parser import SVDParser
from lxml import etree

from firmhand.formats.svd import read_svd
from tests.support.svds import bundle, corpus_svds

SHARES = 8
LONG_ARRAY = 256
FIELDS = re.compile(rb"<fields>.*?</fields>", re.DOTALL)


@pytest.fixture(autouse=True)
def collecting_only_between_files():
    gc.collect()
    gc.freeze()
    gc.disable()
    yield
    gc.enable()
    gc.unfreeze()


def tree_of(xml, *left_out):
    root = etree.fromstring(xml.lstrip(), etree.XMLParser(remove_comments=True))
    etree.strip_elements(root, "description", "cpu", *left_out)
    for element in root.iter():
        element.text = element.text and element.text.strip()  # cmsis-svd refuses spaces
    return root


def their_registers(root):
    for peripheral in SVDParser(etree.ElementTree(root)).get_device().get_peripherals():
        for each in peripheral.get_registers():
            if isinstance(each, SVDRegister):
                yield peripheral.base_address + each.address_offset, each


def number(element, tag, default=None):
    text = element.findtext(tag)
    return default if text is None else int(text, 16 if "x" in text.lower() else 10)


def offsets(holder):
    for member in holder.iterchildren("register", "cluster"):
        inner = list(offsets(member)) if member.tag == "cluster" else [0]
        start, step = number(member, "addressOffset"), number(member, "dimIncrement", 0)
        for index in range(number(member, "dim", 1)):
            yield from (start + index * step + offset for offset in inner)


def take_out_nested(root):
    """cmsis-svd misplaces nested clusters, and is slow on long arrays: add those up here."""
    named = {each.findtext("name"): each for each in root.iter("peripheral")}
    addresses, nested = [], []
    for peripheral in named.values():
        original = peripheral
        while original.find("registers") is None and original.get("derivedFrom"):
            original = named[original.get("derivedFrom")]
        is_long = any(int(dim.text, 0) > LONG_ARRAY for dim in original.iter("dim"))
        if is_long or original.find("registers/cluster/cluster") is not None:
            base = number(peripheral, "baseAddress")
            addresses += [base + offset for offset in offsets(original.find("registers"))]
            nested.append(peripheral)
    for peripheral in nested:
        peripheral.getparent().remove(peripheral)
    return addresses


def compare_places(xml, name):
    # Fields would take it minutes, and it cannot read the reset value "0x".
    root = tree_of(FIELDS.sub(b"", xml), "resetValue", "resetMask")
    theirs = [*take_out_nested(root), *(address for address, _ in their_registers(root))]
    ours = [each.address for p in read_svd(xml, name).peripherals for each in p.registers]
    assert sorted(ours) == sorted(address for address in theirs if address < 1 << 32), name


def unpacked(path):
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


@pytest.mark.parametrize("share", range(SHARES))
def test_every_register_of_the_bundle_is_at_the_right_address(share):
    with bundle() as archive:
        assert len(archive.namelist()) > 100
        for name in archive.namelist()[share::SHARES]:
            compare_places(archive.read(name), name)
            gc.collect()  # each leaves tens of megabytes in cycles


def test_every_register_of_the_corpus_is_at_the_right_address():
    for path in corpus_svds():
        compare_places(unpacked(path), path.name)
        gc.collect()


def test_the_sizes_and_fields_of_the_corpus_are_right():
    for path in corpus_svds():
        ours = {}
        for each in (r for p in read_svd(path).peripherals for r in p.registers):
            bits = {(field.name, field.offset, field.width) for field in each.fields}
            ours.setdefault(each.address, []).append((each.size, bits))
        take_out_nested(root := tree_of(unpacked(path)))
        # It overlooks fields that a vendor has put straight into a register.
        for register in root.xpath("//register[field]"):
            etree.SubElement(register, "fields").extend(register.findall("field"))
        # It passes on neither a cluster's size, nor what an array of registers is derived from.
        has_sized_clusters = root.find(".//cluster/size") is not None
        for address, theirs in their_registers(root):
            if not theirs.derived_from:
                bits = {(f.name, f.bit_offset, f.bit_width) for f in theirs.get_fields()}
                sizes = [size for size, own in ours[address] if own == bits]
                assert theirs.size in sizes or (sizes and has_sized_clusters), (path, theirs.name)
        gc.collect()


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
