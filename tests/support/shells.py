"""A real shell on a local pseudo-terminal, behind a loopback relay that can damage one byte."""

import contextlib
import os
import select
import shutil
import signal
import socket
import subprocess
import threading

from tests.support.programs import need

SHELLS = {
    "busybox": ["busybox", "sh", "-i"],
    "bash": ["bash", "--norc", "--noprofile", "-i"],
    "dash": ["dash", "-i"],
}


class Direction:
    def __init__(self):
        self.count = 0
        self.recorded = bytearray()
        self._damage = None

    def damage(self, position, mask):
        """Flip the bits of `mask` in that byte from now; with no mask, drop it."""
        self._damage = (self.count + position, mask)

    def carry(self, data):
        start, self.count = self.count, self.count + len(data)
        self.recorded += data
        if self._damage and start <= self._damage[0] < self.count:
            at, mask = self._damage[0] - start, self._damage[1]
            return data[:at] + (bytes([data[at] ^ mask]) if mask else b"") + data[at + 1 :]
        return data


class LocalConsole:
    """`program` has the terminal as its own. `say` prints on it as a kernel does."""

    def __init__(self, program, folder, **environment):
        self.to_board, self.from_board = Direction(), Direction()
        self.bytes_at_once = 4096
        self._terminal, self._their_end = os.openpty()
        (folder / ".hushlogin").touch()
        self._process = subprocess.Popen(
            [need("setsid", "util-linux"), "--ctty", need(program[0]), *program[1:]],
            stdin=self._their_end,
            stdout=self._their_end,
            stderr=self._their_end,
            cwd=folder,
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(folder),
                "HISTFILE": "/dev/null",
                "TERM": "vt100",
                "PS1": "board:~# ",
                **environment,
            },
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._server.getsockname()[1]}"
        self._client = None
        self._closing = False
        self._thread = threading.Thread(target=self._relay)
        self._thread.start()

    def say(self, text):
        os.write(self._their_end, text if isinstance(text, bytes) else text.encode())

    def cut(self):
        self._client.shutdown(socket.SHUT_RDWR)

    def _relay(self):
        while not self._closing:
            # The first prompt waits for the first client, which is then spared a probe.
            is_heard = self._client or self.from_board.count
            ends = [self._server, *filter(None, [is_heard and self._terminal, self._client])]
            ready = select.select(ends, [], [], 0.05)[0]
            if self._terminal in ready:
                data = self.from_board.carry(os.read(self._terminal, self.bytes_at_once))
                if self._client:
                    with contextlib.suppress(OSError):
                        self._client.sendall(data)
            if self._client in ready:
                data = b""
                with contextlib.suppress(OSError):
                    data = self._client.recv(4096)
                os.write(self._terminal, self.to_board.carry(data))
                if not data:
                    self._client = self._client.close()
            elif self._server in ready:
                self._client = self._server.accept()[0]
                self._client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self):
        self._closing = True
        self._thread.join()
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for end in filter(None, [self._client, self._server]):
            end.close()
        os.close(self._terminal)
        os.close(self._their_end)


def only_programs(folder, *names):
    """A PATH with nothing else on it."""
    (programs := folder / "bin").mkdir()
    for name in names:
        (programs / name).symlink_to(shutil.which(name))
    return str(programs)
