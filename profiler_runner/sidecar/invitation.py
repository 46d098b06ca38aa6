"""Checks what a sidecar is told. It is all numbers and plain names, never code or a path."""

import ipaddress
import json
import re
from dataclasses import dataclass

from ..recorder.codec import convert, decode
from ..recorder.target.messages import Answer, Order

MOST_BYTES = 4096
_MOST_SECONDS = 60


@dataclass(frozen=True)
class Invitation:
    address: str
    port: int
    token: str
    pod: str
    expires: float


def read_invitation(text: bytes) -> Invitation:
    """Raises ValueError for anything else."""
    try:
        given = convert(Invitation, json.loads(text))
        address = ipaddress.ip_address(str(given.address))
        is_valid = (
            isinstance(given.address, str)
            and not (address.is_link_local or address.is_multicast or address.is_unspecified)
            and type(given.port) is int
            and 1024 <= given.port <= 65535
            and re.fullmatch(r"[0-9a-f]{32,64}", given.token)
            and re.fullmatch(r"[a-z0-9][a-z0-9.-]{0,252}", given.pod)
            and given.expires > 0
        )
    except (TypeError, RecursionError):
        is_valid = False
    if not is_valid:
        raise ValueError("it is not an invitation")
    return given


def read_order(text: bytes) -> Order | None:
    """Raises ValueError for one that is out of bounds."""
    order: Order | None = decode(Answer, text).order
    try:
        if order and not (0 < order.seconds <= _MOST_SECONDS and order.starts_in <= _MOST_SECONDS):
            raise ValueError("the order is out of bounds")
        if order and not (type(order.number) is int and type(order.most_bytes) is int):
            raise ValueError("the order is not valid")
    except TypeError:
        raise ValueError("the order is not valid") from None
    return order
