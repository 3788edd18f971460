"""What a client is offered: its size, its words, its hints and its groups."""

import itertools
import json
import subprocess

import pytest

from firmhand.client.catalogue import LEAN, operations, tools_in
from firmhand.mcp.tools import INSTRUCTIONS, tools
from firmhand.model.errors import FirmhandError
from firmhand.model.groups import GROUPS
from tests.support.front_ends import FIRMHAND

TOOLS = {tool.name: tool for tool in tools()}
CLIENT = {"name": "test", "version": "1"}
HANDSHAKE = [
    {
        "id": 0,
        "method": "initialize",
        "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": CLIENT},
    },
    {"method": "notifications/initialized"},
    {"id": 1, "method": "tools/list"},
]
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientInfo": CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
STATELESS = [{"id": 1, "method": "tools/list", "params": {"_meta": META}}]


@pytest.mark.parametrize("messages", [HANDSHAKE, STATELESS], ids=["handshake", "2026-07-28"])
def test_all_tools_fit_30_000_bytes_on_the_wire(project, messages):
    pipe = subprocess.PIPE
    with subprocess.Popen([FIRMHAND, "mcp"], cwd=project, stdin=pipe, stdout=pipe) as server:
        for message in messages:
            server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
            server.stdin.flush()
            if "id" in message:
                line = server.stdout.readline()
    assert {tool["name"] for tool in json.loads(line)["result"]["tools"]} == TOOLS.keys()
    assert len(line) <= 30_000


def test_every_tool_and_argument_is_described():
    bare = [
        f"{tool.name}.{name}"
        for tool in TOOLS.values()
        for name, field in tool.input_schema["properties"].items()
        if not field.get("description")
    ]
    assert bare == []
    assert all(30 < len(tool.description) < 400 for tool in TOOLS.values())
    assert len(INSTRUCTIONS.encode()) < 2000


def test_every_value_has_one_plain_type():
    for tool in TOOLS.values():
        for field in tool.input_schema["properties"].values():
            assert field.keys() <= {"type", "items", "enum", "description"}
            assert field.get("items", field)["type"] in ("string", "integer", "number", "boolean")


def hinted(hint, default):
    """The tools of which a client believes this, given what MCP says of a missing hint."""
    stated = {name: getattr(tool.annotations, hint) for name, tool in TOOLS.items()}
    return {name for name, value in stated.items() if (default if value is None else value)}


def test_the_hints_promise_no_more_than_is_true():
    reads = hinted("read_only_hint", False)
    assert reads == {name for name in TOOLS if operations()[name]["effect"] == "read"}
    harmless = TOOLS.keys() - reads - hinted("destructive_hint", True)
    assert harmless == {"mark_timeline", "monitor", "set_server"}
    repeatable = hinted("idempotent_hint", False)
    assert "halt" in repeatable
    assert not repeatable & {"reset", "step", "set_switch", "send_console", "write_memory"}
    open_world = hinted("open_world_hint", True)
    assert {"run_command", "build_project", "send_console"} <= open_world
    assert not open_world & reads


def test_a_bench_of_one_kind_fits_cursor_and_any_bench_can_be_made_to():
    assert all(len(tools_in([group])) <= 40 for group in GROUPS)
    assert tools_in(GROUPS).keys() == tools_in().keys() == TOOLS.keys()
    for size in range(len(GROUPS) + 1):
        for groups in itertools.combinations(GROUPS, size):
            assert len(tools_in([*groups, LEAN])) == min(40, len(tools_in(groups)))


def test_each_group_has_what_its_hardware_needs():
    common = {"status", "doctor", "discover", "configure", "connect", "timeline", "wait_for"}
    boards = common | {"diagnose", "reset", "program_flash", "send_console", "test_board"}
    mcu, linux, instruments = (tools_in([group]).keys() for group in GROUPS)
    assert boards | {"backtrace", "monitor"} <= mcu
    assert boards | {"run_command", "read_boot", "set_switch"} <= linux
    assert common | {"capture", "monitor", "set_instrument"} <= instruments
    assert not {"run_command", "capture"} & mcu
    assert not {"halt", "capture"} & linux
    assert not {"halt", "reset"} & instruments


def test_groups_are_read_as_people_type_them():
    assert tools_in([" MCU", ""]) == tools_in(["mcu"])
    with pytest.raises(FirmhandError, match="no group of tools called `mpu`"):
        tools_in(["mcu", "mpu"])
