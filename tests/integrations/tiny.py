"""A tiny problem for the real frameworks. A model learns at the first rate, and not the second."""

import os
import socket
from pathlib import Path

import torch

import foldwise as fw

RATES = {"rate": [0.3, 1e-4]}
X = torch.linspace(-1, 1, 32)[:, None]
Y = 3 * X


def grid(objective, space=RATES, **options):
    options = {"pruning": fw.ASHA(min_steps=2), "error_score": "raise"} | options
    return fw.minimize(objective, space, strategy="grid", **options)


def steps_of(results):
    return results.curves().groupby("candidate").step.apply(list).tolist()


def note_epoch(folder, rank):
    with Path(folder, f"rank-{rank}").open("a") as file:
        file.write("x")


def epochs_by_rank(results):
    folders = map(Path, results.folds().dir)
    return [[len(path.read_text()) for path in sorted(each.glob("rank-*"))] for each in folders]


def on_two_ranks(function, *arguments):
    """Call a function in two forked processes, with the variables that torchrun would set."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torch.multiprocessing.start_processes(
        _as_rank, (port, function, arguments), 2, start_method="fork"
    )


def _as_rank(rank, port, function, arguments):
    os.environ |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2"}
    os.environ |= {"LOCAL_WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    torch.distributed.init_process_group("gloo")
    function(*arguments)
