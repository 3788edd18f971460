"""The built-in core and QEMU's run the same C source, and must both do as the manual says."""

import pytest

from tests.sim.rig import case_runner

FORCED = "hfsr=40000000"
SVC_FRAME = "return=d padded={} misaligned=0 control=1 primask=1"
CASES = {
    "bus_read": f"ipsr=3 cfsr=8200 {FORCED} return=9 bfar=70000004 pc=+0",
    "bus_write": f"ipsr=3 cfsr=8200 {FORCED} return=9 bfar=70000001 pc=+0",
    "own_handler": "ipsr=5 cfsr=8200 hfsr=0 return=9 bfar=70000004 pc=+0",
    "fault_in_it_block": f"ipsr=3 cfsr=8200 {FORCED} return=9 bfar=70000000 pc=+0 it=400",
    "undefined": f"ipsr=3 cfsr=10000 {FORCED} return=9 pc=+0",
    "undefined_after_hint": f"ipsr=3 cfsr=10000 {FORCED} return=9 pc=+0",
    "coprocessor": f"ipsr=3 cfsr=80000 {FORCED} return=9 pc=+0",
    "arm_state": f"ipsr=3 cfsr=20000 {FORCED} return=9 pc=+0",
    "masked_svc": f"ipsr=3 cfsr=0 {FORCED} return=9 pc=+2",
    "fetch_unmapped": f"ipsr=3 cfsr=100 {FORCED} return=9 pc=+0",
    "fetch_peripheral": f"ipsr=3 cfsr=1 {FORCED} return=9 pc=+0",
    "exc_return_in_thread": f"ipsr=3 cfsr=1 {FORCED} return=9 pc=+0",
    "divide": "quiet ipsr=6 cfsr=2000000 hfsr=0 return=9 pc=+0",
    "unaligned": f"quiet ipsr=3 cfsr=1000000 {FORCED} return=9 pc=+0",
    "bad_return": f"ipsr=3 cfsr=40000 {FORCED} return=5",
    "unstacking": f"ipsr=3 cfsr=800 {FORCED} return=d",
    "stacking": f"ipsr=3 cfsr=11000 {FORCED} return=d",
    "unprivileged": f"{SVC_FRAME.format(0)} {SVC_FRAME.format(1)} moved=0 control=3 "
    f"ipsr=3 cfsr=8200 {FORCED} return=d bfar=e000ed04 pc=+0",
    "svc_in_it_block": "6",
    "nesting": "1( 0 icsr=12011 )1 2",
    "grouping": "1( icsr=10011 )1 0 2",
    "masks": "0 nmi masked pendsv 2 open",
    "moved_table": "nmi",
    "masked_sleep": "0 1",
    # The Collatz steps of every number below 1000.
    "interrupted_work": "59431 interrupted=1",
}


@pytest.fixture(scope="module", params=["stm32f103", "mps2-an385"])
def run(request):
    with case_runner(request.param, "sim_checks/exceptions.c") as run:
        yield run


@pytest.mark.parametrize("case", CASES)
def test_case(run, case):
    assert run(case) == CASES[case]


def test_a_pended_exception_is_taken_at_once_in_code_that_is_already_translated():
    with case_runner("stm32f103", "sim_checks/pend_at_once.c") as run:
        assert run("pend_repeatedly") == "late=0"
