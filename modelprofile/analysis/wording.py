"""Figures as people read them."""


def duration(microseconds: float) -> str:
    size = abs(microseconds)
    if size >= 999_500:
        return f"{microseconds / 1e6:,.2f} s"
    return f"{microseconds / 1000:.3g} ms" if size >= 999.5 else f"{microseconds:.3g} µs"


def quantity(amount: float, unit: str) -> str:
    """Such as 5.51 TFLOP or 8.2 MB."""
    power = next(power for power in range(6) if amount < 999.5 * 1000**power or power == 5)
    return f"{amount / 1000**power:.3g} {' kMGTP'[power].strip()}{unit}"


def counted(number: float, noun: str) -> str:
    figure = f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
    return f"{figure} {noun}{'' if number == 1 else 'es' if noun.endswith(('s', 'ch')) else 's'}"


def memory_size(size: float) -> str:
    for unit, length in (("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= length:
            return f"{size / length:,.0f} {unit}" if size >= 100 * length else f"{size / length:.3g} {unit}"
    return f"{size:.0f} B"
