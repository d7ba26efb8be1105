"""Shares a data set's chunks among processes, and among the ranks of `torchrun`."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from .dataset import Dataset

_MOST_ON_WINDOWS = 61  # workers, because of how many handles Windows can wait for at once

_dataset: Dataset  # in a worker


def compose(dataset: Dataset, workers: int = 1, rank: int = 0, ranks: int = 1) -> int:
    """Makes what is missing of this rank's share, and returns how many images the others have yet to make.

    Ranks do not talk to each other. Whichever finds all chunks done writes the annotation files.
    """
    if sys.platform == "win32":
        workers = min(workers, _MOST_ON_WINDOWS)
    dataset.open()
    share = dataset.chunks()[rank::ranks]
    todo = [chunk for chunk in share if not dataset.is_done(chunk)]
    total = sum(map(len, share))
    done = total - sum(map(len, todo))
    with tqdm(desc="Composing", total=total, initial=done, unit=" images", delay=1, disable=rank > 0) as progress:
        for count in _written(dataset, todo, min(workers, len(todo))):
            progress.update(count)
    missing = sum(len(chunk) for chunk in dataset.chunks() if not dataset.is_done(chunk))
    if not missing:
        dataset.finish()
    return missing


def _written(dataset: Dataset, chunks: Sequence[range], workers: int) -> Iterator[int]:
    if workers <= 1:
        for chunk in chunks:
            dataset.write(chunk)
            yield len(chunk)
        return
    # A forked process could inherit a lock that one of OpenCV's or PyTorch's threads holds.
    executor = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start, (dataset,))
    try:
        with _ctrl_c_held():
            counts = executor.map(_write, chunks)
        yield from counts
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Workers that start meanwhile inherit this, and so cannot be interrupted while they import. Not on Windows."""
    mask = getattr(signal, "pthread_sigmask", None)
    before = mask and mask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if mask:
            mask(signal.SIG_SETMASK, before)


def _start(dataset: Dataset) -> None:
    global _dataset
    _dataset = dataset
    # Idle threads of the linear algebra would spin on the other workers' cores.
    cv2.setNumThreads(1)
    threadpool_limits(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write(chunk: range) -> int:
    _dataset.write(chunk)
    return len(chunk)
