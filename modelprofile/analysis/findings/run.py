"""Findings about a script's whole run, which a few traced steps would miss."""

from ...api.report import Confidence, Finding, Report
from ...api.watch import Activity, Compiling, Stall
from ..wording import counted, duration, memory_size
from .case import WORTH_FIXING
from .loader import WORKERS_FIX

_WORTH_NAMING = 0.03
_MUCH_PADDING = 0.5
_ACTIVITIES: dict[Activity, tuple[str, str]] = {
    "Checkpoint": (
        "Saving checkpoints",
        "Save less often, to a faster disk, or in the background with torch.distributed.checkpoint.async_save.",
    ),
    "Evaluation": ("Evaluation", "Evaluate less often, on fewer samples, or in a job of its own."),
    "Logging": ("Logging", "Log less often, or hand the work to a background thread."),
    "Rollout": (
        "Collecting rollouts",
        "Step several environments at once, in processes of their own, or collect while the model trains.",
    ),
    "Loading": ("Waiting for batches", WORKERS_FIX),
    "Waiting": ("Waiting for other ranks", "Find what the other ranks do at that step; their flame graphs show it."),
    "Other": ("Other work", "Do that work less often, make it cheaper, or move it to a thread or process of its own."),
}


def name_stall(stall: Stall) -> str:
    inside = f", mostly in {stall.inside}" if stall.inside else ""
    return _ACTIVITIES[stall.activity][0] + (f" in {stall.place}{inside}" if stall.place else "")


def describe_stall(stall: Stall) -> str:
    length = duration(stall.mean_seconds * 1e6)
    every = f" every {counted(round(stall.every_steps), 'step')}" if stall.every_steps else ""
    seen = "once" if stall.count == 1 else f"{stall.count:,} times"
    name = name_stall(stall) + ("," if stall.inside else "")
    return f"{name} takes {stall.share:.0%} of the time: {length}{every}, seen {seen}."


def periodic_stall(report: Report) -> Finding | None:
    steps = report.watched_steps
    repeated = [each for each in steps.stalls if each.every_steps and each.activity != "Loading"] if steps else []
    stalls = [each for each in repeated if each.share >= _WORTH_NAMING][:3]
    if not steps or (share := sum(each.share for each in stalls)) < WORTH_FIXING:
        return None
    fixes = (_ACTIVITIES[each.activity][1] for each in stalls if each is stalls[0] or each.share >= WORTH_FIXING)
    return Finding(
        id="PeriodicStall",
        step_share=share,
        confidence=_confidence(stalls[0]),
        evidence=" ".join(
            [*map(describe_stall, stalls), f"A usual step takes {duration(steps.usual_step_ms * 1000)}."]
        ),
        fix=" ".join(dict.fromkeys(fixes)),
        ranks=[steps.rank],
    )


def recompiling(report: Report) -> Finding | None:
    steps, compiling = report.watched_steps, report.watch.compiling if report.watch else None
    if not steps or not compiling or not compiling.functions:
        return None
    worst = max(compiling.functions, key=lambda each: (each.hit_limit, each.recompiles))
    goes_on = worst.recompiles >= 3 and (steps.recompiling_share or 0) >= WORTH_FIXING / 2
    if not goes_on and not worst.hit_limit:
        return None
    share = steps.recompiling_share or steps.compiling_seconds / steps.seconds
    evidence = (
        f"torch.compile compiled {worst.place} again {counted(worst.recompiles, 'time')} in {steps.count:,} steps"
    )
    if worst.hit_limit:
        evidence += ", reached its limit, and now runs new cases of it uncompiled"
    evidence += f". Compiling took {share:.0%} of the time."
    if worst.failed_guard:
        evidence += f" The guard that failed: {worst.failed_guard.rstrip('.')}."
    if "size mismatch" in (worst.failed_guard or "") or "stride mismatch" in (worst.failed_guard or ""):
        fix = "Compile with dynamic=True or torch._dynamo.mark_dynamic, or pad batches to a few fixed sizes."
    else:
        fix = "Pass what changes as a tensor, or keep it out of the compiled function; TORCH_LOGS=recompiles lists all."
    return Finding(
        id="Recompiling", step_share=share, confidence="High", evidence=evidence + describe_breaks(compiling), fix=fix
    )


def describe_breaks(compiling: Compiling) -> str:
    more = f" There are {len(compiling.graph_breaks) - 2} more." if compiling.graph_breaks[2:] else ""
    breaks = (f" The graph breaks in {each.place}: {each.reason.rstrip('.')}." for each in compiling.graph_breaks[:2])
    return "".join(breaks) + more


def memory_growth(report: Report) -> Finding | None:
    steps = report.watched_steps
    if not steps or not report.watch or not (growth := report.watch.growth):
        return None
    holder = report.watch.holder
    if not holder and (steps.recompiling_share or 0) >= WORTH_FIXING / 2:  # Each compiled version takes memory.
        return None
    size = memory_size(growth.bytes_a_step)
    evidence = (
        f"{'GPU' if growth.device == 'GPU' else 'Main'} memory grew by {size} a step through {growth.steps:,} steps, "
        f"to {growth.used_mi_b:,.0f} MiB."
    )
    if growth.steps_to_limit is not None and growth.limit_mi_b:
        evidence += (
            f" Unless it is let go, it reaches the limit of {growth.limit_mi_b:,.0f} MiB in "
            f"{growth.steps_to_limit:,} steps, about {_roughly(growth.steps_to_limit * steps.mean_step_ms / 1000)}."
        )
    if holder:
        graph = ", each with its autograd graph" if holder.has_graph else ""
        evidence += f" `{holder.name}` in {holder.place} has gathered {holder.entries:,} tensors{graph}."
    return Finding(
        id="MemoryGrowth",
        confidence="High" if holder else "Medium",
        evidence=evidence,
        fix="Keep numbers instead of tensors, with .item(), or sum results up as they come. A tensor that must be kept "
        "needs .detach(), or it keeps its step's graph too.",
        ranks=[growth.rank],
    )


def padding_waste(report: Report) -> Finding | None:
    steps = report.watched_steps
    if not steps or not report.watch or not (padding := report.watch.padding):
        return None
    wasted = 1 - padding.tokens / padding.positions
    # Only arithmetic shrinks with the tokens, and evaluation is padded too.
    computing = [
        it.breakdown.compute_us / len(it.steps) / 1000 / steps.usual_step_ms for it in report.workers if it.steps
    ]
    evaluating = sum(each.share for each in steps.stalls if each.activity == "Evaluation")
    share = wasted * min(1, max(computing, default=1)) * (steps.usual_step_ms / steps.mean_step_ms + evaluating)
    if wasted < _MUCH_PADDING or share < WORTH_FIXING:
        return None
    evidence = f"{wasted:.0%} of the tokens are padding, by the attention masks of {counted(padding.batches, 'batch')}"
    evidence += f" from {padding.place}." if padding.place else "."
    if padding.positions_to_longest < 0.8 * padding.positions:
        evidence += f" {1 - padding.positions_to_longest / padding.positions:.0%} lie past each batch's longest sample."
        fix = 'Pad each batch only to its longest sample: padding="longest", or DataCollatorWithPadding.'
    else:
        fix = "Put samples of similar length in one batch, or pack several samples into each row."
    return Finding(id="PaddingWaste", step_share=share, confidence="Medium", evidence=evidence, fix=fix)


def _confidence(stall: Stall) -> Confidence:
    return "High" if stall.count > 1 and stall.place else "Medium"


def _roughly(seconds: float) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")
