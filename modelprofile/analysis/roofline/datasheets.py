"""The dense peaks that makers publish for common GPUs. docs/roofline.md names the sources."""

import re

from ...api.peaks import PRECISIONS, Peaks

# A pattern for the device's name: TFLOP/s in the order of PRECISIONS, then GB/s. The first match counts.
_TABLE: dict[str, tuple[float | None, ...]] = {
    r"\bB200\b": (None, 80, 1125, 2250, 2250, 4500, 4500, 8000),
    r"\bH200\b(?! NVL)": (67, 67, 494.5, 989, 989, 1979, 1979, 4800),
    r"\bH100 PCIe": (51, 51, 378, 756, 756, 1513, 1513, 2000),
    r"\bH100\b.*(HBM3|SXM)": (67, 67, 494.5, 989, 989, 1979, 1979, 3350),
    r"\bA100.80GB.PCIe": (19.5, 19.5, 156, 312, 312, None, 624, 1935),
    r"\bA100\b.*80GB": (19.5, 19.5, 156, 312, 312, None, 624, 2039),
    r"\bA100\b.*40GB": (19.5, 19.5, 156, 312, 312, None, 624, 1555),
    r"\bL40S\b": (None, 91.6, 183, 362, 362, 733, 733, 864),
    r"\bL4\b": (None, 30.3, 60, 121, 121, 242, 242, 300),
    r"\bA40\b": (None, 37.4, 74.8, 149.7, 149.7, None, 299.3, 696),
    r"\bA10\b": (None, 31.2, 62.5, 125, 125, None, 250, 600),
    r"\bT4\b": (None, 8.1, None, 65, None, None, 130, 300),
    r"\bV100-PCIE": (7, 14, None, 112, None, None, None, 900),
    r"\bV100-(SXM2|DGXS)": (7.8, 15.7, None, 125, None, None, None, 900),
    r"\bMI350X\b": (72.1, 144.2, None, 2309.6, 2309.6, 4614, 4614, 8000),
    r"\bMI325X\b": (163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9, 6000),
    r"\bMI300X\b": (163.4, 163.4, 653.7, 1307.4, 1307.4, 2614.9, 2614.9, 5300),
    r"\bMI300A\b": (122.6, 122.6, 490.3, 980.6, 980.6, 1961.2, 1961.2, 5300),
    r"\bMI210\b": (45.3, 45.3, None, 181, 181, None, 181, 1600),
}
_FIELDS = (*(f"{precision}_tflops" for precision in PRECISIONS), "memory_gb_per_second")
# A MIG slice, or a vGPU profile such as A10-4Q, has only part of the device.
_PART_OF_GPU = re.compile(r"MIG|GRID|-\d+[ABCQ]\b")
_SMALLEST_WHOLE_MI300_BYTES = 120 << 30


def datasheet(name: str, memory_bytes: int) -> Peaks | None:
    # Some names leave the memory out. A partition of an AMD GPU keeps the whole one's name.
    name += f" {40 if memory_bytes < 60 << 30 else 80}GB" if "A100" in name and "GB" not in name else ""
    if _PART_OF_GPU.search(name) or ("MI3" in name and 0 < memory_bytes < _SMALLEST_WHOLE_MI300_BYTES):
        return None
    row = next((row for pattern, row in _TABLE.items() if re.search(pattern, name)), None)
    return Peaks(**dict(zip(_FIELDS, row, strict=True))) if row else None
