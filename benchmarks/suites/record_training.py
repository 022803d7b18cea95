"""Train a network for each point of the grid on the tasks that have no stored curves.

The networks of one shape are trained side by side, as one stack of weights, to save time.
"""

import itertools

import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from benchmarks.tasks.task import encoded
from benchmarks.tasks.training import GRID, N_EPOCHS, STORED, TASKS

MOST_VALIDATION_ROWS = 800
_SHAPES = list(itertools.product(GRID["width"], GRID["depth"], GRID["batch_size"]))
_STACKED = list(itertools.product(GRID["learning_rate"], GRID["weight_decay"], GRID["dropout"]))


def load(task):
    X, y, n_rows = task()
    order = np.random.default_rng(0).permutation(len(y))
    train, valid = order[:n_rows], order[n_rows:][:MOST_VALIDATION_ROWS]
    X = pd.DataFrame(X).rename(columns=str)
    # Pixels that are nearly always blank would otherwise become huge where they are not.
    X = encoded(None)[0].fit(X.iloc[train]).transform(X).clip(-5, 5)
    X, y = torch.tensor(X, dtype=torch.float32), torch.tensor(y)
    return X[train], y[train], X[valid], y[valid]


def loss_of_each(outputs, y):
    """Log loss, or the squared error of a standardised target."""
    if y.is_floating_point():
        return ((outputs[..., 0] - y.float()) ** 2).mean(dim=1)
    labels = y.expand(len(outputs), -1)
    return functional.cross_entropy(outputs.transpose(1, 2), labels, reduction="none").mean(dim=1)


def train_stack(data, width, depth, batch_size):
    """ReLU networks under AdamW. They start alike, and see the same batches."""
    X, y, X_valid, y_valid = data
    torch.manual_seed(0)
    rate, decay, dropout = torch.tensor(_STACKED).T[:, :, None, None]
    sizes = [X.shape[1], *[width] * depth, 1 if y.is_floating_point() else int(y.max()) + 1]
    layers = [torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
    starts = [part.detach() for layer in layers for part in (layer.weight.T, layer.bias[None])]
    params = [start.repeat(len(_STACKED), 1, 1).requires_grad_() for start in starts]
    # At a rate of 1, Adam writes its step into these, and each network scales that by its own rate.
    steps = [torch.zeros_like(param) for param in params]
    adam = torch.optim.Adam(steps, lr=1, fused=True)

    def forward(rows, is_training):
        values = rows.expand(len(_STACKED), -1, -1)
        for i in range(0, len(params), 2):
            if i:
                values = values.relu()
            if i and is_training:
                values = values * ((torch.rand(values.shape[1:]) >= dropout) / (1 - dropout))
            values = torch.baddbmm(params[i + 1], values, params[i])
        return values

    losses = []
    for _ in range(N_EPOCHS):
        for rows in torch.randperm(len(y)).split(batch_size):
            total = loss_of_each(forward(X[rows], True), y[rows]).sum()
            for step, gradient in zip(steps, torch.autograd.grad(total, params), strict=True):
                step.zero_().grad = gradient.contiguous()
            adam.step()
            with torch.no_grad():
                for param, step in zip(params, steps, strict=True):
                    param.mul_(1 - rate * decay).addcmul_(step, rate)
        with torch.no_grad():
            losses.append(loss_of_each(forward(X_valid, False), y_valid))
    return torch.stack(losses, dim=1).numpy()


def main():
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    STORED.mkdir(exist_ok=True)
    for name, task in TASKS.items():
        if not (path := STORED / f"{name}.npy").exists():
            data = load(task)
            losses = np.array([train_stack(data, *shape) for shape in _SHAPES])
            np.save(path, losses.reshape(*map(len, GRID.values()), N_EPOCHS))
            print(name, flush=True)
