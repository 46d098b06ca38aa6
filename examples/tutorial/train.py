"""Trains a small image classifier, more slowly than it could. docs/tutorial.md finds out why."""

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


def normalise(image: torch.Tensor) -> torch.Tensor:
    return torch.tensor([(pixel / 255 - 0.5) / 0.25 for pixel in image.flatten().tolist()]).view(image.shape)


class Images(Dataset):
    def __init__(self) -> None:
        self.images = torch.randint(256, (4096, 3, 64, 64), dtype=torch.uint8)
        self.labels = torch.randint(10, (4096,))

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        return normalise(self.images[index]), self.labels[index]


def main() -> None:
    model = nn.Sequential(
        *(nn.Conv2d(3, 32, 4, stride=4), nn.ReLU(), nn.Conv2d(32, 64, 3), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    loader = DataLoader(Images(), batch_size=32, shuffle=True)
    for _ in range(100):
        for images, labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images), labels).backward()
            optimizer.step()


if __name__ == "__main__":
    main()
