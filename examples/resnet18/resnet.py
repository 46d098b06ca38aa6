"""ResNets with random weights, which take as long as trained ones. Run this file to save resnet18.pt."""

import sys
import warnings
from pathlib import Path

import torch
from torch import nn
from torch.jit._script import script  # torch 2.16 has no public name for it.


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs)]


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            layers = [*_convolution(inputs, width, 1), nn.ReLU(True), *_convolution(width, width, 3, stride)]
        else:
            layers = _convolution(inputs, width, 3, stride)
        self.body = nn.Sequential(*layers, nn.ReLU(True), *_convolution(width, self.outputs, 1 if bottleneck else 3))
        reshapes = stride != 1 or inputs != self.outputs
        self.shortcut = nn.Sequential(*_convolution(inputs, self.outputs, 1, stride)) if reshapes else nn.Identity()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.body(images) + self.shortcut(images))


def _resnet(depths: list[int], bottleneck: bool, classes: int) -> nn.Module:
    layers, channels = [*_convolution(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)], 64
    for stage, depth in enumerate(depths):
        for index in range(depth):
            block = Block(channels, 64 << stage, 2 if stage and not index else 1, bottleneck)
            layers.append(block)
            channels = block.outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


def resnet18(classes: int = 1000) -> nn.Module:
    return _resnet([2, 2, 2, 2], False, classes)


def resnet50(classes: int = 1000) -> nn.Module:
    return _resnet([3, 4, 6, 3], True, classes)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", message=".*torch.jit.*")
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("resnet18.pt")
    script(resnet18().eval()).save(str(target))
