"""Faults that no emulator here raises, from register values as the architecture defines them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firmhand.firmware.faults import explain_fault, look_for_crash
from firmhand.firmware.program import Program
from firmhand.firmware.unwind import backtrace, unwind
from firmhand.model.memory import MemoryMap, Region, Span
from firmhand.model.target import GENERAL_REGISTERS
from tests.support.cores import MadeStop, build_case, load

M0, M4, M33 = 0x410CC200, 0x410FC241, 0x410FD213
STACK, CODE, HANDLER, THUMB = 0x20001000, 0x200, 0x100, 1 << 24
FLASH = MemoryMap((Region("flash", "flash", Span(0, 0x40000)),))
STORE, SPIN = "0160", "fee7"  # str r1, [r0]; b .


def faulted(cpuid=M4, cfsr=0, hfsr=1 << 30, sfsr=0, code=STORE, r0=0x900, lr=0xFFFFFFF9, skip=0):
    """A core in a HardFault handler that only spins. `skip` bytes precede the basic frame."""
    stop = MadeStop({"pc": HANDLER, "sp": STACK, "lr": lr, "xpsr": THUMB | 3})
    stop.put(0, bytes(0x1000))
    stop.put_words(0, STACK + 0x200, CODE | 1, HANDLER | 1, HANDLER | 1)
    stop.put(HANDLER, bytes.fromhex(SPIN))
    stop.put(CODE, bytes.fromhex(code + SPIN))
    stop.put(STACK, bytes(0x200))
    stop.put_words(STACK + skip, r0, 0, 0, 0, 0, 0, CODE, THUMB)
    stop.put_words(0xE000ED00, cpuid, 3, *[0] * 8, cfsr, hfsr, 0, 0xBAD0, 0xBAD4)
    stop.put_words(0xE000EDE4, sfsr, 0x30000000)
    return stop


def explained(stop):
    return explain_fault(stop, Program([]), FLASH)


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ({"hfsr": 1 << 1}, "vector_table_read"),
        ({"cfsr": 1 << 3}, "mpu_unstacking"),
        ({"cfsr": 1 << 5}, "mpu_lazy_stacking"),
        ({"cfsr": 1 << 11}, "bus_error_unstacking"),
        ({"cfsr": 1 << 12}, "stack_overflow"),
        ({"cfsr": 1 << 13}, "bus_error_lazy_stacking"),
        ({"hfsr": 1 << 31, "code": "01be"}, "breakpoint_instruction"),
        ({"cpuid": M33, "sfsr": 1 << 0}, "invalid_secure_entry"),
        ({"cpuid": M33, "sfsr": 1 << 1}, "invalid_integrity_signature"),
        ({"cpuid": M33, "sfsr": 1 << 2}, "invalid_secure_return"),
        ({"cpuid": M33, "sfsr": 1 << 3 | 1 << 6}, "secure_access_violation"),
        ({"cpuid": M33, "sfsr": 1 << 4}, "invalid_security_transition"),
        ({"cpuid": M33, "sfsr": 1 << 5}, "secure_lazy_stacking"),
        ({"cpuid": M33, "sfsr": 1 << 7}, "lazy_state_error"),
        ({"cpuid": M0}, "write_to_flash"),
        ({"cpuid": M0, "code": "abbe"}, "semihosting_call"),
        ({"cpuid": M0, "code": "90fbf1f0"}, "undefined_instruction"),  # SDIV
        ({"code": "00bf"}, "unknown"),
        ({"cfsr": 1 << 25 | 1 << 10}, "imprecise_bus_error"),  # no division here: an old bit
    ],
)
def test_each_cause_has_its_code(state, cause):
    assert explained(faulted(**state)).cause == cause


def test_an_imprecise_fault_blames_no_line_and_no_address():
    report = explained(faulted(cfsr=1 << 10))
    assert (report.place, report.address) == (None, None)
    assert "imprecise" in report.summary


def test_bfar_counts_only_with_its_valid_bit():
    assert explained(faulted(cfsr=1 << 9 | 1 << 15)).address == 0xBAD4
    assert explained(faulted(cfsr=1 << 9, r0=0x70000000)).address == 0x70000000


def test_a_blank_chip_is_locked_up_for_want_of_a_program():
    stop = faulted()
    stop.put(0, b"\xff" * 16)
    stop.registers.update(pc=0xFFFFFFFE, dhcsr=1 << 19)
    report = explained(stop)
    assert (report.kind, report.cause) == ("Lockup", "bad_vector_table")


def test_a_secure_frame_with_callee_registers():
    stop = faulted(M33, lr=0xFFFFFFD9, skip=0x28)
    stop.put_words(STACK, 0xFEFA125B, 0, 44)
    interrupted = unwind(stop, Program([])).frames[1].call
    assert (interrupted.pc, interrupted.sp) == (CODE, STACK + 0x48)
    assert interrupted.registers.register("r4") == 44


@pytest.mark.parametrize(("lazy", "s0"), [(0, 7), (1, 9)])
def test_fpu_registers_are_on_the_stack_unless_stacking_is_pending(lazy, s0):
    stop = faulted(lr=0xFFFFFFE9)
    stop.registers["s0"] = 9
    stop.put_words(STACK + 0x20, 7)
    stop.put_words(0xE000EF34, lazy, STACK + 0x20)
    interrupted = unwind(stop, Program([])).frames[1].call
    assert (interrupted.sp, interrupted.registers.register("s0")) == (STACK + 0x68, s0)


@pytest.fixture(scope="module")
def program():
    return load(build_case(["workload.c"], "mps2-an385", "-O2"))


WORDS = st.one_of(
    st.integers(0, 0xFFFFFFFF),
    st.integers(0x130, 0x1800),
    st.integers(STACK // 4, STACK // 4 + 64).map(lambda word: 4 * word),
    st.integers(0xFFFFFF80, 0xFFFFFFFF),
    st.integers(THUMB, THUMB + 20),
    st.just(0xFEFFFFFF),
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.fixed_dictionaries(dict.fromkeys((*GENERAL_REGISTERS, "psp"), st.one_of(WORDS, st.none()))),
    st.lists(WORDS, min_size=24, max_size=64),
    st.tuples(st.sampled_from([M0, M4, M33]), WORDS, WORDS, WORDS),
    st.integers(0, 20),
    st.booleans(),
)
def test_garbage_always_gets_an_answer(program, registers, stack, status, exception, has_elf):
    stop = faulted(*status)
    stop.registers = {**registers, "xpsr": THUMB | exception}
    if exception % 2:
        stop.registers["sp"] = STACK
    stop.put_words(STACK, *stack)
    known = program if has_elf else Program([])

    assert backtrace(stop, known).text().startswith("#0 ")
    report = explain_fault(stop, known, FLASH)
    assert report or not 3 <= exception <= 7
    assert not report or len(report.text().encode()) <= 1600
    assert look_for_crash(stop, known, registers["pc"]) == "the HardFault handler"


def test_non_secure_code_is_traced_to_its_secure_caller():
    stop = faulted(M33, code="8447")  # blxns r0
    stop.registers.update(lr=0xFEFFFFFF, msp_s=STACK + 0x100)
    stop.put_words(STACK + 0x100, CODE + 3, 0)
    caller = unwind(stop, Program([])).frames[1].call
    assert (caller.pc, caller.sp, caller.guessed) == (CODE + 2, STACK + 0x108, False)
