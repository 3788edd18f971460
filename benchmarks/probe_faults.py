"""Start each fault of a probe or a target at several points of each operation, and count flaws."""

import os
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click

from tests.support.jlink import serial_number, stand_in
from tests.support.probe_faults import FAULTS, WORKS, rig_in

BACKENDS = {
    "pyocd": lambda sim: {},
    "jlink": lambda sim: {"backend": "jlink", "chip": "STM32F103RCT6", "probe": serial_number(sim)},
}


def spread(packets, count, seed):
    """One packet from each of `count` equal stretches."""
    chance = random.Random(seed)
    return sorted({int((n + chance.random()) * packets / count) for n in range(count)})


@click.command(help=__doc__)
@click.option("--work", "works", multiple=True, type=click.Choice(list(WORKS)))
@click.option("--fault", "faults", multiple=True, type=click.Choice(list(FAULTS)))
@click.option("--points", default=3, show_default=True, help="For each operation and fault.")
@click.option("--seed", default=0, help="Chooses other points.")
@click.option("--backend", type=click.Choice(list(BACKENDS)), default="pyocd")
@click.option("--verbose", is_flag=True, help="Print every answer.")
def main(works, faults, points, seed, backend, verbose):
    trials = flawed = 0
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as folder:
        os.environ["FIRMHAND_HOME"] = home
        if backend == "jlink":
            os.environ["FIRMHAND_JLINK_LIBRARY"] = str(stand_in())
        with rig_in(Path(folder), settings=BACKENDS[backend]) as rig:
            for work in works or WORKS:
                outcomes, packets = Counter(), rig.undisturbed(work).packets
                for fault in faults or FAULTS:
                    for point in spread(packets, points, f"{seed} {work} {fault}"):
                        trial = rig.trial(work, fault, after_packets=point)
                        outcomes[trial.outcome] += 1
                        flawed += bool(trial.flaws)
                        if trial.flaws or verbose:
                            flaws = "; ".join(dict.fromkeys(trial.flaws)) or "fine"
                            print(f"  {work}, {fault} at {point}: {flaws}\n    {trial.text!r:.500}")
                trials += outcomes.total()
                counts = ", ".join(f"{n} {outcome}" for outcome, n in outcomes.most_common())
                print(f"{work} ({packets} packets): {counts}", flush=True)
    print(f"{trials} trials, {flawed} with a flaw")
    sys.exit(flawed > 0)


if __name__ == "__main__":
    main()
