"""XML and zips, through every reader that takes them."""

import lzma

from firmhand.drivers.packs.pack import Pack
from firmhand.drivers.probes.gdb.descriptions import described_flash
from firmhand.formats.captures.files import read_capture_file
from firmhand.formats.svd import read_svd
from tests.limits.cases.files import READERS
from tests.limits.inputs import member, sparse, written, zeros_stated_as, zip_end, zip_of
from tests.limits.rows import GIB, MIB, case
from tests.support.packs import description
from tests.support.svds import element, field, peripheral, register, svd

XML_READERS = {name: READERS[name] for name in ("a.svd", "a.scvd", "a.uvprojx", "a.pdsc")}
XML_READERS["gdb.xml"] = lambda path: described_flash(path.read_bytes())
ZIP_READERS = {"a.svd": read_svd, "a.pdsc": Pack, "version": read_capture_file}  # by first member
DOUBLING = "".join(f'<!ENTITY e{n + 1} "&e{n};&e{n};">' for n in range(40))
ENTITIES = f'<!DOCTYPE a [<!ENTITY e0 "a">{DOUBLING}]><a>&e40;</a>'
DEFAULTS = f'<!DOCTYPE a [<!ATTLIST b c CDATA "{"c" * 300_000}">]><a>{"<b/>" * 100_000}</a>'

for name, read in XML_READERS.items():

    def reading(make, name=name, read=read):
        return lambda folder, limit: read(written(folder / name, make(limit)))

    nested = reading(lambda limit: "<a>" * (limit + 1) + "</a>" * (limit + 1))
    case("Any XML", "formats.xml_reader:MAX_DEPTH")(nested, f"depth_of_{name}")
    for kind, text in {
        "entities": ENTITIES,
        "wide_entities": ENTITIES.encode("utf-16"),
        "defaults": DEFAULTS,
    }.items():
        case("A DOCTYPE", says="DOCTYPE")(reading(lambda _, t=text: t), f"{kind}_in_{name}")


@case("Any XML", "formats.xml_reader:MAX_ITEMS")
def xml_elements(_, limit):
    read_svd(b"<device>" + b"<a/>" * limit + b"</device>")


@case("Any XML", "formats.xml_reader:MAX_ITEMS")
def xml_attributes(_, limit):
    read_svd(b"<device" + b" a=''" * limit + b"/>")


for name, read in ZIP_READERS.items():

    def long_list(folder, limit, read=read):
        with sparse(path := folder / "a.zip", limit + 1, b"PK\3\4").open("ab") as file:
            file.write(zip_end(limit + 1, 0))
        read(path)

    def holding(first, name=name, read=read):
        members = {name: first, "metadata": member("")}
        return lambda folder, _: read(written(folder / "a.zip", zip_of(members)))

    limit = "formats.zip_reader:MAX_DIRECTORY_BYTES"
    case("A zip's list of members", limit)(long_list, f"list_with_{name}")
    case("A zip's member", says="CRC")(holding(zeros_stated_as(9, GIB)), f"lie_about_{name}")
    case("A zip's member", says="deflate")(holding(member("", method=12)), f"bzip2_of_{name}")


@case("A zip's member", says="The SVD file")
def zip_in_a_zip(*_):
    inner = zip_of({"a.svd": member(svd(peripheral("P", 0)))})
    read_svd(zip_of({"a.svd": member(inner)}))


SVD_SIZE = ("An SVD: plain, `.xz` or `.zip`", "formats.svd.files:MAX_SVD_BYTES")


@case(*SVD_SIZE)
def zipped_svd(_, limit):
    read_svd(zip_of({"a.svd": zeros_stated_as(limit + 1)}))


@case(*SVD_SIZE, memory=400 * MIB)
def svd_in_xz(_, limit):
    read_svd(lzma.compress(bytes(MIB), preset=0) * (limit // MIB) + lzma.compress(b"!", preset=0))


def registers(*members, **facts):
    return read_svd(svd(peripheral("P", 0, *members, **facts))).peripherals[0].registers


def array(length):
    return {"dim": length, "dimIncrement": 0}


ARRAYS, ELEMENTS = "An SVD's arrays, unrolled", "formats.svd.reader:MAX_ELEMENTS"


@case(ARRAYS, "formats.svd.tree:MAX_ARRAY_LENGTH")
def svd_array(_, limit):
    registers(register("R%s", 0, **array(limit + 1)))


@case(ARRAYS, ELEMENTS)
def svd_clusters_of_empty_arrays(_, limit):
    members = (register(f"R{n}_%s", 0, **array(0)) for n in range(999))
    registers(element("cluster", *members, name="C%s", addressOffset=0, **array(limit // 1000 + 1)))


@case(ARRAYS, ELEMENTS)
def svd_interrupts_of_an_array(_, limit):
    interrupts = [element("interrupt")] * 999
    facts = {"name": "P%s", "baseAddress": 0, **array(limit // 1000 + 1)}
    read_svd(svd(element("peripheral", *interrupts, **facts)))


@case("An SVD's fields", "formats.svd.reader:MAX_FIELDS")
def svd_fields(_, limit):
    (only,) = registers(register("R", 0, field("F%s", bitOffset=0, **array(limit + 1))))
    assert only.fields


@case("An SVD's fields", "formats.svd.reader:MAX_DETAILS")
def svd_values_that_many_fields_derive(_, limit):
    first = field("F", element("enumeratedValues", "<a/>" * (limit // 2000)), bitOffset=0)
    others = (field(f"F{n}", derived_from="F") for n in range(1000))
    assert registers(register("R", 0, first, *others))[0].fields


DEPTH = ("An SVD's clusters and `derivedFrom`", "formats.svd.tree:MAX_DEPTH")


@case(*DEPTH)
def svd_clusters(_, limit):
    inner = register("R", 0)
    for _ in range(limit + 1):
        inner = element("cluster", inner, name="C", addressOffset=0)
    registers(inner)


@case(*DEPTH)
def svd_derivations(_, limit):
    chain = (register(f"R{n + 1}", 0, derived_from=f"R{n}") for n in range(limit + 1))
    registers(register("R0", 0), *chain)


@case(DEPTH[0], says="which it lacks")
def svd_path_with_very_many_ways(*_):
    twins = [element("cluster", name="B", addressOffset=0, derived_from="A")] * 2
    lost = register("R", 0, derived_from="A." + "B." * 50 + "C")
    registers(lost, element("cluster", *twins, name="A", addressOffset=0))


TEXT = "An SVD's description of a register"


@case(TEXT, "formats.svd.reader:_KEPT_DESCRIPTION")
def svd_description(_, limit):
    assert registers(register("R", 0, description="a" * (limit + 1)))[0].description == "a" * limit


@case(TEXT, "formats.svd.reader:_KEPT_ARRAY_DESCRIPTION")
def svd_description_of_an_array(_, limit):
    found = registers(register("R%s", 0, description="%s" + "a" * MIB, **array(2000)))
    assert found[-1].description == "1999".ljust(limit, "a")


def pack(folder, text=None, **others):
    members = {"a.pdsc": member(text or description()), **others}
    return Pack(written(folder / "a.pack", zip_of(members)))


@case("A pack's files", "drivers.packs.pack:MAX_DESCRIPTION_BYTES")
def zipped_description(folder, limit):
    pack(folder, **{"a.pdsc": zeros_stated_as(limit + 1)})


@case("A pack's files", "drivers.packs.pack:MAX_MEMBER_BYTES")
def pack_member(folder, limit):
    pack(folder, big=zeros_stated_as(limit + 1)).get_file("big")


@case("A pack's devices", "drivers.packs.pack:MAX_DEVICE_MEMORIES")
def pack_memories(folder, limit):
    pack(folder, description("<memory/>" * (limit + 1)))


@case("A pack's devices", "drivers.packs.pack:MAX_DEVICE_ENTRIES")
def pack_variants_that_inherit(folder, limit):
    variants = "<variant Dvariant='V'/>" * (limit // 1000)
    pack(folder, description("<debugvars/>" * 1000 + variants))


@case("A path or link in a pack", says="outside itself")
def path_out_of_a_pack(folder, _):
    pack(folder, **{"../out": member("")}).get_file("..\\out")


@case("A path or link in a pack", says="outside itself")
def link_out_of_a_pack(folder, _):
    (inner := folder / "pack").mkdir()
    (inner / "link").symlink_to(written(folder / "out", ""))
    Pack(written(inner / "a.pdsc", description())).get_file("link")
