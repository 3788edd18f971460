"""What must not grow."""

import contextlib
import statistics

import psutil

MIB = 2**20
# What a pool or a cache may take up as it fills. At 100,000 operations, 6 MiB is 80 bytes each.
ALLOWED = {"MiB": 6, "threads": 4, "handles": 4, "processes": 0}


def _use_of(who, processes):
    use = {(who, unit): 0 for unit in ("MiB", "threads", "handles")}
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            use[who, "MiB"] += process.memory_info().rss / MIB
            use[who, "threads"] += process.num_threads()
            use[who, "handles"] += process.num_fds()
    return use


def sample(bench):
    children = bench.daemon.children(recursive=True)
    use = {
        **_use_of("daemon", [bench.daemon]),
        ("its children", "processes"): len(children),
        **_use_of("its children", children),
        **_use_of("MCP server", [bench.mcp_server]),
        ("journal", "MiB"): 0,
        ("rest of .firmhand", "MiB"): 0,
    }
    for file in (bench.project / ".firmhand").rglob("*"):
        who = "journal" if file.name.startswith("journal.sqlite") else "rest of .firmhand"
        with contextlib.suppress(FileNotFoundError):
            use[who, "MiB"] += file.stat().st_size / MIB
    return use


def print_table(samples):
    """Each figure is the median of a tenth of the run. Gives the names of those that grew."""
    tenth = max(len(samples) // 10, 1)
    starts = (len(samples) // 5, (len(samples) - tenth) // 2, len(samples) - tenth)
    print(f"{'':30}{'after warm-up':>14}{'middle':>10}{'end':>10}{'allowed':>10}")
    grown = []
    for who, unit in samples[0]:
        warm, middle, end = (
            statistics.median_low(each[who, unit] for each in samples[start : start + tenth])
            for start in starts
        )
        name, form = f"{who}: {unit}", ".1f" if unit == "MiB" else "d"
        print(f"{name:30}{warm:14{form}}{middle:10{form}}{end:10{form}}{ALLOWED[unit]:+10}")
        if max(middle, end) > warm + ALLOWED[unit]:
            grown.append(name)
    return grown
