"""Findings about what the GPU spends its time and memory on."""

from ...api.report import Finding
from ..wording import counted
from .case import WORTH_FIXING, Case


def slow_transfer(case: Case) -> Finding | None:
    transfers = case.symptoms.transfers
    if case.share(transfers.exposed_us) < WORTH_FIXING:
        return None
    evidence = f"Copies between host and GPU take {case.per_step(transfers.exposed_us)} with no kernel running"
    if transfers.bytes:
        megabytes, speed = transfers.bytes / case.step_count / 1e6, transfers.bytes / transfers.busy_us / 1000
        evidence += f": {megabytes:,.1f} MB at {speed:.1f} GB/s"
    if transfers.pageable_us > transfers.busy_us / 2:
        evidence += ", through pageable memory"
        fix = "Use pinned memory, as DataLoader(..., pin_memory=True) does, and .to(device, non_blocking=True)."
    else:
        fix = "Copy the next batch on a second CUDA stream while this one runs, or send a smaller dtype such as uint8."
    return case.finding("SlowTransfer", transfers.exposed_us, f"{evidence}.", fix)


def tensor_cores_unused(case: Case) -> Finding | None:
    plain = case.symptoms.plain_matrix_us
    if not case.symptoms.has_tensor_cores or case.share(plain) < 2 * WORTH_FIXING:
        return None
    return case.finding(
        "TensorCoresUnused",
        plain / 2,  # Half precision gains at least this, since it halves the bytes too.
        f"Matrix products and convolutions run in float32 without Tensor Cores for {case.per_step(plain)}.",
        'Run the model under torch.autocast("cuda", dtype=torch.bfloat16), or float16 before Ampere. '
        'torch.set_float32_matmul_precision("high") gains less and changes less.',
    )


def memory_pressure(case: Case) -> Finding | None:
    symptoms = case.symptoms
    for memory in symptoms.memory:
        if not memory.capacity_bytes:
            continue
        allocated = memory.peak_allocated_bytes / memory.capacity_bytes
        reserved = (memory.peak_reserved_bytes or 0) / memory.capacity_bytes
        # A full cache is normal; it hurts once the allocator has to give blocks back to find room.
        if allocated >= 0.9 or (reserved >= 0.9 and symptoms.frees) or symptoms.out_of_memory_events:
            return case.finding(
                "MemoryPressure",
                symptoms.allocator_us,
                f"Tensors fill {allocated:.0%} of {memory.device}'s {memory.capacity_bytes / 2**30:.0f} GiB and torch "
                f"holds {reserved:.0%}; {counted(symptoms.out_of_memory_events, 'allocation')} failed, and the "
                f"allocator stalls the GPU for {case.per_step(symptoms.allocator_us)}.",
                "Use a smaller batch, bfloat16 or activation checkpointing. If torch holds far more than tensors "
                "fill, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
            )
    return None
