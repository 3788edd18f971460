"""Reset through a GDB server, which answers OK whether or not it knows the command."""

from firmhand.drivers.probes import debug_registers as reg
from firmhand.drivers.probes.gdb.link import Link, quoted
from firmhand.drivers.probes.gdb.memory import RemoteMemory
from firmhand.drivers.probes.gdb.registers import Registers
from firmhand.drivers.probes.gdb.servers import UNKNOWN, Server
from firmhand.model.errors import FirmhandError
from firmhand.model.memory import MemoryMap

_RESET_TIMEOUT_S = 6.0


def reset_halted(
    link: Link, server: Server, memory: RemoteMemory, registers: Registers, memory_map: MemoryMap
) -> None:
    before, _ = registers.position()
    flash_starts = [each.span.start for each in memory_map.of_kind("flash")[:1]]
    # For some chips a server runs the boot ROM, and halts where that leads.
    is_trusted = server is not UNKNOWN and not server.is_emulator
    said = ""
    for command in server.resets or [""]:
        if command:
            said = link.monitor(command, _RESET_TIMEOUT_S)
        else:
            link.send("R00")
        pc, exception = registers.position()
        tables = [memory.word_or_zero(reg.VTOR), 0, *flash_starts]
        is_at_vector = any(memory.word_or_zero(table + 4) & ~1 == pc for table in tables)
        if not exception and (is_at_vector or (is_trusted and pc != before)):
            return
    raise FirmhandError(
        "reset_failed",
        f"The GDB server did not bring the core to its reset vector, saying {quoted(said)}.",
        "Check the server's reset settings and its log.",
        changed="The core was halted, and may have been reset.",
    )
