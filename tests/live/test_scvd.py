import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmhand.firmware.event_recorder import Recorded
from firmhand.firmware.event_text import EventText
from firmhand.firmware.program import Program
from firmhand.formats.scvd import EventType, Scvd, Wording, read_scvd
from firmhand.model.errors import FirmhandError
from tests.support.corpus import corpus

NETWORK = """<?xml version="1.0" encoding="ENCODING"?>
<component_viewer>
  <typedefs>
    <typedef name="Peer" size="8">
      <member name="kind" type="int16_t" offset="0">
        <enum name="failed" value="-1"/><enum name="none"/><enum name="网口"/>
      </member>
      <member name="port" type="uint16_t" offset="2"/>
      <member name="address" type="uint8_t" offset="2+2" size="4"/>
    </typedef>
    <typedef name="Status"><member name="code"><enum name="timeout" value="-2"/></member></typedef>
  </typedefs>
  <events>
    <group><component name="Network" brief="Net" no="0xD1"/></group>
    <event id="0xD100 + 1" property="Connect" val1="Peer">
      <print cond="val1.kind == Peer:kind:none" value="nobody"/>
      <print cond="1" value="%E[val1.kind] %I[val1, Peer:address]:%d[val1.port] %u[val2]"/>
    </event>
    <event id="0xD102" property="Done" value="%E[val1, Status:code] %d[val2] %x[val2 >> 28] 5%%"/>
    <event id="0xD103" property="Link" value="%M[val1]"/>
    <event id="0xD104" property="Odd" value="%d[__CalcMemUsed(val1)]"/>
  </events>
</component_viewer>"""


def line(scvd, id, data, is_values=False):
    text = EventText(scvd, None, Program([])).line(Recorded(id, 1500, data, is_values, False), 1000)
    assert text.endswith(" (at 1.500000 s)")
    return text.removesuffix(" (at 1.500000 s)")


def test_the_files_that_users_have():
    folder = corpus("scripts")
    assert read_scvd([folder / "EventRecorderStub.scvd"]) == Scvd()
    scvd = read_scvd([folder / "EventRecorderStub.scvd", folder / "EventRecorder.scvd"])
    assert len(scvd.events) == (folder / "EventRecorder.scvd").read_text().count("<event ")
    assert line(scvd, 0xEF13, struct.pack("<ii", -5, 7)) == "EvStat StartAv(3) v1=-5 v2=7"
    assert line(scvd, 0xFE00, b"abcdefgh").startswith("STDIO stdout 0x61,0x62,0x63,0x64,0x65")
    assert line(scvd, 0xFF01, bytes(8)) == "EvCtrl EventRecorderStart"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_types_enumerators_and_conditions(tmp_path, encoding):
    text = NETWORK.replace("ENCODING", encoding.removesuffix("-sig"))
    (path := tmp_path / "网 络.scvd").write_text(text, encoding, newline="\r\n")
    scvd = read_scvd([path])
    peer = struct.pack("<hH4BI", 1, 8080, 10, 0, 0, 7, 99)
    assert line(scvd, 0xD101, peer) == "Net Connect 网口 10.0.0.7:8080 99"
    assert line(scvd, 0xD101, bytes(12)) == "Net Connect nobody"
    assert line(scvd, 0xD102, struct.pack("<ii", -2, -1)) == "Net Done timeout -1 0xf 5%"
    assert line(scvd, 0xD103, bytes(range(250, 256))) == "Net Link FA-FB-FC-FD-FE-FF"
    assert line(scvd, 0xD104, bytes(8), is_values=True) == "Net Odd 0x00000000 0x00000000"
    assert line(scvd, 0x0105, b"plain text\0") == '0x0105 "plain text"'
    assert line(scvd, 0x0105, b"\x1b[2J") == "0x0105 1b 5b 32 4a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY b "c">]><component_viewer>&b;</component_viewer>', "DOCTYPE"),
        ("<component_viewer>", "cannot be read as XML"),
        ("<device/>", "not a <component_viewer>"),
        ('<component_viewer><event id="one"/></component_viewer>', 'id="one"'),
        pytest.param(" " * (9 << 20), "larger than", id="huge"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    (path := tmp_path / "bad.scvd").write_text(content)
    with pytest.raises(FirmhandError, match=cause):
        read_scvd([path])


operands = st.sampled_from(
    ["val1", "val6", "val2.x", "val1/val2", "val1, A:b", "", "1<<99", "1e999"]
)
specifiers = st.builds("%{}[{}]".format, st.sampled_from("dutxCEIJNMSTUFz"), operands)


@given(
    st.lists(specifiers | st.text(max_size=4)),
    st.sampled_from(["", "float", "A"]),
    st.binary(max_size=40),
)
def test_any_template_gives_one_harmless_line(parts, type_name, data):
    kind = EventType("Name", (Wording("", "Name", "".join(parts)),), (type_name,) * 6)
    text = line(Scvd(events={1: kind}), 1, data)
    assert text.startswith("Name")
    assert not {"\n", "\r", "\x1b"} & set(text)
