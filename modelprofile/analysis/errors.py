class TraceError(Exception):
    """Input that cannot be analysed; the message names the file and the cause."""


class EmptyTraceError(TraceError):
    """A file in which nothing was recorded."""
