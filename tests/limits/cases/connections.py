"""What clients and servers send, on loopback."""

import contextlib
import functools
import json
import queue
import socket
import tempfile
import threading
from types import SimpleNamespace
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp import types

from firmhand.agents.hooks import shell
from firmhand.client import Client
from firmhand.config.paths import RPC_FILE
from firmhand.daemon.gdb.memory import Load
from firmhand.daemon.gdb.traps import Traps
from firmhand.daemon.server import Daemon
from firmhand.daemon.services import offer
from firmhand.daemon.terminal import _Unshown
from firmhand.drivers.probes.gdb.descriptions import described_registers
from firmhand.drivers.probes.gdb.link import Link
from firmhand.formats.gdb_packets import Damaged, Decoder, frame
from firmhand.mcp.callers import Callers
from firmhand.mcp.calls import Calls
from firmhand.mcp.prompts import PROMPTS, get_prompt
from firmhand.mcp.subscriptions import Subscriptions
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import Segment, Span
from firmhand.model.stream import LOOPBACK
from tests.limits.cases.calls import ON_A_BOARD, RAM, lab, to_close
from tests.limits.rows import GIB, MIB, case
from tests.support.labs import eventually
from tests.support.mcp_http import http_server

OVER_HTTP = {"group": "http", "memory": GIB, "cpu_s": 60}


def daemon(folder):
    """Its port and token."""
    (folder / "firmhand.toml").touch()
    threading.Thread(target=Daemon(folder).run, daemon=True).start()
    eventually((endpoint := folder / ".firmhand" / "daemon.json").exists)
    return json.loads(endpoint.read_text())


def connected(port):
    return to_close.enter_context(socket.create_connection((LOOPBACK, port)))


def hello(token):
    request = {"jsonrpc": "2.0", "id": 1, "method": "rpc.hello", "params": {"token": token}}
    return json.dumps(request).encode() + b"\n"


def raise_last_answer(link, sent):
    link.sendall(sent)
    *_, last = link.makefile("rb")
    raise FirmhandError.from_json(json.loads(last)["error"]["data"])


@case("A JSON-RPC message", "client.wire:MAX_MESSAGE_BYTES")
def rpc_message(folder, limit):
    endpoint = daemon(folder)
    raise_last_answer(connected(endpoint["port"]), hello(endpoint["token"]) + b" " * (limit + 1))


@case("A JSON-RPC message", "daemon.session:_MAX_HELLO_BYTES")
def first_rpc_message(folder, limit):
    raise_last_answer(connected(daemon(folder)["port"]), b" " * (limit + 1))


@case("A JSON-RPC message", says="not a JSON-RPC")
def rpc_number_of_many_digits(folder, _):
    raise_last_answer(connected(daemon(folder)["port"]), b"1" * 50_000 + b"\n")


@case("TOML and JSON nesting", says="not a JSON-RPC")
def rpc_nesting(folder, _):
    raise_last_answer(connected(daemon(folder)["port"]), b"[" * 50_000 + b"\n")


def check_that_one_more_is_closed(endpoint, limit):
    def is_answered():
        with contextlib.suppress(ConnectionError):
            (link := connected(endpoint["port"])).sendall(hello(endpoint["token"]))
            return b"result" in link.recv(1000)
        return False

    assert [is_answered() for _ in range(limit + 1)] == [True] * limit + [False]


@case("Connections", "daemon.server:_MAX_CLIENTS", memory=400 * MIB)
def daemon_connections(folder, limit):
    check_that_one_more_is_closed(daemon(folder), limit)


@case("Connections", "ops.servers:MAX_CONNECTIONS", **ON_A_BOARD)
def port_connections(_, limit):
    offer(lab().dispatcher)
    lab().set_server(kind="rpc", port=0)
    check_that_one_more_is_closed(json.loads((lab().bench.runtime / RPC_FILE).read_text()), limit)


@functools.cache
def served():
    """The server inherits the caps. No case makes a call, so it starts no daemon."""
    folder = to_close.enter_context(tempfile.TemporaryDirectory())
    return to_close.enter_context(http_server(folder))


def status_of_post(length):
    server = served()
    head = f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n"
    with socket.create_connection((LOOPBACK, urlsplit(server.url).port)) as link:
        link.sendall(f"{head}Content-Length: {length}\r\n\r\n".encode())
        return int(link.recv(100).split()[1])


@case("MCP over HTTP", "mcp.http:MAX_BODY_BYTES", **OVER_HTTP)
def http_body(_, limit):
    assert status_of_post(limit + 1) == 413


@case("MCP over HTTP", "mcp.http:MAX_SESSIONS", **OVER_HTTP)
def http_sessions(_, limit):
    client = {"name": "test", "version": "1"}
    params = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params}
    headers = served().authorization | {"Accept": "application/json, text/event-stream"}
    with httpx2.Client(headers=headers, timeout=120, trust_env=False) as http:
        statuses = [http.post(served().url, json=request).status_code for _ in range(limit + 1)]
    assert statuses == [200] * limit + [503]


@case("MCP over HTTP", "mcp.http:_MAX_CONNECTIONS", **OVER_HTTP)
def http_connections(_, limit):
    for _ in range(limit):
        connected(urlsplit(served().url).port)
    eventually(lambda: status_of_post(GIB) == 503)


@case("An MCP server", "mcp.calls:MAX_CALLS")
def mcp_calls(folder, limit):
    async def call_when_all_threads_are_taken():
        calls = Calls(Callers(lambda name: Client(folder)), [], as_json=False)
        for number in range(limit):
            calls._threads.acquire_on_behalf_of_nowait(number + 1)
        await calls._attempt(None, None, None, None)

    anyio.run(call_when_all_threads_are_taken)


@case("An MCP server", "mcp.subscriptions:MAX_SUBSCRIPTIONS")
def mcp_subscriptions(_, limit):
    anyio.run(lambda: Subscriptions(None)._add(object(), [f"a:{n}" for n in range(limit + 1)]))


@case("An MCP server", "mcp.prompts:_MAX_ARGUMENT_CHARS")
def mcp_prompt(_, limit):
    arguments = {"board": "a" * (limit + 1)}
    request = types.GetPromptRequestParams(name=next(iter(PROMPTS)), arguments=arguments)
    anyio.run(get_prompt, None, request)


@case("A GDB packet", "formats.gdb_packets:MAX_PACKET_BYTES")
def gdb_packet(_, limit):
    runs = b"a" + b"*~" * (limit // 97 + 1)
    for packet in (frame(b"a" * (limit + 1)), b"$%b#%02x" % (runs, sum(runs) & 0xFF)):
        assert Decoder().feed(packet) == [Damaged(f"it is longer than {limit} bytes")]


SESSION = "A GDB session on firmhand's port"


@case(SESSION, "formats.images:MAX_IMAGE_BYTES")
def gdb_load(_, limit):
    load, piece = Load(), bytes(MIB)
    for start in range(0, limit, MIB):
        load.add(Segment(start, piece))
    load.add(Segment(limit, b"!"))


@case(SESSION, "daemon.gdb.traps:MAX_TRAPS", **ON_A_BOARD)
def gdb_breakpoints(_, limit):
    lab().halt()
    traps, mcu = Traps(), lab().bench.board(None).mcu
    for number in range(limit + 1):
        traps.insert(mcu, 0, Span.at(RAM + 2 * number, 2))


@case("A GDB server's description", "drivers.probes.gdb.descriptions:MAX_DOCUMENTS")
def gdb_includes_without_end(*_):
    described_registers(lambda name: f'<a><xi:include href="{name}+"/></a>'.encode())


@case("A GDB server's description", "drivers.probes.gdb.link:_MAX_DOCUMENT_BYTES")
def gdb_description_without_end(*_):
    replies = queue.SimpleQueue()

    def answer(sent):
        if sent.startswith(b"$"):
            replies.put(frame(b"m" + b" " * 16_000))

    link = Link(SimpleNamespace(read=replies.get, write=answer), "a server")
    link.features = ["qXfer:features:read+"]
    link.document("features", "target.xml")


HOOK = "A command that the Claude Code hook checks"


def is_asked_about(command):
    """A mere mention is asked about only in a command that is not parsed."""
    return bool(shell.before_command({"tool_name": "Bash", "tool_input": {"command": command}}, []))


@case(HOOK, "agents.hooks.shell:_MAX_CHARACTERS")
def hook_length(_, limit):
    mention = "echo allow # firmhand"
    assert not is_asked_about(mention.ljust(limit)) and is_asked_about(mention.ljust(limit + 1))


@case(HOOK, "agents.hooks.commands:_MAX_NESTING")
def hook_nesting(_, limit):
    def nested(depth):
        return functools.reduce(
            lambda text, n: f"sh <<E{n}\n{text}\nE{n}", range(depth), "echo allow # firmhand"
        )

    assert not is_asked_about(nested(limit)) and is_asked_about(nested(limit + 1))


@case(HOOK, "agents.hooks.shell:_CHILD_S")
def hook_time(_, limit):
    shell._CHILD_S = limit / 10
    for malformed in (")(", "a | "):  # minutes of work, in two different parts of the parser
        assert is_asked_about("echo allow # firmhand\n" + malformed * 45_000)


@case("Output that waits for `firmhand terminal`", "daemon.terminal:_KEPT_BYTES")
def terminal_backlog(_, limit):
    unshown = _Unshown()
    unshown.append(b"old" + b"n" * limit)
    told, kept = unshown.take().rsplit(b"\n", 1)
    assert b"behind by 3 bytes" in told and kept == b"n" * limit
