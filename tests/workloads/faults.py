"""Scripts with one fault in their whole run. `faults.py NAME cured` runs one without it."""

import itertools
import os
import socket
import subprocess
import sys
import time
import weakref

import torch
from torch.utils.data import DataLoader


def steps(make_inputs=lambda step: torch.randn(128, 256), model=None):
    """Yields each step's number and outputs."""
    if model is None:
        model = torch.nn.Sequential(torch.nn.Linear(256, 1024), torch.nn.Linear(1024, 1024))
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    for step in itertools.count(1):
        outputs = model(make_inputs(step))
        outputs.sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        yield step, outputs


def save_checkpoint():
    time.sleep(0.4)


def checkpoints(cured):
    for step, _ in steps():
        if step % (100_000 if cured else 20) == 0:
            save_checkpoint()


def evaluation_in_the_loop(cured):
    batches = iter(DataLoader(torch.zeros(10_000_000, 1).expand(-1, 256), 128))
    for step, _ in steps(lambda _: next(batches)):
        if step % (100_000 if cured else 25) == 0:
            for _ in DataLoader(range(1280), 128):
                time.sleep(0.04)


def leak(cured):
    predictions, teacher = [], torch.ones(1)
    is_alive = weakref.ref(teacher)
    for step, outputs in steps():
        if step == 150:
            del teacher
            assert is_alive() is None, "looking for the leak has kept a variable alive"
        predictions.append(outputs.mean().item() if cured else outputs.detach())


def changing_shapes(cured):
    torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000

    class Net(torch.nn.Linear):
        def forward(self, inputs):
            if inputs.sum().item() > 1e9:
                return inputs
            return super().forward(inputs)

    model = torch.compile(Net(256, 4096), dynamic=cured, backend="eager")
    for _ in steps(lambda step: torch.randn(128 + step % 200, 256), model):
        pass


def padding(cured):
    class Encoder(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.words, self.layer = torch.nn.Embedding(10, 512), torch.nn.Linear(512, 2048)

        def forward(self, input_ids, attention_mask):
            return self.layer(self.words(input_ids)) * attention_mask[..., None]

    model = Encoder()
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    mask = (torch.arange(16 if cured else 64) < torch.tensor([[16], [12], [10], [10]])).long()
    while True:
        for _ in range(3):
            model(mask * 7, attention_mask=mask).sum().backward()
        optimizer.step()


def tidy_up():
    time.sleep(0.02)


def slow_python(cured):
    for _ in steps():
        if not cured:
            tidy_up()


def decode(samples):
    time.sleep(0.05)
    return torch.zeros(128, 256)


def slow_workers(cured):
    batches = iter(DataLoader(range(10**9), 128, num_workers=1, collate_fn=decode))
    for _ in steps(lambda _: next(batches)):
        pass


def closure(cured):
    model = torch.nn.Sequential(torch.nn.Linear(8, 4096), torch.nn.ReLU(), torch.nn.Linear(4096, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    while True:
        optimizer.step(lambda: model(torch.randn(256, 8)).sum().backward())


def crowded(cured):
    """Shares one core with two busy neighbours."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    torch.set_num_threads(1)
    for _ in range(0 if cured else 2):
        subprocess.Popen(["sh", "-c", "while :; do :; done"])
    for _ in steps():
        pass


def two_optimizers(cured):
    generator = torch.nn.Linear(8, 8)
    optimizer = torch.optim.Adam(generator.parameters())
    for step, _ in steps():
        if step % 5 == 0:
            time.sleep(0.05)
            optimizer.step()


def skipped_collective(cured):
    torch.distributed.init_process_group("gloo")
    metrics, model = torch.distributed.new_group(), torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 4))
    for step, _ in steps(model=model):
        if step < 5 or torch.distributed.get_rank() == 0:
            torch.distributed.all_reduce(torch.ones(1), group=metrics)


def deadlock(cured):
    for step, _ in steps():
        if step == 5:
            ours, _theirs = socket.socketpair()
            ours.recv(1)


def long_pauses(cured):
    """Rank 0 evaluates, downloads and runs another program, each for longer than a hang, while rank 1 waits."""
    torch.distributed.init_process_group("gloo")
    for step, _ in steps():
        if step == 5 and torch.distributed.get_rank() == 0:
            until = time.monotonic() + 3
            while time.monotonic() < until:
                torch.nn.functional.gelu(torch.randn(512, 512) @ torch.randn(512, 512))
            server = subprocess.Popen(
                ["sh", "-c", "for i in $(seq 60); do echo x; sleep 0.05; done"], stdout=subprocess.PIPE
            )
            server.stdout.read()
            subprocess.run(["timeout", "3", "sh", "-c", "while :; do :; done"], check=False)
        torch.distributed.barrier()


if __name__ == "__main__":
    globals()[sys.argv[1]](cured=sys.argv[2:] == ["cured"])
