"""Starts one process for each GPU, or that many on the CPU."""

import logging
import multiprocessing
import os
import re
import socket
import sys
import warnings
from argparse import Namespace
from pathlib import Path

import detectron2
import torch
from detectron2 import engine
from detectron2.utils import comm

from ..errors import HaistaError, Stopped, exit_status
from ..inference.devices import choose_device
from . import jobs
from .config import load_config
from .log import logging_to
from .stopping import SIGNALS, handled

logger = logging.getLogger(__name__)


def launch(args: Namespace) -> None:
    """Runs what Detectron2's flags ask for."""
    try:
        _launch(args)
    except torch.multiprocessing.ProcessExitedException as error:
        if (number := error.exit_code - 128 if error.exit_code > 0 else -error.exit_code) in SIGNALS:
            raise Stopped(number) from None
        raise HaistaError(f"{error}, so the others were stopped; --resume continues") from None
    except (HaistaError, RuntimeError, torch.multiprocessing.ProcessRaisedException) as error:
        # From a loader's worker or another rank, the message arrives at the end of that process's traceback.
        if relayed := re.findall(r"(?:HaistaError|OSError): (.*)", str(error)):
            raise HaistaError(relayed[-1]) from None
        if re.search("gloo.*(Connection (closed|reset)|Broken pipe)", str(error)):
            raise HaistaError("another rank has ended; see its own message, and --resume") from None
        raise


def _launch(args: Namespace) -> None:
    ranks, by_torchrun = args.num_gpus * args.num_machines, torch.distributed.is_torchelastic_launched()
    if by_torchrun and ranks > 1:
        raise HaistaError("torchrun starts the ranks itself; drop --num-gpus and --num-machines")
    if ranks <= 1 and not by_torchrun:
        _run(args)
        return
    # Each process loads the config itself, since a config can register data sets.
    device = choose_device(load_config(args.config_file, args.opts, args.trust_config)[0].train.device)
    if by_torchrun:
        if device.type == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        torch.distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        _run_rank(args)
        return
    if args.dist_url == "auto":
        if args.num_machines > 1:
            raise HaistaError("--dist-url: several machines need one address; give tcp://FIRST_MACHINE:PORT")
        with socket.create_server(("127.0.0.1", 0)) as free:
            args.dist_url = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    with handled(_pass_on):
        if device.type == "cuda":
            engine.launch(_run_rank, args.num_gpus, args.num_machines, args.machine_rank, args.dist_url, args=(args,))
        else:
            # Detectron2's launcher takes NCCL wherever there is a GPU, and in 0.6 insists on one.
            torch.multiprocessing.spawn(_run_on_cpu, (args,), args.num_gpus)


def _pass_on(number: int, frame: object) -> None:
    """A scheduler may signal the launcher alone."""
    for rank in multiprocessing.active_children():
        rank.terminate()


def _run_on_cpu(local_rank: int, args: Namespace) -> None:
    rank, ranks = args.machine_rank * args.num_gpus + local_rank, args.num_gpus * args.num_machines
    torch.set_num_threads(max(1, torch.get_num_threads() // args.num_gpus))
    torch.distributed.init_process_group("gloo", args.dist_url, world_size=ranks, rank=rank)
    _run_rank(args)


def _run_rank(args: Namespace) -> None:
    try:
        _run(args)
    except KeyboardInterrupt as stop:
        # PyTorch's launcher would take it for success.
        sys.exit(exit_status(stop))
    torch.distributed.destroy_process_group()


def _run(args: Namespace) -> None:
    # About calls inside Detectron2, which a user can do nothing about.
    warnings.filterwarnings("ignore", "torch.meshgrid|TypedStorage is deprecated")
    cfg, overridden = load_config(args.config_file, args.opts, args.trust_config)
    with logging_to(Path(cfg.train.output_dir)):
        versions = f"Detectron2 {detectron2.__version__}, PyTorch {torch.__version__}"
        logger.info(f"{versions}, {comm.get_world_size()} rank(s): {args.config_file} {' '.join(args.opts)}")
        (jobs.evaluate if args.eval_only else jobs.train)(cfg, overridden, args.resume)
        logger.info(f"Done. The results are in {cfg.train.output_dir}")
