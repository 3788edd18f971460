"""Which functions a handler can reach, by its direct calls and jumps."""

from collections.abc import Callable, Iterator
from functools import cache

from firmhand.firmware.program import Place
from firmhand.firmware.thumb.code import Code
from firmhand.firmware.thumb.paths import walk_function

MAX_FUNCTIONS = 200


class Calls:
    def __init__(self, code: Code, is_wanted: Callable[[str], bool]) -> None:
        self._code = code
        self._is_wanted = is_wanted
        self._of = cache(self._read_function)

    def paths_from(self, start: int) -> Iterator[list[Place]]:
        """The calls that lead to a wanted function, which comes last. The shortest are first."""
        pending: dict[int, list[Place]] = {start: []}
        queue = [start]
        for function in queue:
            endings, callees = self._of(function)
            yield from ([*pending[function], *ending] for ending in endings)
            for callee, site in callees.items():
                if callee not in pending and len(pending) < MAX_FUNCTIONS:
                    pending[callee] = [*pending[function], *self._places(site)]
                    queue.append(callee)

    def _read_function(self, start: int) -> tuple[list[list[Place]], dict[int, int]]:
        """Its own ways into a wanted function, and where it first calls each of the others."""
        endings: list[list[Place]] = []
        callees: dict[int, int] = {}
        for step in walk_function(self._code, start):
            site, target = step.instruction.address, step.instruction.target
            if target is not None and (step.instruction.is_call or target not in step.following):
                symbol = self._code.program.symbol_at(target)
                if symbol and self._is_wanted(symbol.name):
                    endings.append([*self._places(site), Place(target, symbol.name)])
                else:
                    callees.setdefault(target, site)
            elif step.instruction.text.startswith("msr basepri"):
                # Link-time optimisation inlines the kernel, but each of its entries raises BASEPRI.
                places = self._places(site)
                wanted = [at for at, p in enumerate(places) if self._is_wanted(p.function or "")]
                if wanted:
                    endings.append([*places[: wanted[0]], Place(site, places[wanted[0]].function)])
        return endings, callees

    def _places(self, address: int) -> list[Place]:
        return [each.place for each in reversed(self._code.program.activations(address))]
