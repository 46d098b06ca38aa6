"""Figures as people read them."""


def duration(microseconds: float) -> str:
    size = abs(microseconds)
    if size >= 999_500:
        return f"{microseconds / 1e6:,.2f} s"
    return f"{microseconds / 1000:.3g} ms" if size >= 999.5 else f"{microseconds:.3g} µs"


def counted(number: float, noun: str) -> str:
    figure = f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
    return f"{figure} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
