class TraceError(Exception):
    """Input that cannot be analysed; the message names the file and the cause."""
