"""Starts one process for each GPU, or that many on the CPU."""

import multiprocessing
import os
import socket
import sys
from argparse import Namespace

import torch
from detectron2 import engine
from omegaconf import DictConfig

from ..errors import HaistaError, Stopped, exit_status
from ..inference.devices import choose_device
from .api import evaluate, get_config, train
from .config import prepare_config
from .running import relayed_errors
from .stopping import SIGNALS, handled


def launch(args: Namespace) -> None:
    """Runs what Detectron2's flags ask for."""
    try:
        with relayed_errors():
            _launch(args)
    except torch.multiprocessing.ProcessExitedException as error:
        number = error.exit_code - 128 if error.exit_code > 0 else -error.exit_code
        if number in SIGNALS:
            raise Stopped(number) from None
        raise HaistaError(f"{error}, so the others were stopped; --resume continues") from None


def _launch(args: Namespace) -> None:
    ranks = args.num_gpus * args.num_machines
    by_torchrun = torch.distributed.is_torchelastic_launched()
    if by_torchrun and ranks > 1:
        raise HaistaError("torchrun starts the ranks itself; drop --num-gpus and --num-machines")
    if ranks <= 1 and not by_torchrun:
        _run(args)
        return
    # Each process loads the config itself, since a config can register data sets.
    device = choose_device(prepare_config(_config(args)).train.device)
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
    rank = args.machine_rank * args.num_gpus + local_rank
    ranks = args.num_gpus * args.num_machines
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
    job = evaluate if args.eval_only else train
    job(_config(args), args.resume)


def _config(args: Namespace) -> DictConfig:
    return get_config(args.config_file, args.opts, args.trust_config)
