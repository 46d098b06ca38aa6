"""Scripts of the kinds that people run. `python scripts.py KIND [FAULT]` runs one, healthy or with that fault."""

import contextlib
import itertools
import json
import os
import random
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

_stalls: list[tuple[float, float]] = []


@contextlib.contextmanager
def own_clock() -> Iterator[None]:
    """Writes the share of the time that these blocks take, over whole rounds, to the file that CLOCK names."""
    began = time.perf_counter()
    yield
    _stalls.append((began, time.perf_counter()))
    if len(_stalls) > 1 and "CLOCK" in os.environ:
        share = sum(end - start for start, end in _stalls[1:]) / (_stalls[-1][1] - _stalls[0][1])
        Path(os.environ["CLOCK"]).write_text(json.dumps(share))


def convolutions(channels: int = 64) -> nn.Module:
    def block(inputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, channels, 3, padding=1), nn.BatchNorm2d(channels), nn.ReLU()]

    pool = (nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10))
    return nn.Sequential(*block(3), *block(channels), *block(channels), *pool)


class Images(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, count: int, decode_seconds: float = 0) -> None:
        self.count, self.decode_seconds, self.image = count, decode_seconds, torch.randn(3, 32, 32)

    def __len__(self) -> int:
        return self.count

    def decode(self) -> torch.Tensor:
        if self.decode_seconds:
            time.sleep(self.decode_seconds)
        return self.image

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.decode(), index % 10


def lightning(fault: str) -> None:
    import lightning

    class Classifier(lightning.LightningModule):
        def __init__(self) -> None:
            super().__init__()
            self.net, self.outputs = convolutions(), []

        def training_step(self, batch: Any) -> torch.Tensor:
            features = self.net[:3](batch[0])
            loss = functional.cross_entropy(self.net[3:](features), batch[1])
            self.log("loss", loss)
            if fault == "leak":
                self.outputs.append(features.detach()[:8].clone())
            return loss

        def on_validation_start(self) -> None:
            self.clock = own_clock()
            self.clock.__enter__()

        def validation_step(self, batch: Any) -> None:
            self.log("validation loss", functional.cross_entropy(self.net(batch[0]), batch[1]))

        def on_validation_end(self) -> None:
            self.clock.__exit__(None, None, None)

        def configure_optimizers(self) -> Any:
            return torch.optim.AdamW(self.parameters())

    every, count = (25, 2000) if fault == "validation" else (200, 128)
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=99, val_check_interval=every, num_sanity_val_steps=0)
    trainer.fit(Classifier(), DataLoader(Images(50_000), 32, shuffle=True), DataLoader(Images(count), 32))


def trainer(fault: str) -> None:
    import transformers

    class Trainer(transformers.Trainer):
        def _save_checkpoint(self, *arguments: Any, **options: Any) -> None:
            with own_clock():
                super()._save_checkpoint(*arguments, **options)
                time.sleep(1)  # A network disk.

    def collate(rows: list[list[int]]) -> dict[str, torch.Tensor]:
        width = 256 if fault == "padding" else max(map(len, rows))
        ids = torch.tensor([row + [0] * (width - len(row)) for row in rows])
        return {"input_ids": ids, "attention_mask": (ids > 0).long(), "labels": ids.masked_fill(ids == 0, -100)}

    config = transformers.GPT2Config(vocab_size=2000, n_embd=384, n_layer=2, n_head=6, n_positions=256)
    config.update({"activation_function": "gelu", "resid_pdrop": 0.0, "embd_pdrop": 0.0, "attn_pdrop": 0.0})
    texts = [[random.randrange(1, 2000) for _ in range(random.randint(40, 64))] for _ in range(5000)]
    arguments = transformers.TrainingArguments(
        "out",
        per_device_train_batch_size=8,
        gradient_accumulation_steps=2,
        save_steps=15 if fault == "checkpoints" else 5000,
        save_total_limit=1,
        report_to=[],
        use_cpu=True,
        remove_unused_columns=False,
    )
    Trainer(transformers.GPT2LMHeadModel(config), arguments, collate, texts).train()


def fsdp(fault: str) -> None:
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import fully_shard

    def upload_metrics() -> None:
        with own_clock():
            time.sleep(2.5)

    torch.distributed.init_process_group("gloo")
    mesh = init_device_mesh("cpu", (torch.distributed.get_world_size(),))
    model = nn.Sequential(*(nn.TransformerEncoderLayer(256, 4, 1024, 0, batch_first=True) for _ in range(2)))
    for part in (*model, model):
        fully_shard(part, mesh=mesh)
    optimizer, tokens = torch.optim.AdamW(model.parameters()), torch.randn(64, 64, 256)
    for step in itertools.count(1):
        model(tokens).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if fault == "last-rank" and step % 12 == 0 and torch.distributed.get_rank() == mesh.size() - 1:
            upload_metrics()


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.time, self.first, self.last = nn.Embedding(1000, 96), nn.Conv2d(3, 96, 3, 1, 1), nn.Conv2d(96, 3, 3, 1, 1)
        self.blocks = nn.ModuleList(nn.Conv2d(96, 96, 3, padding=1) for _ in range(3))

    def forward(self, images: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        features = self.first(images) + self.time(steps)[:, :, None, None]
        for block in self.blocks:
            features = block(functional.silu(features))
        return self.last(features)


def diffusion(fault: str) -> None:
    @torch.no_grad()
    def draw_samples() -> torch.Tensor:
        images = torch.randn(8, 3, 32, 32)
        for step in reversed(range(0, 1000, 10)):
            images = images - 0.01 * average(images, torch.full((8,), step))
        return images

    model, data = Denoiser(), torch.randn(512, 3, 32, 32)
    average = torch.optim.swa_utils.AveragedModel(model)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for step in itertools.count(1):
        images, noise = data[torch.randint(512, (16,))], torch.randn(16, 3, 32, 32)
        functional.mse_loss(model(images + noise, torch.randint(1000, (16,))), noise).backward()
        optimizer.step()
        optimizer.zero_grad()
        average.update_parameters(model)
        if step % (30 if fault == "sampling" else 5000) == 0:
            with own_clock():
                draw_samples()


def inference(fault: str) -> None:
    def store(rows: list[list[float]]) -> None:
        for row in rows:
            for _ in range(100 if fault == "encoding" else 1):
                json.dumps(row)

    model, slow = convolutions().eval(), fault == "decoding"
    batches = DataLoader(Images(1_000_000, 0.005 if slow else 0), 64, num_workers=2 if slow else 0)
    with torch.inference_mode():
        for images, _ in batches:
            store(model(images).softmax(1).tolist())


if __name__ == "__main__":
    globals()[sys.argv[1]]("".join(sys.argv[2:]))
