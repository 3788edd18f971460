"""A process that imports everything once, and forks a capped child for each line of case names."""

import gc
import json
import os
import resource
import signal
import sys
import tempfile
import threading
import traceback
from pathlib import Path

import psutil

from tests.limits.cases import calls, captures, connections, devices, files, markup  # noqa: F401
from tests.limits.rows import CASES, KIB

_BLOCKED_S = 150  # a wait uses no CPU


def _outcome(case, folder):
    try:
        case.attempt(folder, case.limit)
    except (AssertionError, MemoryError):
        return {"fault": traceback.format_exc()}
    except Exception as error:
        if not type(error).__module__.startswith(("firmhand", "mcp")):
            return {"fault": traceback.format_exc()}
        return {
            "code": getattr(error, "code", None),
            "refusal": str(error).replace(str(folder), ""),
        }
    return {}


def _child(names, scratch, answer):
    cases = {name: CASES[name] for name in names}
    memory = psutil.Process().memory_info().vms + max(each.memory for each in cases.values())
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (max(each.cpu_s for each in cases.values()),) * 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(_BLOCKED_S)
    threading.stack_size(512 * KIB)
    os.environ["FIRMHAND_HOME"] = tempfile.mkdtemp(dir=scratch)
    with calls.to_close:
        outcomes = {
            name: _outcome(each, Path(tempfile.mkdtemp(dir=scratch)))
            for name, each in cases.items()
        }
    answer.write_text(json.dumps(outcomes))


def serve():
    gc.freeze()  # or each child's collector would copy every page
    for line in sys.stdin:
        with tempfile.TemporaryDirectory() as scratch:
            answer = Path(scratch, "outcomes.json")
            if not (pid := os.fork()):
                try:
                    os.dup2(2, 1)
                    _child(line.split(), scratch, answer)
                except BaseException:
                    traceback.print_exc()
                os._exit(0)
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            killed = {"fault": f"It ended with status {status}: past its CPU time, or blocked."}
            lost = json.dumps(dict.fromkeys(line.split(), killed))
            print(answer.read_text() if answer.exists() else lost, flush=True)


if __name__ == "__main__":
    serve()
