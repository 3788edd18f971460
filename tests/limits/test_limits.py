"""docs/limits.md, the cases and the constants in the source agree, and every case holds."""

import functools
import json
import os
import re
import subprocess
import sys

import pytest

from tests.limits import capped  # noqa: F401 - registers the cases
from tests.limits.rows import CASES, figures, page_rows
from tests.manual.pages import ROOT

ROWS = page_rows()
# One pool of memory and one thread of numpy's, or the cap would go on reserves that nothing uses.
LEAN = {"MALLOC_ARENA_MAX": "1", "OPENBLAS_NUM_THREADS": "1"}
NOT_ON_THE_PAGE = {
    "formats.captures.limits:MAX_TICKS",  # what an int64 holds
    "formats.svd.reader:_MAX_REGISTER_BITS",
    "formats.svd.reader:_MAX_NAME_LENGTH",
    "formats.svd.reader:_MAX_VALUES_OF_A_PATTERN",
}


@pytest.fixture(scope="module")
def outcomes_of():
    with subprocess.Popen(
        [sys.executable, "-m", "tests.limits.capped"],
        cwd=ROOT,
        env=os.environ | LEAN,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as warm:

        @functools.cache
        def run(*names):
            print(*names, file=warm.stdin, flush=True)
            return json.loads(warm.stdout.readline())

        yield run


@pytest.mark.parametrize("name", CASES)
def test_just_past_the_limit(outcomes_of, name):
    case, row = CASES[name], ROWS[CASES[name].row]
    group = [other for other, each in CASES.items() if case.group and each.group == case.group]
    outcome = outcomes_of(*group or [name])[name]
    assert "fault" not in outcome, outcome["fault"]
    assert ("refusal" in outcome) == row.refuses, outcome
    if row.refuses:
        assert row.code in (None, outcome["code"]), outcome
        assert case.limit in {None, *figures(outcome["refusal"])}, outcome
        assert case.says in outcome["refusal"] and (case.says or case.limit)


def test_each_row_has_cases_and_their_figures_are_the_source_s():
    tried = {each.row: set() for each in CASES.values()}
    for each in CASES.values():
        tried[each.row] |= {each.limit} - {None}
    assert tried == {what: row.limits for what, row in ROWS.items()}


def test_every_limit_of_a_file_format_is_on_the_page():
    package = ROOT / "src" / "firmhand"
    declared = {
        f"{'.'.join(path.relative_to(package).with_suffix('').parts)}:{name}"
        for path in (package / "formats").rglob("*.py")
        for name in re.findall(r"^(_?MAX_\w+) =", path.read_text("utf-8"), re.MULTILINE)
    }
    assert declared - {each.constant for each in CASES.values()} == NOT_ON_THE_PAGE


def test_only_the_bounded_readers_parse_xml_and_open_zips():
    parsing = (
        r"fromstring|XMLParser|ParserCreate|iterparse|ElementTree\.parse|ZipFile\((?![^)]*\"w\")"
    )
    sources = (ROOT / "src" / "firmhand").rglob("*.py")
    found = {path.name for path in sources if re.search(parsing, path.read_text("utf-8"))}
    assert found == {"xml_reader.py", "zip_reader.py"}
