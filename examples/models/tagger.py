"""A small text model. Run this file to save it in the forms that the manifests beside it use."""

import importlib
from pathlib import Path

import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.embed = nn.Embedding(1000, width)
        self.layers = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, 9))

    def forward(self, tokens: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return self.layers(self.embed(tokens) * weights.unsqueeze(-1))


if __name__ == "__main__":
    here = Path(__file__).parent
    # By its module's name: a class pickled as __main__.Tagger can be loaded by no other program.
    model = importlib.import_module("tagger").Tagger().eval()
    batch = {"tokens": torch.randint(1000, (8, 64)), "weights": torch.rand(8, 64)}
    torch.export.save(torch.export.export(model, tuple(batch.values())), here / "tagger.pt2")
    torch.save(model, here / "tagger-module.pt")
    torch.save(model.state_dict(), here / "tagger-weights.pt")
    torch.save(batch, here / "batch.pt")
