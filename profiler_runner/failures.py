"""Chooses the failure that best explains how a node's recording ended."""

import re

from modelprofile.api.report import Failure
from modelprofile.api.status import Reason
from modelprofile.api.text import shorten

from .node_output import NodeOutput
from .recorder.supervisor import KILLED

_LOST_PEER = re.compile(r"Connection (closed|reset|refused)|Broken pipe|ncclRemoteError|DistNetworkError|Read error")


def is_consequence(failure: Failure) -> bool:
    """Whether it only says that another rank has gone."""
    return bool(_LOST_PEER.search(failure.message))


def find_failure(output: NodeOutput, nodes: int) -> Failure | None:
    if output.exit and output.exit.failure:
        return output.exit.failure
    if output.faults:
        return Failure(reason=Reason.PUBLISH_FAILED, message=f"{output.faults[0]} Run it again.")
    if shortfall := output.exit.shortfall if output.exit else KILLED:
        return _recorded_failure(output, nodes) or Failure(reason=Reason.WORKLOAD_FAILED, message=shortfall)
    return None


def _recorded_failure(output: NodeOutput, nodes: int) -> Failure | None:
    failed = [(each.failure, each.failed_at or 0, each.rank) for each in output.recordings if each.failure]
    if not failed:
        return None
    failure, _, rank = min(failed, key=lambda each: (is_consequence(each[0]), each[1]))
    where = f"On rank {rank}: " if len(output.recordings) > 1 or nodes > 1 or rank else ""
    return Failure(reason=failure.reason, message=where + shorten(failure.message, 1200))
