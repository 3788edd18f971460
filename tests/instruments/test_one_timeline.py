"""Boards and instruments in one order, and what cannot be put in one."""

import base64

import anyio
import pytest
from mcp import types

from firmhand.journal import order
from firmhand.model.events import Event
from tests.support.corpus import corpus
from tests.support.front_ends import mcp_client
from tests.support.labs import shell_firmware


def event(time, source, text, lag_s=None, board="dut", kind="line"):
    return Event(1, time, board, source, kind, text, lag_s)


def test_late_arrivals_take_their_place_and_overlaps_are_unordered():
    journal = [
        event(1.000, "console", "sent", kind="sent"),
        event(0.200, "console", "> ok"),  # begun by the prompt, long before
        event(1.500, "console", "far"),
        event(1.100, "pins", "rising", 0.002, "pins", "edge"),
        event(1.101, "pins", "falling", 0.002, "pins", "edge"),
        event(1.510, "psu", "near", 0.05, "psu", "reading"),
        event(1.700, "psu", "clear", 0.05, "psu", "reading"),
    ]
    ordered = order.in_order(journal)
    texts = [each.text for each in ordered]
    assert texts == ["sent", "> ok", "rising", "falling", "far", "near", "clear"]
    assert [(texts[a], texts[b]) for a, b in order.unordered(ordered)] == [("far", "near")]


@pytest.fixture
def wired(start_sim):
    sim = start_sim(elf=shell_firmware(), wire=["pins.BUTTON=PA0", "pins.OTHER=PA1"])
    for pin in ("PA0", "PA1"):
        sim.control.drive_pin(pin, False)
    return sim


def test_a_wait_gives_the_edges_since_the_last_change_and_ends_on_a_crash(lab, wired):
    lab.write(wired.project_file)
    lab.allowed = {"write"}
    assert "BUTTON (now low)" in lab.monitor(source="pins").text
    lab.send_console(text="hello", expect="you said")
    wired.control.drive_pin("PA1", True)
    wired.control.drive_pin("PA0", True)
    first = lab.wait_for(source="pins.button", event="edge", timeout_s=30)
    assert [each["text"].split(" after")[0] for each in first.data["output"]] == ["BUTTON rising"]
    assert "BUTTON = 1 (high)" in lab.read_instrument(name="pins").text
    assert not lab.wait_for(event="edge", since=first.data["cursor"], timeout_s=0.2).ok
    lab.read_instrument(name="psu", quantities="ch1.current")

    lines = lab.timeline(sources="console,pins,psu").text
    seen = [lines.index(part) for part in ("sent", "you said", "BUTTON rising", "ch1.current")]
    assert seen == sorted(seen), lines
    assert "you said" not in lab.timeline(sources="pins").text

    lab.status()
    lab.send_console(text="crash")
    assert lab.wait_for(source="pins", event="edge", timeout_s=30).data["outcome"] == "crashed"


def test_the_supply_switches_the_boards_power(lab, wired):
    lab.write(wired.project_file)
    lab.read_memory(at="0x20000000", length=4)
    assert lab.set_switch(name="power", state="off").data["state"] == "off"
    assert "switched off" in lab.refuses("no_target", "halt").next_step
    assert (
        lab.read_instrument(name="psu", quantities="ch1.current").data["readings"][0]["value"] == 0
    )
    assert "no_target" not in lab.set_switch(name="power", state="on").text
    assert lab.wait_for(pattern="ready", timeout_s=30).ok
    assert lab.status().data["boards"][0]["state"] == "running"


@pytest.mark.anyio
@pytest.mark.filterwarnings("ignore:resources/subscribe is removed")
@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
async def test_a_subscriber_is_told_of_an_edge(wired, project, era):
    (project / "firmhand.toml").write_text(wired.project_file)
    uri, told = "firmhand://instruments/pins", anyio.Event()

    async def on_message(message):
        if isinstance(message, types.ResourceUpdatedNotification) and message.params.uri == uri:
            told.set()

    async def await_the_edge(agent):
        nonlocal told
        wired.control.drive_pin("PA0", True)
        with anyio.fail_after(60):
            while True:
                await told.wait()
                told = anyio.Event()
                if "BUTTON rising" in (await agent.read_resource(uri)).contents[0].text:
                    return

    async with mcp_client(project, mode=era, message_handler=on_message) as agent:
        assert uri in [each.uri for each in (await agent.list_resources()).resources]
        idle = (await agent.read_resource(uri)).contents[0].text
        assert idle.startswith("pins: not in use\n") and "`monitor`" in idle
        if era == "legacy":
            await agent.subscribe_resource(uri)
            await await_the_edge(agent)
        else:
            async with agent.listen(resource_subscriptions=[uri]):
                await await_the_edge(agent)


@pytest.mark.anyio
async def test_a_plot_reaches_an_agent_as_an_image(project):
    path = str(corpus("captures") / "hello_world_8n1_9600.sr")
    async with mcp_client(project) as agent:
        text, image = (await agent.call_tool("read_capture", {"path": path, "plot": True})).content
    (png,) = project.glob(".firmhand/captures/*.png")
    assert png.name in text.text and base64.b64decode(image.data) == png.read_bytes()
