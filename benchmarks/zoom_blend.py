"""Averages a zoom model's weights with those that it started from. New layers stay as they are."""

import argparse
from pathlib import Path

import torch

from haista_d2.inference.tensors import read_checkpoint

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start")
    parser.add_argument("trained")
    parser.add_argument("--share", type=float, required=True, help="of the trained weights, from 0 to 1")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.pth")
    args = parser.parse_args()
    start, trained = read_checkpoint(args.start).tensors, read_checkpoint(args.trained)
    blended = {key: start.get(key, value).float().lerp(value, args.share) for key, value in trained.tensors.items()}
    with args.output.open("xb") as file:
        torch.save({"model": blended, "description": trained.description}, file)
