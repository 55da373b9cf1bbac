"""Runs each contender in a process of its own, so that its memory is its own.

They take turns on the same work, so that a machine that slows down slows them all.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

_SPAWN = multiprocessing.get_context("spawn")
_prepared = []  # this process's contender


class Result(NamedTuple):
    seconds: float
    peak_gigabytes: float
    outputs: list  # of each round


def _timed(factory, work):
    if not _prepared:
        _prepared.append(factory())
    started = time.perf_counter()
    output = _prepared[0](work)
    seconds = time.perf_counter() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, output


def race(factories, warm_up, rounds):
    """A `Result` by name. Each factory returns a function that does a round's work."""
    turns = {name: [] for name in factories}
    with ExitStack() as stack:
        pools = {n: stack.enter_context(ProcessPoolExecutor(1, _SPAWN)) for n in turns}
        for work in [warm_up] * (warm_up is not None) + list(rounds):
            for name, pool in pools.items():
                turns[name].append(pool.submit(_timed, factories[name], work).result())
    results = {}
    for name, own in turns.items():
        seconds, peaks, outputs = zip(*own[-len(rounds) :], strict=True)
        results[name] = Result(sum(seconds), peaks[-1], list(outputs))
    return results


def spread(items, count):
    return items[:: max(len(items) // count, 1)][:count]


def apart(function, *args):
    """For preparations: a child would start with its parent's peak memory."""
    with ProcessPoolExecutor(1, _SPAWN) as pool:
        return pool.submit(function, *args).result()
