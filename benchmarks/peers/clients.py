"""Talking to a program over its standard streams, and counting what that costs."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path

import psutil

from firmhand.client.wire import ENDPOINT_FILE
from tests.support.front_ends import FIRMHAND, cli
from tests.support.labs import board_table

ROUND_TRIP_S = 0.001  # as on USB
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "benchmark", "version": "1"},
}


class Client(contextlib.AbstractContextManager):
    def __init__(self, command, folder=None, stderr=None):
        self.calls = self.text_bytes = 0
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
        self.process = subprocess.Popen(command, cwd=folder, encoding="utf-8", **pipes)

    def send(self, line):
        print(line, file=self.process.stdin, flush=True)

    def receive(self):
        line = self.process.stdout.readline()
        assert line, f"{self.process.args} has ended"
        return line

    def counted(self, text):
        self.calls += 1
        self.text_bytes += len(text.encode())
        return text

    def main(self):
        return psutil.Process(self.process.pid)

    def __exit__(self, *error):
        try:
            self.process.communicate(timeout=30)
        finally:
            self.process.kill()


class Script(Client):
    """One of this package's scripts in a peer's environment: a line of JSON in, and one out."""

    def __init__(self, python, name, *arguments):
        super().__init__([python, "-P", Path(__file__).with_name(name), *map(str, arguments)])
        self.receive()  # once it has loaded

    def ask(self, *request):
        self.send(json.dumps(request))
        return json.loads(self.receive())


class McpServer(Client):
    """The messages are written out here, so that no SDK's own time is counted."""

    def __init__(self, command, folder):
        super().__init__(command, folder, subprocess.DEVNULL)
        self._request("initialize", _HELLO)
        self.send(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}))
        self.tools = self._request("tools/list", {})["tools"]

    def _request(self, method, params):
        self.send(json.dumps({"jsonrpc": "2.0", "id": method, "method": method, "params": params}))
        while (message := json.loads(self.receive())).get("id") != method:
            pass
        return message["result"]

    def call(self, tool, /, **arguments):
        """The text that a model would be shown."""
        result = self._request("tools/call", {"name": tool, "arguments": arguments})
        return self.counted("\n".join(part["text"] for part in result["content"]))


class FirmhandServer(McpServer):
    """In a project of its own, with one board."""

    def __init__(self, **board):
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self._scratch.name)
        self.configure(**board)
        super().__init__([FIRMHAND, "mcp"], self.folder)

    def configure(self, **board):
        (self.folder / "firmhand.toml").write_text(board_table(**board), "utf-8")

    def daemon(self):
        endpoint = json.loads((self.folder / ".firmhand" / ENDPOINT_FILE).read_text())
        return psutil.Process(endpoint["pid"])

    def __exit__(self, *error):
        super().__exit__(*error)
        cli(self.folder, "daemon", "stop")
        self._scratch.cleanup()
