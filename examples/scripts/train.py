"""An ordinary training script, with no profiler code. Its DataLoader has a common fault; --persistent cures it."""

import argparse
import os
import time

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def open_files(_: int) -> None:
    time.sleep(0.6)  # Stands for what each worker does before its first batch.


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--persistent", action="store_true")
    persistent = parser.parse_args().persistent
    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    model: nn.Module = nn.Sequential(
        nn.Linear(64, 1024), nn.ReLU(), nn.Linear(1024, 256), nn.ReLU(), nn.Linear(256, 10)
    )
    model = model.to(device)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo" if device == "cpu" else "nccl")
        model = nn.parallel.DistributedDataParallel(model)
    data = TensorDataset(torch.randn(640, 128, 64), torch.randint(10, (640, 128)))
    loader = DataLoader(data, 16, True, num_workers=1, worker_init_fn=open_files, persistent_workers=persistent)
    optimizer = torch.optim.AdamW(model.parameters())
    for epoch in range(1000):
        for features, labels in loader:
            loss = nn.functional.cross_entropy(model(features.to(device)).mT, labels.to(device))
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        print(f"epoch {epoch}: loss {loss:.3f}")


if __name__ == "__main__":
    main()
