"""A real labgrid coordinator and exporter, on loopback."""

import contextlib
import json
import os
import re
import subprocess

from tests.support.environments import environment
from tests.support.labs import eventually

VERSION = "26.0.1"


def labgrid_program(name):
    """Its pyserial would replace ours, so it has an environment of its own."""
    return environment("labgrid", f"labgrid=={VERSION}") / name


def serial_port(url, **more):
    port = int(url.rpartition(":")[2])
    protocol = "rfc2217" if url.startswith("rfc2217") else "raw"
    return dict(cls="NetworkSerialPort", host="127.0.0.1", port=port, protocol=protocol, **more)


def service(port):
    return {"cls": "NetworkService", "address": "127.0.0.1", "port": port, "username": ""}


class Farm:
    """Each group of the exporter is a place of the same name."""

    def __init__(self, folder, groups):
        self.folder, self.address = folder, "127.0.0.1:0"
        self._processes = {}
        match = {"exporter": "rack", "cls": "*"}
        places = {name: {"matches": [{**match, "group": name}]} for name in groups}
        (folder / "places.yaml").write_text(json.dumps(places))
        (folder / "exports.yaml").write_text(json.dumps(groups, indent=1))
        self._resources = sum(map(len, groups.values()))

    def start(self):
        self._start("coordinator", "--listen", self.address)
        self.address = eventually(lambda: re.findall(r"listening on (\S+)\n", self.log))[0]
        names = ["--name=rack", "--hostname=127.0.0.1"]
        self._start("exporter", "--coordinator", self.address, *names, "exports.yaml")
        eventually(lambda: self.log_of("exporter").count("add resource") == self._resources, 60)
        eventually(lambda: len(self.by("alice", "resources").splitlines()) == self._resources)

    def _start(self, name, *words):
        with (self.folder / f"{name}.log").open("w") as log:
            self._processes[name] = subprocess.Popen(
                [labgrid_program(f"labgrid-{name}"), *words],
                cwd=self.folder,
                env={**os.environ, "PYTHONUNBUFFERED": "1"},
                stdout=log,
                stderr=subprocess.STDOUT,
            )

    def stop(self):
        while self._processes:
            _, process = self._processes.popitem()
            process.kill()
            process.wait()

    def log_of(self, name):
        return (self.folder / f"{name}.log").read_text()

    @property
    def log(self):
        return self.log_of("coordinator")

    def holder(self, place):
        """By the coordinator's own log, which is quicker to ask than its client."""
        changes = re.findall(
            rf"^{re.escape(place)}: place (?:acquired by (.*)|released)$", self.log, re.M
        )
        return (changes[-1] or None) if changes else None

    def by(self, user, *words):
        """What a person's own labgrid-client prints."""
        command = [labgrid_program("labgrid-client"), "-x", self.address, *words]
        variables = {**os.environ, "LG_HOSTNAME": "desk", "LG_USERNAME": user}
        run = subprocess.run(command, env=variables, capture_output=True, text=True)
        assert run.returncode == 0, run.stderr
        return run.stdout

    def place(self, name, **settings):
        return {"name": name, "coordinator": self.address, **settings}


@contextlib.contextmanager
def labgrid_farm(folder, groups):
    farm = Farm(folder, groups)
    try:
        farm.start()
        yield farm
    finally:
        farm.stop()
