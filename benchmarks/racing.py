"""Runs each contender in a process of its own, so that its memory is its own.

They take turns on the same work, so that a machine that slows down slows them all.
"""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache


@cache
def prepared(factory, folder):
    return factory(folder)


def timed(factory, folder, work):
    run = prepared(factory, folder)
    started = time.perf_counter()
    result = run(work)
    seconds = time.perf_counter() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result


def race(factories, folder, warm_up, rounds):
    """For each factory: its seconds over all rounds, peak gigabytes, and results."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in factories]
        turns = [
            [
                pool.submit(timed, factory, folder, work).result()
                for pool, factory in zip(pools, factories, strict=True)
            ]
            for work in (warm_up, *rounds)
        ]
    return [
        (sum(turn[0] for turn in own), own[-1][1], [turn[2] for turn in own])
        for own in zip(*turns[1:], strict=True)
    ]


def spread(items, count):
    return items[:: max(len(items) // count, 1)][:count]


def apart(function, *args):
    """For preparations: a child would start with its parent's peak memory."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()
