"""Small models, each with one habit that a test needs."""

import ctypes
import fcntl
import json
import os
import time
from pathlib import Path

import torch


def linear():
    return torch.nn.Linear(16, 4)


def _counting(on_call):
    model, calls = linear(), [0]

    def count(*_):
        calls[0] += 1
        on_call(calls[0])

    model.register_forward_pre_hook(count)
    return model


def sleeping(seconds, slow_calls=0, slow_seconds=0):
    return _counting(lambda call: time.sleep(slow_seconds if call <= slow_calls else seconds))


def stalling(seconds, every, stall_seconds):
    return _counting(lambda call: time.sleep(seconds if call % every else stall_seconds))


def slow_once(marker, seconds):
    """In the first process only, as if the machine had been busy."""
    is_first = not Path(marker).exists()
    Path(marker).touch()
    return sleeping(5 * seconds if is_first else seconds)


def failing_later(how="raise"):
    def fail(call):
        if call == 5:
            print("about to fail")
            {"raise": lambda: 1 / 0, "segfault": lambda: ctypes.string_at(0), "exit": lambda: os._exit(0)}[how]()

    return _counting(fail)


def failing_when_traced():
    return _counting(lambda _: torch.autograd._profiler_enabled() and 1 / 0)


def failing_to_build():
    raise RuntimeError("no such layer")


def running_out_of_gpu_memory():
    """Raises what torch raises, for machines without a GPU."""
    raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 GiB")


def hanging():
    return _counting(lambda _: time.sleep(3600))


def eating_memory():
    held = []
    return _counting(lambda _: held.append(torch.ones(100 << 20)))


def expecting(dtypes):
    def model(*inputs):
        assert [str(tensor.dtype) for tensor in inputs] == [f"torch.{dtype}" for dtype in dtypes]
        return torch.nn.functional.embedding(inputs[0], torch.ones(1, 4))

    return model


def reporting_surroundings(**kwargs):
    seen = {
        "kwargs": kwargs,
        "env": dict(os.environ),
        "user": os.getuid(),
        "threads": torch.get_num_threads(),
        "token": Path("/var/run/secrets/kubernetes.io").exists(),
        "dataWritable": os.access("/data", os.W_OK),
        "shmBytes": os.statvfs("/dev/shm").f_blocks * os.statvfs("/dev/shm").f_frsize,
    }
    print("surroundings:", json.dumps(seen))
    return linear()


def planting_a_link(target):
    log = Path("/modelprofile/scratch/workload.log")
    log.unlink()
    log.symlink_to(target)
    return linear()


def waiting_for(path):
    while not Path(path).exists():
        time.sleep(0.05)
    return linear()


def alone(marks):
    """Leaves a file in `marks` if another pod of its profile is running."""
    lock = os.open(Path(marks, os.environ["PROFILE_UID"]), os.O_CREAT | os.O_WRONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        Path(marks, f"doubled-{os.environ['PROFILE_UID']}").touch()
    print("run of", os.environ["PROFILE_UID"], os.environ["RUN_ID"])
    return linear()


def checking(expected):
    """Takes its inputs only by name, and checks the range and batch size of each."""

    def model(**inputs):
        assert {name: [len(each), int(each.min()), int(each.max().ceil())] for name, each in inputs.items()} == expected

    return model


def with_a_slow_rank(rank, seconds=0.03, failing=False):
    def on_call(call):
        if os.environ["RANK"] == str(rank):
            time.sleep(seconds)
            assert not (failing and call == 10), "this rank is broken"

    return _counting(on_call)


def spinning():
    """Keeps two threads busy, whatever the CPU limit."""
    torch.set_num_threads(2)
    matrix = torch.randn(512, 512)
    return lambda _: matrix @ matrix


def matrix_products():
    return torch.nn.Sequential(*(torch.nn.Linear(4096, 4096) for _ in range(4)))


def filling_the_gpu():
    held = []
    return _counting(lambda _: held.extend(torch.empty(5 << 30, device="cuda") for _ in range(1000)))


def ignoring_the_gpu():
    return lambda _: torch.ones(8).sum()


class TakesDictionary(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.users, self.layer = torch.nn.Embedding(100, 8), linear()

    def forward(self, batch):
        return self.layer(torch.cat([self.users(batch["user"]), batch["dense"]], dim=1))


class TakesList(torch.nn.Module):
    def __init__(self, python_seconds=0):
        super().__init__()
        self.layer, self.python_seconds = linear(), python_seconds

    def forward(self, rows):
        time.sleep(self.python_seconds)
        return [{"scores": self.layer(row)} for row in rows]


class MakesPositions(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = linear()

    def forward(self, values):
        return self.layer(values + torch.arange(16, device=values.device))


def counted(marks):
    with Path(marks).open("a") as file:
        file.write("run\n")
    return linear()


def leaving_a_huge_trace():
    """As a long profile would, in a fraction of the time."""
    traces = Path("/modelprofile/scratch/traces")
    traces.mkdir(exist_ok=True)
    event = '{"ph":"X","cat":"cpu_op","name":"op%d","pid":1,"tid":1,"ts":%d,"dur":1}'
    with (traces / "rank1.1.pt.trace.json").open("w") as file:
        file.write('{"traceEvents":[')
        file.writelines(event % (number, 2 * number) + ",\n" for number in range(2_000_000))
        file.write(event % (0, 0) + "]}")
    return linear()
