"""Right answers and what they cost, against McuBuddy and GDB. Each scene gets a fresh debugger."""

import time
from collections import Counter, defaultdict

import psutil

from benchmarks.peers.clients import ROUND_TRIP_S
from benchmarks.peers.debuggers import firmhand, gdb, mcubuddy
from benchmarks.peers.judging import Score
from benchmarks.peers.scenes import every_scene
from benchmarks.peers.tables import mib, ms
from tests.support.labs import eventually
from tests.support.sims import simulator

DEBUGGERS = (firmhand, mcubuddy, gdb)
NAMES = [debugger.NAME for debugger in DEBUGGERS]


def _descendants(process):
    return {process, *process.children(recursive=True)}


def examine(debugger, scene, sim, delay_s):
    """Its scores, and its costs from launch to the last answer."""
    eventually(lambda: not sim.control.state().probe_open)
    scene.prepare(sim)
    eventually(lambda: not sim.control.state().probe_open)
    sim.control.inject(delay_s=delay_s)
    others = _descendants(psutil.Process())
    packets, started_s = sim.control.packets(), time.perf_counter()
    with debugger.attached(sim, scene.elf) as tool:
        scores = list(scene.examine(tool, sim))
        cost = Counter(
            time_s=time.perf_counter() - started_s,
            packets=sim.control.packets() - packets,
            calls=tool.client.calls,
            text_bytes=tool.client.text_bytes,
            scenes=1,
        )
        own = _descendants(psutil.Process()) - others
        if debugger is firmhand:  # whose daemon may have left the family
            own |= _descendants(tool.client.daemon())
        cost["resident"] = sum(process.memory_info().rss for process in own)
    sim.control.clear()
    return scores, cost


def run(report):
    scores = defaultdict(lambda: defaultdict(Score))  # by question, then debugger
    costs, slow_costs = defaultdict(Counter), defaultdict(Counter)  # by kind of scene and debugger
    for scene in every_scene():
        with simulator(scene.board, elf=scene.elf, packet_size=64) as sim:
            for debugger in DEBUGGERS:
                found, cost = examine(debugger, scene, sim, 0)
                for question, score in found:
                    scores[question][debugger.NAME] += score
                costs[scene.kind, debugger.NAME] += cost
                slow_costs[scene.kind, debugger.NAME] += examine(
                    debugger, scene, sim, ROUND_TRIP_S
                )[1]

    scores["All"] = {name: sum((by[name] for by in scores.values()), Score()) for name in NAMES}
    report.table(
        "Facts stated rightly",
        ["Question", "Facts", *NAMES],
        [[question, by[NAMES[0]].facts, *map(by.get, NAMES)] for question, by in scores.items()],
    )
    report.table(
        "What one scene costs, from launch, with packets of 64 bytes",
        [
            *("Scene", "Debugger", "Calls", "Bytes", "Packets", "Packets +1 ms"),
            *("Time", "Time +1 ms", "Memory"),
        ],
        [[*key, *_mean_cost(cost, slow_costs[key])] for key, cost in costs.items()],
    )
    ours = scores["All"][firmhand.NAME]
    report.target("firmhand states every fact, and nothing wrong", ours == (*[ours.facts] * 2, 0))


def _mean_cost(plain, slow):
    scenes = plain["scenes"]
    counts = (plain["calls"], plain["text_bytes"], plain["packets"], slow["packets"])
    return [
        *(round(count / scenes) for count in counts),
        *(ms(cost["time_s"] / scenes) for cost in (plain, slow)),
        mib(plain["resident"] / scenes),
    ]
