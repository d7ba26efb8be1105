"""Starts one process for each GPU, or that many on the CPU."""

import logging
import socket
from argparse import Namespace

import detectron2
import torch
from detectron2 import engine
from detectron2.utils import comm
from detectron2.utils.file_io import PathManager
from detectron2.utils.logger import setup_logger

from ..errors import HaistaError
from . import session
from .config import load_config
from .devices import choose_device

logger = logging.getLogger(__name__)


def launch(args: Namespace) -> None:
    """Runs what Detectron2's flags ask for."""
    ranks = args.num_gpus * args.num_machines
    if ranks <= 1:
        _run(args)
        return
    # Each process loads the config itself, since a config can register data sets.
    device = choose_device(load_config(args.config_file, args.opts)[0].train.device)
    if args.dist_url == "auto":
        if args.num_machines > 1:
            raise HaistaError("--dist-url: several machines need one address; give tcp://FIRST_MACHINE:PORT")
        with socket.create_server(("127.0.0.1", 0)) as free:
            args.dist_url = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    if device.type == "cuda":
        engine.launch(_run, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url, args=(args,))
    else:
        # Detectron2's launcher takes NCCL wherever there is a GPU, and in 0.6 insists on one.
        torch.multiprocessing.spawn(_run_on_cpu, (args,), args.num_gpus)


def _run_on_cpu(local_rank: int, args: Namespace) -> None:
    rank, ranks = args.machine_rank * args.num_gpus + local_rank, args.num_gpus * args.num_machines
    torch.set_num_threads(max(1, torch.get_num_threads() // args.num_gpus))
    torch.distributed.init_process_group("gloo", args.dist_url, world_size=ranks, rank=rank)
    _run(args)
    torch.distributed.destroy_process_group()


def _run(args: Namespace) -> None:
    # iopath's telemetry prints a traceback on the first file that it opens.
    PathManager.set_logging(False)
    cfg, overridden = load_config(args.config_file, args.opts)
    for name in ("detectron2", "haista_d2"):
        setup_logger(f"{cfg.train.output_dir}/log.txt", comm.get_rank(), name=name)
    logger.info(f"Detectron2 {detectron2.__version__}, PyTorch {torch.__version__}, {comm.get_world_size()} rank(s)")
    logger.info(f"Config: {args.config_file} {' '.join(args.opts)}")
    (session.evaluate if args.eval_only else session.train)(cfg, overridden, args.resume)
    logger.info(f"Done. The results are in {cfg.train.output_dir}")
