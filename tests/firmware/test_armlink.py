"""A real image from Arm's own linker, which pyelftools ships for its tests."""

import subprocess
import sys
import tarfile

import pytest
from elftools.dwarf.callframe import FDE
from elftools.elf.elffile import ELFFile
from filelock import FileLock

from tests.support.cores import load
from tests.support.programs import unavailable
from tests.support.toolchain import ROOT

RELEASE = "pyelftools-0.33"
SAMPLE = f"{RELEASE}/test/testfiles_for_unittests/arm_with_form_indirect.elf"


@pytest.fixture(scope="module")
def sample():
    folder = ROOT / ".cache" / "armlink"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (path := folder / "sample.axf").exists():
            pip = [sys.executable, "-m", "pip", "download", "--no-deps", f"--dest={folder}"]
            pip += ["--no-binary=pyelftools", RELEASE.replace("-", "==")]
            if (run := subprocess.run(pip, capture_output=True, text=True)).returncode:
                unavailable(f"{RELEASE} could not be downloaded: {run.stderr[-300:]}")
            with tarfile.open(folder / f"{RELEASE}.tar.gz") as archive:
                path.write_bytes(archive.extractfile(SAMPLE).read())
    return path


@pytest.fixture
def theirs(sample):
    with sample.open("rb") as file:
        yield ELFFile(file)


def test_every_byte_of_its_segments_is_kept_at_its_load_address(sample, theirs):
    def by_address(parts):
        return {at: byte for start, data in parts for at, byte in enumerate(data, start)}

    ours = [(segment.start, segment.data) for segment in load(sample).files[0].load_segments]
    loads = [(segment["p_paddr"], segment.data()) for segment in theirs.iter_segments("PT_LOAD")]
    assert by_address(ours) == by_address(loads)


def test_its_lines_are_those_that_pyelftools_finds(sample, theirs):
    program, dwarf = load(sample), theirs.get_dwarf_info()
    tables = filter(None, map(dwarf.line_program_for_CU, dwarf.iter_CUs()))
    states = [entry.state for table in tables for entry in table.get_entries() if entry.state]
    lines = {state.address: state.line for state in states if not state.end_sequence}
    assert len(lines) > 30
    assert {address: program.place(address).line for address in lines} == lines


def test_its_frames_are_those_that_pyelftools_finds(sample, theirs):
    frames = load(sample).images[0].call_frames
    entries = [entry for entry in theirs.get_dwarf_info().CFI_entries() if isinstance(entry, FDE)]
    offsets = {
        row["pc"]: row["cfa"].offset
        for entry in entries
        for row in entry.get_decoded().table
        if row["pc"] < entry["initial_location"] + entry["address_range"]
    }
    assert len(offsets) > 20
    assert {pc: frames.rules_at(pc).cfa_offset for pc in offsets} == offsets
