"""Times ours and a peer side by side, and prints the rows of a table."""

import statistics
import time
from collections.abc import Callable, Sequence


def header(unit: str = "", peer: str = "Stock") -> None:
    unit = f", {unit}" if unit else ""
    print(f"| Path | {peer}{unit} | Ours{unit} | Ratio |\n| --- | --- | --- | --- |")


def row(name: str, theirs: float, mine: float) -> None:
    print(f"| {name} | {theirs:.4g} | {mine:.4g} | {theirs / mine:.1f}× |", flush=True)


def seconds(function: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def medians(functions: Sequence[Callable[[], object]], repeats: int, warm_up: int = 1) -> list[float]:
    """The median seconds of each. They take turns, so that a busy moment falls on all."""
    rounds = [[seconds(function) for function in functions] for _ in range(warm_up + repeats)]
    by_function = zip(*rounds[warm_up:], strict=True)
    return [statistics.median(times) for times in by_function]


def compare(name: str, stock: Callable[[], object], ours: Callable[[], object], repeats: int, warm_up: int = 1) -> None:
    row(name, *medians([stock, ours], repeats, warm_up))
