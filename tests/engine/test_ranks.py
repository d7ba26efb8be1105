import subprocess
import sys

import detectron2  # noqa: F401 (Without it, the test is skipped.)

RANK = """
import sys, time
from datetime import timedelta
from torch import distributed
from haista_d2.engine.ranks import waiting_for_all

rank = int(sys.argv[1])
distributed.init_process_group("gloo", sys.argv[2], rank=rank, world_size=2)
distributed.barrier()
distributed.distributed_c10d._set_pg_timeout(timedelta(seconds=2))
with waiting_for_all():
    time.sleep(4 if rank == 0 else 0)
distributed.barrier()
"""


def test_a_rank_waits_for_longer_than_the_process_groups_timeout(tmp_path):
    meeting = (tmp_path / "meeting").as_uri()
    ranks = [subprocess.Popen([sys.executable, "-c", RANK, rank, meeting]) for rank in "01"]
    assert [rank.wait(120) for rank in ranks] == [0, 0]
