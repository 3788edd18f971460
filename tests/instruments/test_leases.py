"""Calls get an instrument in the order in which they came."""

import threading

from firmhand.bench.instruments.scpi import ScpiInstrument
from firmhand.config.instruments import InstrumentConfig
from firmhand.journal.store import IN_MEMORY, Journal
from firmhand.model.deadline import Deadline


class Waiting(Deadline):
    """A deadline is asked only by a call that waits."""

    def __init__(self):
        super().__init__(60)
        self.asked = threading.Event()

    def passed(self):
        self.asked.set()
        return super().passed()


def test_a_caller_that_comes_straight_back_goes_behind_those_that_wait(tmp_path):
    journal = Journal(IN_MEMORY)
    config = InstrumentConfig(kind="scpi", address="tcp://127.0.0.1:1")  # never opened
    supply, served, threads = ScpiInstrument("psu", config, journal, tmp_path), [], []

    def call(name, deadline):
        with supply.lease(name, deadline), supply.lease("nested", deadline):
            served.append(supply.busy_with)

    with supply.lease("monitor", Deadline(60)):
        for name in "abcd":
            threads.append(threading.Thread(target=call, args=(name, deadline := Waiting())))
            threads[-1].start()
            assert deadline.asked.wait(60)
    call("again", Deadline(60))
    for thread in threads:
        thread.join()
    journal.close()
    assert served == [*"abcd", "again"]
    assert supply.busy_with is None
