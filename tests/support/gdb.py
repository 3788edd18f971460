"""GDB, through `pyocd gdbserver`, as the oracle for frames."""

import contextlib
import json
import re
import subprocess
import sys
import textwrap

from tests.support.cores import MadeStop
from tests.support.programs import need

# `record()` notes GDB's frames, and all that is needed to unwind the same stop without it.
_PRELUDE = """
import gdb, json
records = []

def record(*spans):
    frames, frame = [], gdb.newest_frame()
    names = [register.name for register in frame.architecture().registers("all") if register.name]
    wanted = [name for name in names if frame.read_register(name).type.sizeof == 4]
    registers = {name.lower(): int(frame.read_register(name)) & 0xFFFFFFFF for name in wanted}
    while frame:
        if frame.type() in (gdb.NORMAL_FRAME, gdb.INLINE_FRAME):
            place = frame.find_sal()
            frames.append([frame.name(), place.line or None, frame.pc()])
        frame = frame.older()
    read = gdb.selected_inferior().read_memory
    memory = {start: read(start, end - start).hex() for start, end in spans}
    records.append({"frames": frames, "registers": registers, "memory": memory})
"""


@contextlib.contextmanager
def gdbserver(sim, *options, python=sys.executable):
    """Yields the port. The core is left as it is found."""
    command = [python, "-m", "pyocd", "gdbserver", "--no-config", "--no-wait", *options]
    command += ["--uid", sim.probe, "--target", sim.chip, "--port=0", "--telnet-port=0"]
    command += ["--connect=attach", "--vector-catch=none", "-Oserve_local_only=true"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            log = ""
            while not (
                found := re.search(r"(?:[Ll]istening|GDB server started) on port (\d+)", log)
            ):
                line = server.stdout.readline()
                assert line, log
                log += line
            yield int(found[1])
        finally:
            server.kill()


def ask_gdb(sim, elf, script, folder):
    """Run Python in GDB. For each `record()`: its (function, line, pc) frames, and a `Stopped`."""
    program, answer = folder / "oracle.py", folder / "oracle.json"
    ending = f"json.dump(records, open({str(answer)!r}, 'w'))"
    program.write_text("\n".join([_PRELUDE, textwrap.dedent(script), ending]))
    with gdbserver(sim) as port:
        command = [need("gdb-multiarch"), "-nx", "-batch", str(elf)]
        command += ["-ex", "set remotetimeout 60", "-ex", "set mem inaccessible-by-default off"]
        command += ["-ex", f"target remote 127.0.0.1:{port}", "-x", str(program)]
        run = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert answer.exists(), run.stdout[-2000:] + run.stderr[-2000:]
    stops = []
    for record in json.loads(answer.read_text()):
        stop = MadeStop(record["registers"])
        for start, data in record["memory"].items():
            stop.put(int(start), bytes.fromhex(data))
        stops.append(([tuple(frame) for frame in record["frames"]], stop))
    return stops
