"""find_symbol and disassemble, against binutils."""

import itertools
import re
import subprocess

import pytest

from firmhand.firmware.disassembly import BuiltMemory, listing
from tests.support.cores import build_case, load
from tests.support.labs import board_table
from tests.support.plants import address_of, plant_firmware, start_plant
from tests.support.toolchain import FIRMWARE, gcc

SOURCE = (FIRMWARE / "programs/plant.c").read_text().splitlines()
GUILTY = next(number for number, line in enumerate(SOURCE, 1) if "guilty" in line)
# Capstone prefers push, pop and the shifts to the instructions that they stand for.
SPELT_OTHERWISE = re.compile(r".*(sp!|\[sp.*!|\[sp\], |adr )|nop|mov.*(ls[lr]|asr|ror|rrx)")


def binutil(name, *words):
    return subprocess.run([gcc(name), *words], capture_output=True, text=True, check=True).stdout


def test_find_symbol_opens_no_probe(lab, start_sim):
    sim, elf = start_plant(lab, start_sim)
    listed = re.findall(r"^(\w+) (\w+) \w (\w+)$", binutil("nm", "-S", elf), re.MULTILINE)
    assert len(listed) > 20
    for address, size, name in listed:
        (found,) = lab.find_symbol(query=name).data["matches"]
        assert (found["address"], found["size"]) == (int(address, 16), int(size, 16))

    (at_line,) = lab.find_symbol(query=f"PLANT.c:{GUILTY}").data["matches"]
    assert binutil("addr2line", "-se", elf, hex(at_line["address"])) == f"plant.c:{GUILTY}\n"
    assert "guilty" in lab.find_symbol(query=hex(at_line["address"])).text
    (inside,) = lab.find_symbol(query=address_of(elf, "plant") + 5).data["matches"]
    assert (inside["name"], inside["offset"]) == ("plant", 5)
    assert "plant" in SOURCE[inside["line"] - 1]

    (part,) = lab.find_symbol(query="plant.valves[1]").data["matches"]
    assert part["name"] == "plant" and part["offset"] > 0
    for register in ("GPIOA.ODR", "gpioa.odr.odr5", "0x4001080c"):
        assert "0x4001080c GPIOA.ODR, register" in lab.find_symbol(query=register).text

    cut = lab.find_symbol(query="*_Handler", limit=3)
    assert (len(cut.data["matches"]), cut.data["total"]) == (3, 16)
    for query, words in [
        ("sampel", "Did you mean `sample`"),
        ("fault", "HardFault_Handler"),
        ("set_up_mpu", "inlined"),
        ("plant.c:2", "nearest with code"),
        ("plent.c:2", "Did you mean `plant.c`"),
        ("0x60000000", "outside every section"),
        ("[", "No symbol matches"),
    ]:
        answer = lab.find_symbol(query=query)
        assert not answer.ok
        assert words in answer.text
    assert "not checked against a board" in answer.text
    assert sim.control.packets() == 0


@pytest.mark.parametrize("query", ["motor::Driver::poll", "Driver::poll()", "poll", "motor::*poll"])
def test_cpp_names(lab, query):
    lab.write(board_table(elf=build_case(["shapes.cpp"], "mps2-an385")))
    (found,) = lab.find_symbol(query=query).data["matches"]
    assert (found["name"], found["linker_name"]) == (
        "motor::Driver::poll",
        "_ZN5motor6Driver4pollEv",
    )


def mnemonic(text):
    """Capstone and binutils differ over width suffixes and the names of some aliases."""
    word = re.sub(r"\.[nw]$", "", text.split()[0])
    word = re.sub(r"lo$", "cc", re.sub(r"hs$", "cs", word))
    aliases = {"ldmia": "ldm", "stmia": "stm", "negs": "rsbs", "neg": "rsb", "subw": "sub"}
    return aliases.get(word, word)


@pytest.mark.parametrize("board", ["microbit", "mps2-an386"])
def test_listings_agree_with_objdump(board):
    elf = build_case(["workload.c"], board, "-O2")
    program = load(elf)
    dumped = binutil("objdump", "-dz", "-j.text", "--no-show-raw-insn", elf)
    theirs = {int(at, 16): text for at, text in re.findall(r"^ +(\w+):\t(\S.*)$", dumped, re.M)}
    compared = 0
    for symbol in {s.span for s in program.images[0].symbols if s.kind == "function"}:
        lines = listing(BuiltMemory(program), program, symbol.start)
        for line in lines:
            expected = theirs.get(line.address, ".byte")
            if expected.startswith("."):
                assert line.text.startswith("."), line
            elif not SPELT_OTHERWISE.match(expected):
                assert mnemonic(line.text) == mnemonic(expected), line
                compared += 1
            if target := re.match(r"b\S*\t(\w+) <", expected):
                assert line.text.endswith(f"0x{int(target[1], 16):08x}")
            if line.address + len(line.hex) // 2 >= symbol.end:
                break
    assert compared > 1000


def test_a_listing_can_start_inside_an_it_block():
    elf = plant_firmware("mps2-an386")
    program = load(elf)
    lines = listing(BuiltMemory(program), program, address_of(elf, "sample"))
    whole = list(itertools.islice(lines, 8))
    assert any(line.text.startswith("it") for line in whole)
    for line in whole:
        assert next(listing(BuiltMemory(program), program, line.address)) == line


def test_disassemble_says_whose_code_it_shows(lab, start_sim):
    start_plant(lab, start_sim)
    lab.refuses("target_running", "disassemble")
    lab.refuses("bad_argument", "disassemble", at="0x40013804")
    live = lab.disassemble(at="control")
    assert live.data["read_from"] == "target"
    assert re.search(r"bl 0x\w+  ; sample", live.text)
    assert re.search(r"\.word 0x\w+  ; total", lab.disassemble(at="sample").text)
    lab.halt()
    assert "=> 0x" in lab.disassemble().text
    lab.disconnect()
    built = lab.disassemble(at="control")
    assert (built.data["read_from"], built.data["instructions"]) == (
        "elf",
        live.data["instructions"],
    )
    assert built.text.startswith("This is the ELF's code")
