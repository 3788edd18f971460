"""Peripherals of the simulated STM32F103, through pyOCD."""

import contextlib
import lzma
import re
import shutil

import pytest

from tests.support.front_ends import cli
from tests.support.labs import Lab, board_table, disturbances, eventually
from tests.support.svds import field, named_values, peripheral, register, svd
from tests.support.toolchain import build_firmware

USART1_SR, USART1_DR, RXNE = 0x40013800, 0x40013804, 1 << 5
DR_IN_BIT_BAND = 0x42000000 + (USART1_DR - 0x40000000) * 32
GPIOA_CRL, GPIOA_ODR, GPIOA_BSRR = 0x40010800, 0x4001080C, 0x40010810
EXTI_IMR, EXTI_PR, SYST_CSR = 0x40010400, 0x40010414, 0xE000E010


def accesses(sim, kind):
    return [action for action in sim.control.log() if action.kind == kind]


def was_read(sim, address):
    return any(address <= action.address < address + 4 for action in accesses(sim, "read"))


def device_writes(sim):
    writes = [each for each in accesses(sim, "write") if each.address >> 28 == 4]
    return [(each.address, each.size, each.value) for each in writes]


@pytest.fixture
def board(shell, lab):
    """Halted at its prompt."""
    eventually(lambda: shell.control.peek_word(USART1_SR + 12))
    lab.allowed = {"write"}
    lab.send_console(text="hello", expect="you said hello")
    lab.halt()
    shell.control.clear_log()
    return shell


def receive_a_byte(lab, sim):
    lab.send_console(hex=b"Z".hex())
    eventually(lambda: sim.control.peek_word(USART1_SR) & RXNE)


def test_no_read_takes_a_byte_from_the_firmware(board, lab):
    receive_a_byte(lab, board)
    # With `write` granted too: only a register that is asked for by name is read.
    shown = lab.read_peripheral(name="usart1")
    assert "RXNE=1" in shown.text
    assert [each["name"] for each in shown.data["skipped"]] == ["DR"]
    swept = lab.read_memory(at=hex(USART1_SR), length=64)
    assert "USART1.DR (0x40013804)" in swept.text
    assert "no register there: 0x4001381c-0x4001383f" in swept.text
    assert [part["address"] for part in swept.data["parts"]] == [USART1_SR, USART1_DR + 4]
    lab.read_memory(at="USART1", length=32, width=8)
    lab.read_memory(at="0x40010000", length=0x4000, find="de ad")
    for address in (USART1_DR, USART1_DR + 1, DR_IN_BIT_BAND):
        assert (
            "USART1.DR"
            in lab.refuses("unreadable_memory", "read_memory", at=hex(address), length=1).seen
        )
    lab.refuses("bad_argument", "disassemble", at=hex(USART1_DR))
    for expression in ("USART1.DR", "USART1.DR.DR + 1", f"*(uint64_t *){USART1_SR}"):
        answer = lab.evaluate(expressions=expression)
        assert not answer.ok
        assert "takes data" in answer.text
    block = lab.evaluate(expressions=f"*(uint32_t *){USART1_SR}@3").text
    assert ", <not read: it is USART1.DR" in block
    lab.save_dump()
    lab.diagnose()
    lab.set_breakpoint(at="board_getc", condition="USART1.DR == 1")
    assert "could not be checked" in lab.resume(until="board_putc").text
    lab.clear_breakpoints()

    assert was_read(board, USART1_SR)
    assert not any(was_read(board, each) for each in (USART1_DR, DR_IN_BIT_BAND, SYST_CSR))
    lab.resume()
    assert lab.send_console(text="ed", expect="you said Zed").ok


@pytest.mark.parametrize(("operation", "key"), [("read_peripheral", "name"), ("read_memory", "at")])
def test_a_data_register_is_read_by_name_under_a_grant(board, lab, operation, key):
    receive_a_byte(lab, board)
    lab.allowed = set()
    lab.refuses("permission_needed", operation, **{key: "USART1.DR"})
    assert not was_read(board, USART1_DR)
    lab.allowed = {"write"}
    assert "0000005a" in lab.call(operation, **{key: "USART1.DR"}).text
    assert len([each for each in accesses(board, "read") if each.address == USART1_DR]) == 1


def test_answers_lead_with_what_differs_from_reset(board, lab):
    lines = lab.read_peripheral(name="USART1").text.splitlines()
    assert "STM32F103xx.svd" in lines[0]
    assert lines[1] == "Differs from reset:"
    assert "  CR1 = 0x0000200c (reset 0) RE=1 TE=1 UE=1" in lines
    assert lab.read_peripheral(name="RCC.APB2ENR.USART1EN").data["value"] == 1
    assert lab.read_peripheral(name="0x4001380c").data["name"] == "USART1.CR1"
    assert "clock is off (RCC.APB1ENR.TIM2EN = 0)" in lab.read_peripheral(name="TIM2").text
    assert "USART1" in lab.refuses("unknown_name", "read_peripheral", name="UART1").next_step
    assert "RCC.CR" in lab.refuses("unknown_name", "read_peripheral", name="RCC_CR").next_step
    assert "HSEON" in lab.refuses("unknown_name", "read_peripheral", name="RCC.CR.HSON").next_step
    assert disturbances(board) == []


def test_a_field_is_written_and_its_neighbours_are_not(board, lab):
    lab.write_value(target="GPIOA.ODR", value="0x81")
    assert "GPIOA.ODR.ODR5 = 1, was 0" in lab.write_value(target="gpioa.odr.odr5", value=1).text
    assert board.control.peek_word(GPIOA_ODR) == 0xA1
    values = lab.evaluate(expressions=["GPIOA.ODR.ODR5", "GPIOA->ODR & 0xf0", "&GPIOA.ODR"])
    assert [each["value"] for each in values.data["values"]] == [1, 0xA0, GPIOA_ODR]

    lab.write_value(target="EXTI.IMR", value=7)
    lab.write_value(target="EXTI.SWIER", value=7)
    assert lab.write_value(target="EXTI.PR.PR1", value=1).ok
    assert board.control.peek_word(EXTI_PR) == 0b101

    board.control.clear_log()
    lab.write_value(target="GPIOA.BSRR.BR7", value=1)
    lab.write_value(target="USART1.DR.DR", value="'x'")
    assert device_writes(board) == [(GPIOA_BSRR, 4, 1 << 23), (USART1_DR, 4, ord("x"))]
    assert not was_read(board, GPIOA_BSRR)
    assert not was_read(board, USART1_DR)

    ignored = lab.write_value(target="TIM2.PSC", value=7)
    assert not ignored.ok
    assert "clock is off" in ignored.text


def test_a_bit_field_of_the_firmwares_own_spares_the_flags_beside_it(start_sim, lab):
    (source := lab.folder / "flags.c").write_text(
        "struct words { unsigned first : 1, second : 1, rest : 30; };\n"
        "struct bytes { unsigned char low, ninth : 1, tenth : 1; };\n"
        "volatile struct words *words; volatile struct bytes *bytes;\n"
        "int main(void) { for (;;) { words = 0; bytes = 0; } }\n"
    )
    elf = build_firmware([source], "stm32f103")
    lab.use(sim := start_sim(elf=elf), ["write"], elf=elf)
    lab.write_value(target="EXTI.IMR", value=0x307)
    lab.write_value(target="EXTI.SWIER", value=0x307)
    assert lab.write_value(target=f"((struct words *){EXTI_PR})->second", value=1).ok
    assert sim.control.peek_word(EXTI_PR) == 0x305
    sim.control.clear_log()
    lab.write_value(target=f"((struct bytes *){EXTI_PR})->tenth", value=1)
    lab.write_value(target=f"((struct words *){EXTI_IMR})->second", value=0)
    assert device_writes(sim) == [(EXTI_PR + 1, 1, 0x02), (EXTI_IMR, 4, 0x305)]
    lab.use(sim, ["write"], elf=elf, chip="cortex_m")
    assert "no SVD" in lab.write_value(target=f"((struct words *){EXTI_PR})->first", value=1).text


def test_a_write_that_must_not_be_made_is_not(board, lab):
    lab.refuses("not_writable", "write_value", target="GPIOA.IDR", value=1)
    lab.refuses("not_writable", "write_value", target="RCC.CR.HSERDY", value=1)
    lab.refuses("bad_argument", "write_value", target="GPIOA.ODR.ODR5", value=2)
    lab.refuses("bad_argument", "write_value", target="GPIOA.ODR.ODR5", value="HIGH")
    lab.refuses("bad_argument", "write_memory", at="GPIOA.ODR.ODR5", words=[1])
    lab.refuses("permission_needed", "write_value", target="FLASH.CR.MER", value=1)
    lab.allowed = set()
    lab.refuses("permission_needed", "write_value", target="GPIOA.ODR.ODR5", value=1)
    assert device_writes(board) == []


def test_a_projects_own_svd_gives_names_and_widths_without_an_elf(board, lab):
    mode = field("MODE", named_values(Input=0, Slow=2, Fast=3), bitRange="[5:4]")
    port = peripheral("PORT", GPIOA_CRL, register("CONFIG", 0, mode, size=16))
    (lab.folder / "芯片.svd.xz").write_bytes(lzma.compress(svd(port)))
    assert "1 peripheral" in lab.configure(svd="芯片.svd.xz", elf="", crystal_hz=8000000).text
    assert (
        "= 3 (Fast), was 0 (Input)" in lab.write_value(target="PORT.CONFIG.MODE", value="fast").text
    )
    assert device_writes(board) == [(GPIOA_CRL, 2, 0x4474)]
    assert "PORT.CONFIG.MODE = Fast" in lab.evaluate(expressions="PORT.CONFIG.MODE").text
    refusal = lab.refuses("bad_argument", "write_value", target="PORT.CONFIG.MODE", value="fst")
    assert "2=Slow" in refusal.next_step
    assert "0x40010800-0x40010801" in lab.set_breakpoint(at="PORT.CONFIG", on="write").text

    (lab.folder / "芯片.svd.xz").write_bytes(b"<device>")
    lab.refuses("bad_svd", "read_peripheral", name="PORT")
    assert (
        "The SVD file 芯片.svd.xz cannot be"
        in lab.evaluate(expressions=f"*(int *){USART1_DR}").text
    )
    assert not was_read(board, USART1_DR)
    assert "no peripheral registers" in lab.save_dump().text


def test_without_an_svd_the_answer_says_so(board, lab):
    lab.configure(chip="cortex_m")
    assert "no SVD" in lab.read_memory(at=hex(GPIOA_CRL)).text
    assert "no SVD" in lab.evaluate(expressions=f"*(int *){GPIOA_CRL}").text
    assert "no SVD" not in lab.read_memory(at="0x20000000").text
    assert "SYST_CSR" in lab.read_memory(at=hex(SYST_CSR), length=16).text
    assert not was_read(board, SYST_CSR)
    lab.refuses("no_svd", "read_peripheral")


def test_a_dump_answers_as_the_board_did_with_no_project(board, lab, tmp_path):
    lab.write_value(target="GPIOA.ODR.ODR5", value=1)
    calls = [
        *(
            ("read_peripheral", {"name": n})
            for n in ("", "RCC", "USART1", "TIM2", "GPIOA.ODR.ODR5")
        ),
        ("read_memory", {"at": "USART1", "length": 64}),
        ("evaluate", {"expressions": ["GPIOA.ODR", "USART1.CR1.UE"]}),
    ]
    live = [lab.call(name, **arguments).text.splitlines()[:-1] for name, arguments in calls]
    (elsewhere := tmp_path / "elsewhere").mkdir()
    shutil.copy(lab.save_dump().data["file"], elsewhere / "field.core")
    with contextlib.closing(Lab(elsewhere)) as other:
        for (name, arguments), expected in zip(calls, live, strict=True):
            assert (
                other.call(name, dump="field.core", **arguments).text.splitlines()[:-1] == expected
            )
        other.refuses("unreadable_memory", "read_peripheral", name="USART1.DR", dump="field.core")


def test_reports_name_registers_and_interrupts(board, lab):
    assert "(USART1.DR)" in lab.set_breakpoint(at=hex(USART1_DR), on="write").text
    lab.resume()
    lab.send_console(text="more")
    assert "(USART1.DR)" in lab.wait_for(state="halted").text
    assert not was_read(board, USART1_DR)
    lab.clear_breakpoints()
    lab.write_memory(at="0xE000E100", words=[1 << 6])
    lab.write_memory(at="0xE000E200", words=[1 << 6])
    lab.resume()
    assert "IRQ 6 (EXTI0)" in lab.wait_for(state="crashed").text
    assert "IRQ 6 (EXTI0) has no handler" in lab.diagnose().text


def test_a_bus_error_names_the_register(board, lab):
    code = lab.disassemble(at="board_getc").text
    load = re.search(r"(0x\w{8})\b.*\bldr\S*\s+r\d, \[(r\d)(?:, #(\w+))?\]", code)
    absent_counter = 0x40014C24
    lab.write_value(target=f"${load[2]}", value=absent_counter - int(load[3] or "0", 0))
    lab.write_value(target="$pc", value=load[1])
    lab.resume()
    lab.wait_for(state="crashed")
    assert "0x40014c24, which is TIM9.CNT" in lab.diagnose().text


def test_describing_needs_no_probe(project):
    tables = [
        board_table(name, chip=name, probe="none") for name in ("STM32F103C8T6", "stm32f429zi")
    ]
    (project / "firmhand.toml").write_text("\n".join(tables))
    assert "GPIOA 0x40010800" in cli(project, "read-peripheral", "--board", "STM32F103C8T6").stdout
    shown = cli(project, "read-peripheral", "RCC", "--describe", "--board", "stm32f429zi").stdout
    assert "STM32F429x.svd" in shown
    assert "0x40023800 CR: HSION[0] HSIRDY[1]" in shown
    assert len(shown.encode()) <= 4096
