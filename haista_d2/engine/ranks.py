"""Lets ranks wait for one that has long work of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from detectron2.utils import comm
from torch import distributed

_PATIENCE = timedelta(days=7)


@contextmanager
def waiting_for_all() -> Iterator[None]:
    """No rank leaves the block before all have finished it, however long that takes. All ranks must enter.

    They wait in a group of their own, so that training's keeps the timeout that reveals a rank that hangs.
    """
    if comm.get_world_size() == 1:
        yield
        return
    group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    yield
    distributed.barrier(group)
    distributed.destroy_process_group(group)
