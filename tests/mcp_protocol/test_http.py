"""The token, the Host and Origin checks, the limits, and one caller for each client."""

import os
import signal
import socket
import stat
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import psutil
import pytest
from mcp import types

from firmhand.client import Client
from firmhand.mcp.access import TOKEN_VARIABLE, load_token
from firmhand.mcp.http import MAX_BODY_BYTES, MAX_SESSIONS
from firmhand.model.errors import FirmhandError
from tests.support.front_ends import cli, text_of
from tests.support.mcp_http import http_server

HELLO = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {
        "protocolVersion": "2025-11-25",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    },
}
OWN_TOKEN = "a-token-of-the-user's-own"


@pytest.fixture(scope="module")
def http():
    with httpx2.Client(
        headers={"Accept": "application/json, text/event-stream"}, trust_env=False, timeout=60
    ) as client:
        yield client


def test_a_request_needs_the_token_and_a_known_host_and_origin(desk, http):
    server, token = desk.http, desk.http.token
    assert urlsplit(server.url).hostname == "127.0.0.1"
    for method in ("POST", "GET", "DELETE"):
        for offered in ("", "Bearer", f"Bearer {token[:-1]}", f"Basic {token}", "Bearer é"):
            headers = {"Authorization": offered.encode()} if offered else {}
            refused = http.request(method, server.url, headers=headers)
            assert refused.status_code == 401
            assert refused.headers["WWW-Authenticate"].startswith("Bearer")
            assert token[:-1] not in refused.text
    for headers, status in [
        ({}, 200),
        ({"Authorization": f"bearer  {token}"}, 200),
        ({"Host": "LocalHost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Host": "rebound.example"}, 421),
        ({"Host": "localhost.rebound.example:80"}, 421),
        ({"Host": "rebound.example", "MCP-Protocol-Version": "2026-07-28"}, 421),
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        # A refusal closes the connection, which a body still on its way would turn into a reset.
        body = HELLO if status == 200 else None
        answer = http.post(server.url, json=body, headers=server.authorization | headers)
        assert answer.status_code == status, headers
    elsewhere = http.post(server.url.removesuffix("mcp"), headers=server.authorization)
    assert (elsewhere.status_code, elsewhere.text) == (404, "MCP is served at /mcp.\n")


def test_another_address_is_checked_too_and_sessions_and_bodies_are_limited(folder, http):
    options = ("--host=127.0.0.2", "--host-name=Bench.example", "--origin=https://ide.example/")
    with http_server(folder, *options) as server:

        def hello(body=HELLO, **headers):
            return http.post(server.url, json=body, headers=server.authorization | headers)

        assert hello(None, Host="rebound.example").status_code == 421
        assert hello(None, Origin="https://page.example").status_code == 403
        first = hello(Host="bench.example:80", Origin="https://ide.example")
        statuses = [hello().status_code for _ in range(MAX_SESSIONS)]
        assert [first.status_code, *statuses] == [*[200] * MAX_SESSIONS, 503]
        session = {"Mcp-Session-Id": first.headers["Mcp-Session-Id"]}
        http.delete(server.url, headers=server.authorization | session)
        assert hello().status_code == 200

        with socket.create_connection(("127.0.0.2", urlsplit(server.url).port)) as raw:
            raw.sendall(
                f"POST /mcp?token={server.token} HTTP/1.1\r\nHost: localhost\r\n"
                f"Authorization: Bearer {server.token}\r\n"
                f"Content-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode()
            )
            assert raw.recv(100).startswith(b"HTTP/1.1 413")
    assert server.token not in server.said
    assert list(folder.iterdir()) == []


def test_the_token_is_private_outlives_a_restart_and_is_read_as_people_save_it(folder, home):
    token, place = load_token(folder)
    file = Path(place)
    assert file.is_relative_to(home) and stat.S_IMODE(file.stat().st_mode) == 0o600
    assert load_token(folder)[0] == token != load_token(folder.parent)[0]
    file.write_text(f"\r\n{OWN_TOKEN} \r\n", "utf-8-sig")
    file.chmod(0o644)
    assert load_token(folder)[0] == OWN_TOKEN and stat.S_IMODE(file.stat().st_mode) == 0o600
    for content in (b"", b"hunter2", OWN_TOKEN.encode("utf-16")):
        file.write_bytes(content)
        with pytest.raises(FirmhandError, match="16 to 512") as caught:
            load_token(folder)
        assert "hunter2" not in str(caught.value)


def test_a_token_from_the_environment_does_not_reach_the_daemon(project, http):
    with http_server(project, env=os.environ | {TOKEN_VARIABLE: OWN_TOKEN}) as server:
        meta = {
            types.PROTOCOL_VERSION_META_KEY: "2026-07-28",
            types.CLIENT_CAPABILITIES_META_KEY: {},
        }
        listing = {**HELLO, "method": "resources/list", "params": {"_meta": meta}}
        headers = {
            "Authorization": f"Bearer {OWN_TOKEN}",
            "MCP-Protocol-Version": "2026-07-28",
            "Mcp-Method": "resources/list",
        }
        assert http.post(server.url, json=listing, headers=headers).status_code == 200
        with Client(project) as client:
            daemon = psutil.Process(client.status().data["pid"])
        assert daemon.ppid() == server.process.pid
        assert OWN_TOKEN not in daemon.environ().values()

        filters = {"_meta": meta, "notifications": {"resourcesListChanged": True}}
        listen = {**HELLO, "method": "subscriptions/listen", "params": filters}
        headers["Mcp-Method"] = listen["method"]
        with http.stream("POST", server.url, json=listen, headers=headers):
            server.process.send_signal(signal.SIGINT)
            assert server.process.wait(60) == 0
    assert OWN_TOKEN not in server.said and "ERROR" not in server.said


def test_mistaken_options_are_named(desk):
    taken = urlsplit(desk.http.url).port
    for options, status, words in [
        (["--port=4000"], 2, "--port needs --http"),
        (["--http", "--host="], 2, "it is empty"),
        (["--tools=mcu,linus"], 2, "no group of tools called `linus`"),
        (["--http", f"--port={taken}"], 1, "port_unavailable"),
    ]:
        run = cli(desk.folder, "mcp", *options)
        assert (run.returncode, words in run.stderr) == (status, True), run.stderr


@pytest.mark.anyio
async def test_each_client_has_its_own_claims_and_news(desk, era):
    def agent(name):
        if era == "legacy":  # where two of one program differ by their sessions
            return desk.http.client(mode=era)
        return desk.http.client(mode=era, client_info=types.Implementation(name=name, version="1"))

    async def call(client, tool, **arguments):
        return text_of(await client.call_tool(tool, arguments))

    async with agent("one") as one, agent("two") as two:
        await call(one, "connect", claim="5m")
        assert (await call(two, "reset")).startswith("board_claimed")
        assert "claimed by" in await call(one, "reset")
        assert desk.colleague.wait_for(pattern="ready", timeout_s=60).ok
        await call(one, "connect", claim="0")

        desk.colleague.send_console(text="crash")
        assert desk.colleague.wait_for(event="fault", timeout_s=60).ok
        for each in (one, two):
            assert "meanwhile" in await call(each, "timeline", sources=["probe"])
            assert "meanwhile" not in await call(each, "timeline", sources=["probe"])


@pytest.mark.anyio
async def test_a_client_that_names_itself_keeps_its_claim_when_it_comes_back(desk, era):
    async def call(name, tool, **arguments):
        async with desk.http.client({"Firmhand-Client": name}, mode=era) as agent:
            return await agent.call_tool(tool, arguments)

    await call("left window", "connect", claim="5m")
    assert "claimed by left window (HTTP)" in text_of(await call("right window", "reset"))
    assert not (await call("left window", "connect", claim="0")).is_error
