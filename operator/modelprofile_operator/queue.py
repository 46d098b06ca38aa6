"""Profiles that need a look: each at most once, and never by two workers at a time."""

import asyncio
from collections.abc import Callable


class WorkQueue:
    def __init__(self, is_urgent: Callable[[str], bool]) -> None:
        self._is_urgent = is_urgent
        # Dictionaries serve as sets that keep their order.
        self._urgent: dict[str, None] = {}
        self._routine: dict[str, None] = {}
        self._in_hand: dict[str, bool] = {}
        """Whether each was woken again meanwhile."""
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._has_work = asyncio.Event()

    def __len__(self) -> int:
        return len(self._urgent) + len(self._routine)

    def add(self, uid: str) -> None:
        if uid in self._in_hand:
            self._in_hand[uid] = True
        elif uid not in self._urgent:
            if urgent := self._is_urgent(uid):
                self._routine.pop(uid, None)
            (self._urgent if urgent else self._routine)[uid] = None
            self._has_work.set()

    async def take(self) -> str:
        while not len(self):
            self._has_work.clear()
            await self._has_work.wait()
        lane = self._urgent or self._routine
        uid = next(iter(lane))
        del lane[uid]
        self._in_hand[uid] = False
        if timer := self._timers.pop(uid, None):
            timer.cancel()
        return uid

    def finish(self, uid: str, again_in: float | None, *, back_off: bool = False) -> None:
        """With `back_off`, being woken meanwhile does not bring it back sooner."""
        if self._in_hand.pop(uid) and not back_off:
            self.add(uid)
        elif again_in is not None:
            self._timers[uid] = asyncio.get_running_loop().call_later(again_in, self.add, uid)
