"""Fit a small network to a noisy function with SGD, saving a checkpoint after every epoch."""

import argparse
import os
from pathlib import Path

import torch
from torch import nn

INPUTS = 8
NOISE = 0.3
STEPS_AN_EPOCH = 300


def truth(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x[:, :4].sum(1, keepdim=True)) + x[:, 4:5] * x[:, 5:6] / 2


def train_epoch(model: nn.Module, optimizer: torch.optim.Optimizer, batch_size: int) -> None:
    for _ in range(STEPS_AN_EPOCH):
        x = torch.randn(batch_size, INPUTS)
        y = truth(x) + NOISE * torch.randn(batch_size, 1)
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--momentum", type=float, default=0.9)
    parser.add_argument("--hidden", type=int, default=64, help="units in each hidden layer")
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--epochs", type=int, default=30)
    args = parser.parse_args()

    torch.manual_seed(0)
    val_x = torch.randn(4096, INPUTS)
    model = nn.Sequential(
        nn.Linear(INPUTS, args.hidden),
        nn.GELU(),
        nn.Linear(args.hidden, args.hidden),
        nn.GELU(),
        nn.Linear(args.hidden, 1),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=args.momentum)

    checkpoint = Path(os.environ.get("BESOM_CHECKPOINT_DIR", "."), "state.pt")
    epochs_done = 0
    if checkpoint.exists():
        state = torch.load(checkpoint)
        epochs_done = state["epoch"]
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        # The saved optimizer holds the old values, and population-based training brings new ones.
        for group in optimizer.param_groups:
            group.update(lr=args.lr, momentum=args.momentum)

    for epoch in range(epochs_done + 1, args.epochs + 1):
        torch.manual_seed(epoch)
        train_epoch(model, optimizer, args.batch_size)
        with torch.no_grad():
            val_loss = nn.functional.mse_loss(model(val_x), truth(val_x)).item()
        state = {"epoch": epoch, "model": model.state_dict(), "optimizer": optimizer.state_dict()}
        torch.save(state, checkpoint)
        print(f"epoch={epoch} val_loss={val_loss:.5f}")


if __name__ == "__main__":
    main()
