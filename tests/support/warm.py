"""Start firmhand's own processes as forks of one that has done their imports.

Importing takes the daemon or a driver most of a second, and the tests start thousands. A fork is a
child of whoever asked for it, with the streams, folder, environment and command line asked for, so
the test and the product see an ordinary `Popen`. Only Linux can arrange that.
"""

import atexit
import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import runpy
import socket
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from unittest.mock import patch

_COMMAND = str(Path(sys.executable).with_name("firmhand"))
_STARTERS = ("firmhand", "firmhand.daemon")  # they start others of these in their turn
_MODULES = (*_STARTERS, "firmhand.drivers.worker", "firmhand.sim", "pyocd")
_IMPORTED = (
    "firmhand.cli.main",
    "firmhand.daemon.server",
    "firmhand.drivers.instruments.scpi.instrument",
    "firmhand.drivers.probes.pyocd.probe",
    "firmhand.mcp.server",
    "firmhand.sim.command",
    "firmhand.sim.desk",
    "firmhand.sim.simulator",
    "firmhand.sim.stm32f103.chip",
)
_READ_AT_START = ("PYTHON", "LD_", "LC_", "LANG", "TZ", "PYOCD_", "COVERAGE_")
_UNUSUAL_OPTIONS = ("preexec_fn", "pass_fds", "shell", "executable")
_PIPE_ENDS = ("p2cread", "p2cwrite", "c2pread", "c2pwrite", "errread", "errwrite")
_COMMAND_LINE_BYTES = 1024
_REQUEST_BYTES = 128 * 1024
_SET_SUBREAPER, _GET_SUBREAPER = 36, 37

_execute_child = subprocess.Popen._execute_child
_PARAMETERS = _execute_child.__code__.co_varnames[1:]


class Forker:
    """The near end of a process that forks on request, and ends when this is closed."""

    def __init__(self, link, wait):
        self._link, self._wait, self._lock = link, wait, threading.Lock()
        self._settings = _settings(os.environ)

    @classmethod
    def start(cls):
        ours, theirs = _links()
        with theirs:
            # The padding leaves room for each fork's own command line.
            command = [sys.executable, "-P", __file__, " " * _COMMAND_LINE_BYTES]
            process = subprocess.Popen(command, stdin=theirs, stdout=subprocess.DEVNULL)
        return cls(ours, process.wait)

    def close(self):
        self._link.close()
        self._wait()

    def in_use(self):
        """Within this, `Popen` takes from here whatever can be had here."""
        return patch.object(
            subprocess.Popen, "_execute_child", lambda *given: self._execute(*given)
        )

    def _execute(self, process, *given):
        asked = dict(zip(_PARAMETERS, given, strict=False))
        if not (request := self._request(asked)):
            _execute_child(process, *given)
            return
        ends = [asked[name] for name in _PIPE_ENDS]
        streams = [n if end == -1 else end for n, end in enumerate((ends[0], ends[3], ends[5]))]
        with self._lock, _adopting_orphans():
            socket.send_fds(self._link, [pickle.dumps(request)], streams)
            process.pid = int(self._link.recv(32))
        process._child_created = True
        process._close_pipe_fds(*ends)

    def _request(self, asked):
        """None if a fork would differ from the process that is asked for."""
        if any(map(asked.get, _UNUSUAL_OPTIONS)) or not isinstance(asked["args"], list | tuple):
            return None
        words = [os.fsdecode(word) for word in asked["args"]]
        environment = dict(os.environ if asked["env"] is None else asked["env"])
        if not _target(words) or _settings(environment) != self._settings:
            return None
        folder = Path(asked["cwd"] or ".").absolute()
        return (words, folder, environment, asked["start_new_session"]) if folder.is_dir() else None


def _links():
    return socket.socketpair(type=socket.SOCK_SEQPACKET)


def _settings(environment):
    return {name: value for name, value in environment.items() if name.startswith(_READ_AT_START)}


def _target(words):
    """The module that the command runs and its arguments, if it is one of ours."""
    match [word for n, word in enumerate(words) if (n, word) != (1, "-P")]:
        case [program, *arguments] if program == _COMMAND:
            return "firmhand", arguments
        case [sys.executable, "-m", module, *arguments] if module in _MODULES:
            return module, arguments
    return None


@contextlib.contextmanager
def _adopting_orphans():
    prctl, before = ctypes.CDLL(None).prctl, ctypes.c_int()
    prctl(_GET_SUBREAPER, ctypes.byref(before), 0, 0, 0)
    prctl(_SET_SUBREAPER, 1, 0, 0, 0)
    try:
        yield
    finally:
        prctl(_SET_SUBREAPER, before.value, 0, 0, 0)


def _serve(link):
    """Returns only in a fork, with its request and streams. Its parent ends, so it is adopted."""
    while True:
        request, streams, *_ = socket.recv_fds(link, _REQUEST_BYTES, 3)
        if not request:
            os._exit(0)
        reading, writing = os.pipe()
        if not (go_between := os.fork()):
            go_between = os.getpid()
            if pid := os.fork():
                os.write(writing, b"%d" % pid)
                os._exit(0)
            _close(link.detach(), reading, writing)
            while os.getppid() == go_between:
                time.sleep(0.001)
            return pickle.loads(request), streams
        _close(writing, *streams)
        os.waitpid(go_between, 0)
        link.send(os.read(reading, 32))
        _close(reading)


def _close(*descriptors):
    for each in descriptors:
        os.close(each)


def _await_request(link):
    """Only an ancestor can adopt, so a fork that starts others gets a forker of its own."""
    while True:
        request, streams = _serve(link)
        if _target(request[0])[0] not in _STARTERS:
            return request, streams
        ours, link = _links()
        if pid := os.fork():
            link.close()
            forker = Forker(ours, lambda: os.waitpid(pid, 0))
            forker.in_use().start()
            atexit.register(forker.close)
            return request, streams
        _close(ours.detach(), *streams)


def _show_as(words):
    """For `ps` and psutil."""
    start, end = map(int, Path("/proc/self/stat").read_text().rpartition(")")[2].split()[45:47])
    line = b"\0".join(map(os.fsencode, words))[: end - start - 1]
    ctypes.memmove(start, line.ljust(end - start, b"\0"), end - start)


def _become(words, folder, environment, has_own_session, streams):
    if has_own_session:
        os.setsid()
    for number, (name, stream) in enumerate(
        zip(("stdin", "stdout", "stderr"), streams, strict=True)
    ):
        os.dup2(stream, number)
        os.close(stream)
        like = getattr(sys, name)
        mode, buffering = ("w", 1) if number else ("r", -1)
        text = open(number, mode, buffering, like.encoding, like.errors, closefd=False)  # noqa: SIM115
        setattr(sys, name, text)
        setattr(sys, f"__{name}__", text)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    _show_as(words)
    module, arguments = _target(words)
    sys.argv = [words[0], *arguments]
    try:
        if words[0] == _COMMAND:
            runpy.run_path(_COMMAND, run_name="__main__")
        else:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        if not isinstance(ending.code, int):
            raise
        _exit(ending.code)
    _exit(0)


def _exit(status):
    """As Python does, but without taking every module apart, which would copy all the memory."""
    threading._shutdown()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    os._exit(status)


def main():
    link = socket.socket(fileno=os.dup(0))
    os.dup2(1, 0)
    for module in _IMPORTED:
        importlib.import_module(module)
    importlib.import_module("firmhand.ops.operations").every_operation()
    gc.freeze()  # or each fork's first collection would copy all of its memory
    request, streams = _await_request(link)
    _become(*request, streams)


if __name__ == "__main__":
    main()
