"""Each form that the SVD schema allows, and files that are not what they should be."""

import gzip
import io
import lzma
import zipfile

import pytest

from firmhand.formats.svd import files, read_svd
from firmhand.model.errors import FirmhandError
from tests.support.svds import element, field, named_values, peripheral, register, svd

BASE = 0x4000_0000
MODE = field("MODE", named_values(OFF=0, FAST="#1x"), bitRange="[5:4]", description="a\n  b")
PLAIN = svd(peripheral("UART", BASE, register("CR", 4, MODE, description="控制")))


def cluster(name, offset, *members, **facts):
    return element("cluster", *members, name=name, addressOffset=offset, **facts)


def layout(content):
    device = read_svd(content, "chip.svd")
    return {
        f"{p.name}.{r.name}": (r.address - BASE, r.size, [(f.offset, f.width) for f in r.fields])
        for p in device.peripherals
        for r in p.registers
    }


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def test_arrays_lists_and_nested_clusters():
    inner = cluster("B%s", 8, register("R", 2, size=16), dim=2, dimIncrement=4, dimIndex="X,Y")
    members = [
        cluster("A[%s]", "0x100", inner, dim=2, dimIncrement="0x20"),
        register("L%s", 0, dim=2, dimIncrement=4, dimIndex="A-B"),
        register("N%s", "#1000", dim=2, dimIncrement=1, dimIndex="3-4", size=8),
    ]
    found = layout(svd(peripheral("P%s", BASE, *members, dim=2, dimIncrement="4k")))
    assert {name: place[:2] for name, place in found.items() if name.startswith("P1")} == {
        "P1.LA": (0x1000, 32),
        "P1.LB": (0x1004, 32),
        "P1.N3": (0x1008, 8),
        "P1.N4": (0x1009, 8),
        "P1.A[0].BX.R": (0x110A, 16),
        "P1.A[0].BY.R": (0x110E, 16),
        "P1.A[1].BX.R": (0x112A, 16),
        "P1.A[1].BY.R": (0x112E, 16),
    }


def test_each_level_can_be_derived():
    fields = [
        field("F", bitOffset=1, bitWidth=2),
        field("G", derived_from="F", bitOffset=8),
        field("H%s", lsb=12, msb=12, dim=2, dimIncrement=2),
    ]
    bits = [(1, 2), (8, 2), (12, 1), (14, 1)]
    first = peripheral(
        "P",
        BASE,
        register("R", 0, *fields),
        register("S", 2, derived_from="R"),
        cluster("C", 4, register("T", 0), size=8),
        cluster("D", 6, derived_from="C"),
        size=16,
    )
    second = peripheral("Q", BASE + 0x100, register("S", 8, derived_from="P.C.T"), derived_from="P")
    assert layout(svd(second, first)) == {
        "P.R": (0, 16, bits),
        "P.S": (2, 16, bits),
        "P.C.T": (4, 8, []),
        "P.D.T": (6, 8, []),
        "Q.R": (0x100, 16, bits),
        "Q.C.T": (0x104, 8, []),
        "Q.D.T": (0x106, 8, []),
        "Q.S": (0x108, 16, []),
    }


def test_named_values_by_usage_pattern_and_derivation():
    shared = element("enumeratedValues", element("enumeratedValue", name="ON", value=1), name="E")
    derived = element("enumeratedValues", derived_from="E")
    flag = field("F", named_values("read", SET=1), named_values("write", CLEAR=1), bitRange="[0:0]")
    registers = [
        register("A", 0, MODE, flag, field("G", shared, bitRange="[1:1]")),
        register("B", 4, field("G", derived, bitRange="[1:1]")),
    ]
    device = read_svd(svd(peripheral("P", BASE, *registers)))
    assert device.find("p.a.mode").field.names == {0: "OFF", 2: "FAST", 3: "FAST"}
    assert device.find("P.A.F").field.names == {1: "SET"}
    assert device.find("P.A.F").field.write_names == {1: "CLEAR"}
    assert device.find("P.B.G").field.names == {1: "ON"}


def test_a_register_that_repeats_its_peripheral_answers_to_both_names():
    device = read_svd(svd(peripheral("RCC", BASE, register("RCC_CR", 0, MODE))))
    assert device.find("RCC.CR.MODE") == device.find("RCC.RCC_CR.MODE") is not None


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + PLAIN,
        b'\r\n <?xml version="1.0" encoding="GB2312"?>' + PLAIN.decode().encode("gb2312"),
        PLAIN.replace(b"><", b">\r\n<"),
        PLAIN.replace(b"<fields>", b"<!-- <fields> --><fields><!-- </fields> -->"),
        PLAIN.replace(b"<fields>", b"<fields >"),
        PLAIN.replace(b"<addressOffset>4", b"<addressOffset> 0X04 "),
        lzma.compress(PLAIN),
        zipped(**{"svd/Chip.SVD": PLAIN, "__MACOSX/._Chip.svd": b"", "notes.xml": b""}),
    ],
    ids=range(8),
)
def test_a_file_as_users_have_it(content):
    assert layout(content) == {"UART.CR": (4, 32, [(4, 2)])}


def test_a_files_text_stays_text():
    content = PLAIN.replace(b"<name>CR", b"<name>C&#10;R").replace(b"a\n", b"a&#x202e;")
    (found,) = read_svd(content).peripherals[0].registers
    assert (found.name, found.fields[0].description) == ("C\\x0aR", "a\\u202e b")


def nested(depth, **facts):
    member = register("R", 0)
    for _ in range(depth):
        member = cluster("C%s", 0, member, **facts)
    return svd(peripheral("P", BASE, member))


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b"", "is empty"),
        (PLAIN[:-20], "cannot be read as XML"),
        (gzip.compress(PLAIN), "not an SVD"),
        (PLAIN.decode().encode("utf-16-le"), "byte-order mark"),
        (b"<html/>", "does not describe a <device>"),
        (svd(), "no peripheral"),
        (b'<!DOCTYPE d [<!ENTITY a "aa">]>' + PLAIN, "entities"),
        (lzma.compress(PLAIN)[:-30], "cannot be unpacked"),
        (zipped(**{"a.svd": PLAIN, "b.svd": PLAIN}), "2 SVD files"),
        (zipped(readme=b""), "no .svd"),
        (svd(peripheral("P", BASE, derived_from="Q")), "derived from `Q`"),
        (svd(*(peripheral(a, BASE, derived_from=b) for a, b in ("PQ", "QP"))), "from itself"),
        (svd(peripheral("P", BASE, register("R", "four"))), "not a number: four"),
        (svd(peripheral("P", BASE, register("R", 0, field("F")))), "which bits"),
        (svd(peripheral("P", BASE, register("R%s", 0, dim=1 << 30))), "more than 65,536"),
        (nested(40), "nested"),
        (nested(3, dim=100, dimIncrement=0), "more than 250,000"),
    ],
    ids=range(17),
)
def test_a_bad_file_is_refused_with_the_cause(content, said):
    with pytest.raises(FirmhandError) as caught:
        layout(content)
    assert caught.value.code == "bad_svd"
    assert "chip.svd" in caught.value.seen
    assert said in caught.value.seen


@pytest.mark.parametrize("pack", [bytes, lzma.compress, lambda xml: zipped(**{"a.svd": xml})])
def test_nothing_unpacks_past_the_limit(monkeypatch, pack):
    monkeypatch.setattr(files, "MAX_SVD_BYTES", 1 << 20)
    with pytest.raises(FirmhandError, match="larger than the limit of 1 MiB"):
        read_svd(pack(PLAIN + b" " * (1 << 20)))
