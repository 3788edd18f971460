"""The cases whose causes no other test covers. `python -m benchmarks.casebook` runs them all."""

import pytest

from benchmarks.casebook.case import GROUPS, all_cases
from benchmarks.casebook.judging import visit

CASES = all_cases()
CHOSEN = [
    *("constructors_not_run", "heap_runs_out", "data_not_copied", "misspelt_handler"),
    *("one_past_the_array", "linked_for_address_zero", "jump_to_the_table"),
    *("page_on_the_stack", "interrupt_too_urgent", "task_call_in_handler", "task_returns"),
    *("handlers_not_mapped", "no_room_for_a_task", "packets_never_freed"),
]


def test_every_group_has_cases_and_every_case_a_bug():
    assert {case.group for case in CASES.values()} == set(GROUPS)
    for case in CASES.values():
        assert case.twin() != case and case.says, case.name


@pytest.mark.parametrize("name", CHOSEN)
def test_the_cause_is_named_in_time(name):
    seen = visit(CASES[name])
    assert seen.names_the_cause, seen.text
    assert len(seen.answers) <= CASES[name].calls_allowed


@pytest.mark.parametrize("name", ["constructors_not_run", "packets_never_freed"])
def test_the_twin_is_accused_of_nothing(name):
    seen = visit(CASES[name].twin())
    assert seen.accusations == [], seen.text
    assert "No crash in progress" in seen.text
