"""Text that has to fit."""


def shorten(text: str, limit: int) -> str:
    """Cut the middle out, since messages start with the cause and end with the remedy."""
    keep = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:keep]}...{text[len(text) - keep :]}"
