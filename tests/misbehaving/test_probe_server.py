"""A real GDB server between firmhand and a bench that misbehaves."""

from tests.backends import servers
from tests.support.labs import board_table
from tests.support.probe_faults import sleeper


def test_a_reset_or_zeros_behind_a_server_are_no_answer(lab, start_sim):
    sim = start_sim(elf=sleeper(), packet_size=512)
    with servers.pyocd(sim) as server:
        lab.write(board_table(chip=sim.chip, elf=sleeper(), **server.settings))
        for fault, code in (
            ({"watchdog_reset": True}, "target_reset"),
            ({"garbage": "zeros"}, "target_lost"),
        ):
            lab.halt()
            sim.control.inject(**fault, after_packets=20)
            error = lab.refuses(code, "read_memory", at="0x20000000", length=40_000)
        assert "then `connect`" in error.next_step
