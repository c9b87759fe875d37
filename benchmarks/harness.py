"""What the benchmarks share: clocks, fresh processes, and the tables that the book shows."""

import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

RESULTS = Path(__file__).parents[1] / "book" / "results"


def timed(function, *arguments, **options):
    """Return the function's result, and the seconds that it took."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def peak_gb():
    """Return the most memory that this process has held. It needs Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def forget_peak():
    """Start measuring the peak afresh. Return the memory held now."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_gb()


def in_new_process(function, *arguments):
    """Call a function where no earlier work counts toward its memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def report(name, header, rows, folder=RESULTS):
    """Print a table, and write it where the book's page of benchmarks includes it."""
    lines = [header, [":--", *["--:"] * (len(header) - 1)], *rows]
    text = "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)
    print(f"\n{name}\n{text}", flush=True)
    folder.mkdir(exist_ok=True)
    (folder / f"{name}.md").write_text(text, encoding="utf-8")


def main(*parts):
    """Run the parts that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no part {unknown.pop()!r}. Choose from {list(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
