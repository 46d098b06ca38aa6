"""Programs with no profiler code; the first argument names one."""

import itertools
import multiprocessing
import os
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch
import torch.utils.checkpoint
from torch.utils.data import DataLoader


def training(steps=None, accumulate=1, fail_at=None):
    model = torch.nn.Linear(16, 4)
    optimizers = [torch.optim.SGD(model.parameters(), lr=0.01), torch.optim.Adam(model.parameters())]
    try:
        for step in range(int(steps)) if steps else itertools.count():
            assert str(step) != fail_at, "the data is bad"
            for _ in range(int(accumulate)):
                model(torch.randn(4, 16)).sum().backward()
                time.sleep(0.005)
            for optimizer in optimizers:
                optimizer.step()
        print("trained to the end")
    finally:
        print("cleaned up")


def augment(samples):
    return torch.nn.Linear(16, 16)(torch.stack(samples)).detach()


def inference():
    model, loss = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Linear(64, 4)), torch.nn.MSELoss()
    with torch.no_grad():
        for batch in DataLoader(list(torch.randn(5000, 16)), num_workers=1, collate_fn=augment):
            loss(model(batch), torch.zeros(1, 4))
            assert b"modelprofile" not in pickle.dumps(model)
            time.sleep(0.005)


def threads():
    model = torch.nn.Linear(16, 4)

    def serve():
        while True:
            model(torch.randn(4, 16))
            time.sleep(0.005)

    with ThreadPoolExecutor(2) as pool:
        pool.submit(serve)
        pool.submit(serve)


def thread_for_each_request():
    model = torch.nn.Linear(16, 4)
    model(torch.randn(4, 16))
    while True:
        threading.Thread(target=model, args=(torch.randn(4, 16),)).start()
        time.sleep(0.005)


def stepping_in_backward():
    model = torch.nn.Linear(16, 4)
    optimizers = {weight: torch.optim.SGD([weight]) for weight in model.parameters()}
    for weight in optimizers:
        weight.register_post_accumulate_grad_hook(lambda weight: optimizers[weight].step())
    while True:
        model(torch.randn(4, 16)).sum().backward()


def recomputing():
    model = torch.nn.Linear(16, 4)
    while True:
        inputs = torch.randn(4, 16, requires_grad=True)
        torch.utils.checkpoint.checkpoint(model, inputs, use_reentrant=True).sum().backward()


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = torch.nn.Linear(16, 16)

    def forward(self, state):
        for _ in range(4):
            state = self.cell(state)
        return state


def calling_forward():
    model = Recurrent()
    while True:
        model.forward(torch.randn(4, 16))


def small_module_first(seconds=0):
    small, large, began = torch.nn.Linear(16, 4), Recurrent(), time.monotonic()
    while time.monotonic() < began + float(seconds):
        small(torch.randn(4, 16))
        time.sleep(0.2)
    while True:
        for _ in range(5):
            small(torch.randn(4, 16))
        large(torch.randn(4, 16))
        time.sleep(0.01)


def compiled_step():
    model = torch.nn.Linear(16, 4)
    optimizer = torch.optim.SGD(model.parameters())

    @torch.compile(backend="eager")
    def step(inputs):
        model(inputs).sum().backward()
        optimizer.step()

    while True:
        step(torch.randn(4, 16))


def exiting_abruptly():
    training(steps=12)
    os._exit(0)


def slow_import():
    Path("slow.py").write_text("import time, torch\nfor _ in range(450): time.sleep(0.01); torch.ones(300, 300).sin()")
    sys.path.append(".")
    __import__("slow")
    training()


def breaking_the_recorder():
    """Its export is the one thing that fails."""
    torch.profiler.profile.export_chrome_trace = lambda *_: b"\xff".decode()
    training(steps=30)


def starting_an_old_profiler_late():
    model = torch.nn.Linear(16, 4)
    optimizer = torch.optim.SGD(model.parameters())
    while not torch.autograd._profiler_enabled():
        optimizer.step()
    with torch.autograd.profiler.profile() as profiler:
        model(torch.randn(4, 16))
    print(profiler.key_averages().table())


def on_the_gpu():
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    model = torch.nn.Linear(16, 4).to("cuda")
    if "RANK" in os.environ:
        torch.distributed.init_process_group("nccl")
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.SGD(model.parameters())
    while True:
        model(torch.randn(4, 16, device="cuda")).sum().backward()
        optimizer.step()
        time.sleep(0.005)


def replaying_a_graph():
    matrix, graph = torch.randn(512, 512, device="cuda"), torch.cuda.CUDAGraph()
    matrix.mm(matrix)
    with torch.cuda.graph(graph):
        matrix.mm(matrix)
    while True:
        graph.replay()
        time.sleep(0.02)


def old_profiler():
    with torch.autograd.profiler.profile():
        training(steps=30)


def plain_tensors():
    weights, began = torch.ones(2000, 2000), time.monotonic()
    while time.monotonic() < began + 5:  # Setting up, for longer than the first window.
        weights.to(torch.float16)
    while True:
        torch.randn(256, 256).mm(torch.randn(256, 256))


def slow_to_compile():
    def backend(graph, _):
        began = time.monotonic()
        while time.monotonic() < began + 6:
            torch.randn(256, 256).sin()
        return graph.forward

    step = torch.compile(lambda x: x.mm(x), backend=backend)
    while True:
        step(torch.randn(256, 256))


def own_profiler():
    model = torch.nn.Linear(16, 4)
    optimizer, cycle = (
        torch.optim.SGD(model.parameters()),
        torch.profiler.schedule(wait=1, warmup=1, active=2, repeat=1),
    )
    with torch.profiler.profile(
        schedule=cycle, on_trace_ready=torch.profiler.tensorboard_trace_handler("theirs")
    ) as profiler:
        for _ in range(1000):
            model(torch.randn(4, 16)).sum().backward()
            optimizer.step()
            profiler.step()


def two_ranks():
    """Starts its own ranks, without torchrun."""
    torch.multiprocessing.start_processes(_rank, (str(Path("rendezvous").absolute()),), 2, start_method="fork")


def _rank(rank, rendezvous):
    torch.distributed.init_process_group("gloo", f"file://{rendezvous}", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(16, 4))
    optimizer = torch.optim.SGD(model.parameters())
    while True:
        time.sleep(0.03 * rank)
        model(torch.randn(4, 16)).sum().backward()
        optimizer.step()


def lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(16, 4)

        def training_step(self, batch):
            return self.layer(batch).sum()

        def validation_step(self, batch):
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    data = DataLoader(torch.randn(1000, 16))
    lightning.Trainer(accelerator="cpu", logger=False, enable_checkpointing=False, num_sanity_val_steps=30).fit(
        Module(), data, data
    )


def trainer():
    import transformers

    config = transformers.BertConfig(
        vocab_size=50, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=16
    )
    data = [{"input_ids": [1, 2, 3], "labels": 0}] * 1000
    arguments = transformers.TrainingArguments("out", report_to=[], use_cpu=True, gradient_accumulation_steps=2)
    transformers.Trainer(transformers.BertForSequenceClassification(config), arguments, train_dataset=data).train()


if __name__ == "__main__":
    multiprocessing.set_start_method("fork")
    globals()[sys.argv[1]](**dict(argument.split("=") for argument in sys.argv[2:]))
