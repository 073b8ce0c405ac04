"""A short PyTorch script that knows nothing of besom."""

import argparse

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float, default=0.01)
parser.add_argument("--width", type=int, default=32)
args = parser.parse_args()

inputs = torch.randn(1280, 10)
targets = torch.sin(inputs.sum(dim=1, keepdim=True))
batches = DataLoader(TensorDataset(inputs[:1024], targets[:1024]), batch_size=64, shuffle=True)
model = nn.Sequential(nn.Linear(10, args.width), nn.ReLU(), nn.Linear(args.width, 1))
optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)

for epoch in range(1, 6):
    for x, y in batches:
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x), y).backward()
        optimizer.step()
    with torch.no_grad():
        loss = nn.functional.mse_loss(model(inputs[1024:]), targets[1024:])
    print(f"epoch={epoch} loss={loss.item()}")
