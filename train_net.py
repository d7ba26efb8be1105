#!/usr/bin/env python
"""Trains or evaluates a model. It takes Detectron2's flags and is the same as `haista train`; see --help."""

import sys

from haista_d2.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
