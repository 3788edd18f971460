"""What a section prints: Markdown tables, and the targets that were missed."""

import statistics


class Report:
    def __init__(self):
        self.missed = []

    def table(self, title, headings, rows):
        lines = [headings, ["---"] * len(headings), *rows]
        print(f"\n### {title}\n")
        for cells in lines:
            print("| " + " | ".join(map(_cell, cells)) + " |", flush=True)

    def target(self, what, is_met):
        print(f"\n{'Met' if is_met else 'MISSED'}: {what}.", flush=True)
        if not is_met:
            self.missed.append(what)


def _cell(value):
    return f"{value:,}" if isinstance(value, int) else str(value).replace("|", "\\|")


def ms(seconds):
    return f"{seconds * 1000:,.0f} ms"


def mib(size):
    return f"{size / (1 << 20):.0f} MiB"


def medians_in_turn(trials, runs):
    """Each trial returns a named tuple. They take turns, so that a change in load touches all."""
    rounds = [[trial() for trial in trials] for _ in range(runs)]
    return [
        type(samples[0])(*map(statistics.median_low, zip(*samples, strict=True)))
        for samples in zip(*rounds, strict=True)
    ]
