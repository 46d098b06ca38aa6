from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    OVER_BUDGET = 3
    INTERRUPTED = 130

    @classmethod
    def for_reason(cls, reason: str | None) -> "Exit":
        if reason in ("InvalidSpec", "ModelNotFound", "OutputNotWritable", "BaselineUnusable"):
            return cls.BAD_INPUT
        return {None: cls.DONE, "Completed": cls.DONE, "BudgetExceeded": cls.OVER_BUDGET}.get(reason, cls.FAILED)


class CommandError(Exception):
    """Ends a command with one line for the user."""

    def __init__(self, message: str, status: Exit = Exit.BAD_INPUT) -> None:
        super().__init__(message)
        self.status = status
