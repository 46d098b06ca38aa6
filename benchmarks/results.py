"""Prints figures beside their targets."""

missed: list[str] = []


def show(
    what: str, value: float, unit: str = "", *, at_most: float | None = None, at_least: float | None = None
) -> None:
    target = ""
    if at_most is not None or at_least is not None:
        met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
        bound = f"at most {at_most:g}" if at_least is None else f"at least {at_least:g}"
        target = f"  ({'met' if met else 'MISSED'}: {bound})"
        missed.extend([] if met else [what])
    print(f"{what:<72}{value:>10,.{0 if abs(value) >= 100 else 2}f} {unit}{target}", flush=True)
