"""Which workers are ranks of one job, and which ranks of a large job are worth a closer look."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from statistics import median

from ..api.report import TYPICAL, Worker
from .worker import Examined

_FRONTEND_SHARE = 0.05
_ODD_SHARE = 0.03
"""A rank is odd when a figure of its is this share of the step away from the median."""
_ODDITIES: dict[str, tuple[Callable[[Worker], float], int]] = {
    "most compute": (lambda worker: worker.breakdown.compute_us + worker.breakdown.overlap_us, 1),
    "least communication": (lambda worker: worker.breakdown.communication_us, -1),
    "most communication": (lambda worker: worker.breakdown.communication_us, 1),
    "longest wait for data": (lambda worker: worker.breakdown.data_loader_us, 1),
    "most host work": (lambda worker: worker.breakdown.host_work_us, 1),
    "longest step": (lambda worker: worker.elapsed_us, 1),
}


def find_bystanders(workers: Sequence[Examined], of_whole_pods: bool = False) -> list[Examined]:
    """Processes, such as a server's frontend, that were traced beside the ranks and do none of the model's work."""

    def does_work(each: Examined) -> bool:
        uses_gpu = each.worker.gpu_busy_us is not None or each.worker.kernels_missing
        takes_steps = of_whole_pods and each.worker.steps  # Unlike a DataLoader's workers.
        return bool(takes_steps or uses_gpu or each.collectives.kinds or each.worker.cut_short)

    working = {each.symptoms.rank for each in workers if does_work(each)}
    if of_whole_pods and not working:  # A server on a CPU, whose frontend only turns text into tensors.
        most = max((each.worker.breakdown.compute_us for each in workers), default=0)
        return [each for each in workers if each.worker.breakdown.compute_us < _FRONTEND_SHARE * most]

    def is_no_rank(each: Examined) -> bool:
        if each.symptoms.rank is not None:
            return each.symptoms.rank in working
        return working != {None} or not each.worker.steps

    return [each for each in workers if working and not does_work(each) and is_no_rank(each)]


def sort_into_jobs(workers: Sequence[Examined]) -> list[list[Examined]]:
    """Ranks of one job agree on its size, and have each number once. A repeated number begins another job."""
    jobs: defaultdict[tuple[int | None, int], list[Examined]] = defaultdict(list)
    seen: Counter[tuple[int | None, int]] = Counter()
    for each in sorted(workers, key=lambda each: each.worker.started_at or 0):
        size = each.symptoms.world_size
        jobs[size, seen[size, each.worker.rank]].append(each)
        seen[size, each.worker.rank] += 1
    return sorted((sorted(job, key=lambda each: each.worker.rank) for job in jobs.values()), key=len, reverse=True)


def choose_ranks_to_show(workers: Sequence[Worker], suspects: Sequence[tuple[int, str]]) -> dict[str, str]:
    """Reasons by worker's name: the typical rank, those that findings name, and those that stand out."""
    figures = {
        reason: [sign * figure(worker) / (len(worker.steps) or 1) for worker in workers]
        for reason, (figure, sign) in _ODDITIES.items()
    }
    medians = {reason: median(values) for reason, values in figures.items()}
    rows = range(len(workers))
    typical = min(rows, key=lambda row: sum(abs(values[row] - medians[reason]) for reason, values in figures.items()))
    shown = {workers[typical].name: TYPICAL}
    for rank, reason in suspects:
        shown.setdefault(next(worker.name for worker in workers if worker.rank == rank), reason)
    for reason, values in figures.items():
        furthest = max(rows, key=values.__getitem__)
        if values[furthest] - medians[reason] > _ODD_SHARE * medians["longest step"]:
            shown.setdefault(workers[furthest].name, reason)
    return shown
