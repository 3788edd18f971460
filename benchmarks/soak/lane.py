"""A seeded sequence of scenes on one device. Lanes run side by side, and each knows its answers."""

import collections
import json
import random
import time
import traceback

from benchmarks.soak.rig import RIGHTS
from firmhand.client import Client, FirmhandError
from tests.support.front_ends import cli

PATIENCE_S = 60
_ROUTES = {"a lasting client": 60, "a client for one call": 25, "MCP": 15}


def scene(weight):
    def mark(method):
        method.weight = weight
        return method

    return mark


def expect(seen, wanted=True):
    if (bool(seen) if wanted is True else seen) != wanted:
        raise AssertionError(f"{seen!r:.300} is not {wanted!r:.300}")


class Lane:
    name: str
    share: float  # of all operations
    board: str | None = None

    def __init__(self, rig, seed):
        self.rig, self.random = rig, random.Random(f"{seed} {self.name}")
        self.called, self.routes = collections.Counter(), collections.Counter()
        self.calls = self.refusals = self.busy_s = 0
        self.failures = []
        self._client = Client(rig.project, allow=RIGHTS)
        members = vars(type(self)).values()
        self._scenes = [member for member in members if hasattr(member, "weight")]

    def prepare(self):
        """Bring the device into the state in which every scene begins and ends."""

    def play_each_scene(self):
        for each in (type(self).prepare, *self._scenes):
            self._play(each)

    def play_until(self, calls, ends_s):
        weights, failures = [each.weight for each in self._scenes], len(self.failures)
        while self.calls < calls and time.monotonic() < ends_s and len(self.failures) == failures:
            self._play(*self.random.choices(self._scenes, weights))

    def _play(self, method):
        started_s = time.monotonic()
        try:
            method(self)
        except Exception as error:
            (place,) = (
                frame
                for frame in traceback.extract_tb(error.__traceback__)
                if frame.name == method.__name__
            )
            self.failures.append(f"{self.name}, {place.name}, line {place.lineno}: {error!r}")
            if method is not type(self).prepare:
                self._play(type(self).prepare)
        self.busy_s += time.monotonic() - started_s

    def token(self):
        return f"{self.random.getrandbits(48):012x}"

    def call(self, operation, /, **arguments):
        result = self.attempt(operation, **arguments)
        if not result["ok"]:
            raise AssertionError(f"{operation} gave {json.dumps(result):.700}")
        return result

    def refused(self, code, operation, /, **arguments):
        self.refusals += 1
        result = self.attempt(operation, **arguments)
        expect(result.get("error", {}).get("code", result), code)

    def attempt(self, operation, /, *, route=None, **arguments):
        route = route or self.random.choices(list(_ROUTES), list(_ROUTES.values()))[0]
        if route == "MCP" and operation not in self.rig.tools:
            route = "a lasting client"
        self._count(operation, route)
        arguments = {"board": self.board, **arguments} if self.board else arguments
        if route == "MCP":
            return self.rig.call_tool(operation, arguments)
        try:
            if route == "a lasting client":
                return self._client.run(operation, arguments).data
            rights = () if route == "a client without rights" else RIGHTS
            with Client(self.rig.project, allow=rights) as client:
                return client.run(operation, arguments).data
        except FirmhandError as error:
            return error.as_result()

    def command(self, operation, *words):
        self._count(operation, "the command line")
        return json.loads(
            cli(self.rig.project, operation.replace("_", "-"), *words, "--json").stdout
        )

    def _count(self, operation, route):
        self.calls += 1
        self.called[operation] += 1
        self.routes[route] += 1
