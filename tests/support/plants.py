"""firmware/programs/plant.c on a simulated board."""

import shutil

from tests.support.cores import load
from tests.support.labs import eventually
from tests.support.toolchain import build_firmware

ICSR = 0xE000ED04
HARD_FAULT = 3
ON_MAIN_STACK, ON_PROCESS_STACK = 1, 2


def plant_firmware(board="stm32f103", optimise="-O1", flags=()):
    return build_firmware("programs/plant.c", board, optimise, flags)


def address_of(elf, name):
    (symbol,) = load(elf).symbols_named(name)
    return symbol.address


def start_plant(lab, start_sim, board="stm32f103", optimise="-O1", flags=(), **settings):
    """Running and healthy, with its ELF in the project as app.elf."""
    elf = plant_firmware(board, optimise, flags)
    shutil.copy(elf, lab.folder / "app.elf")
    sim = start_sim(board, elf=elf)
    ready = address_of(elf, "ready")
    eventually(lambda: sim.control.peek_word(ready))
    lab.use(sim, **{"elf": "app.elf", **settings})
    return sim, elf


def crash(sim, elf, stack=ON_MAIN_STACK):
    sim.control.poke(address_of(elf, "go"), bytes([stack]))
    await_fault(sim)


def await_fault(sim):
    eventually(lambda: sim.control.peek_word(ICSR) & 0x1FF == HARD_FAULT)
