"""Lets ranks take the same decision. Were each to go by its own clock, one would wait for ever in a collective."""

import itertools

from .benchmark import Agree


def among_ranks(topic: str) -> Agree:
    """For each decision in turn, the first rank to propose wins; nobody waits, and no collective is added."""
    import torch.distributed as distributed

    decisions = itertools.count()

    def agree(proposal: int) -> int:
        if not (distributed.is_available() and distributed.is_initialized()):
            return proposal
        store = distributed.distributed_c10d._get_default_store()
        return int(store.compare_set(f"modelprofile/{topic}/{next(decisions)}", "", str(proposal)))

    return agree
