"""FLOPs and bytes of products, convolutions and attention. A multiplication and an addition count as two."""

from dataclasses import replace
from math import prod

from ..reading.arguments import ITEM_BYTES, Argument
from .work import Arguments, Family, Model, Work, window_counts

_BOOLEANS = {"True": True, "False": False}


def _misaligned(dtype: str, *sizes: int) -> int | None:
    return next((size for size in sizes if size > 1 and size * ITEM_BYTES[dtype] % 16), None)


def _product(first: int, result_bytes: int | None = None) -> Model:
    def model(arguments: Arguments) -> Work:
        left, right = arguments[first : first + 2]
        if bool(left.strides) != bool(right.strides):
            raise ValueError("a sparse operand, whose stored elements the trace does not count")
        columns = right.dims[-1] if len(right.dims) > 1 else 1
        results = prod(left.dims[:-1]) * columns
        return Work(
            Family.PRODUCT,
            2 * left.elements * columns,
            tuple(each.bytes for each in arguments[: first + 2]),
            results * (result_bytes or ITEM_BYTES[left.dtype]),
            max(results, left.elements, right.elements),
            left.dtype,
            _misaligned(left.dtype, *(each.dims[each.innermost or 0] for each in (left, right)), columns),
        )

    return model


def _transposed_weight(arguments: Arguments) -> Work:
    left, weight = (replace(each, strides=None) for each in arguments[:2])
    return _product(0)([left, replace(weight, dims=weight.dims[::-1])])


def _convolution_work(image: Argument, weight: Argument, results: int, flops: int) -> Work:
    reads, written = (image.bytes, weight.bytes), results * ITEM_BYTES[image.dtype]
    misaligned = _misaligned(image.dtype, *weight.dims[:2])
    return Work(Family.CONVOLUTION, flops, reads, written, max(results, image.elements), image.dtype, misaligned)


def _convolution(arguments: Arguments) -> Work:
    image, weight = arguments[:2]
    batch, _, *sizes = image.dims
    stride, padding, dilation = (each.numbers for each in arguments[3:6])
    if not _BOOLEANS[arguments[6].value]:
        positions = batch * prod(window_counts(sizes, weight.dims[2:], stride, padding, dilation))
        return _convolution_work(image, weight, positions * weight.dims[0], 2 * positions * weight.elements)
    # A transposed convolution applies its weights once for each input position.
    settings = (each * len(sizes) if len(each) == 1 else each for each in (stride, padding, dilation))
    spread = prod(
        (size - 1) * step - 2 * pad + gap * (width - 1) + 1
        for size, width, step, pad, gap in zip(sizes, weight.dims[2:], *settings, strict=True)
    )
    results = batch * spread * weight.dims[1] * int(arguments[8].value)
    return _convolution_work(image, weight, results, 2 * batch * prod(sizes) * weight.elements)


def _convolution_backward(arguments: Arguments) -> Work:
    gradient, image, weight = arguments[:3]
    positions = (image if _BOOLEANS[arguments[7].value] else gradient).dims
    for_image, for_weight = (_BOOLEANS[word] for word in arguments[10].value.strip("[]").split(", ")[:2])
    flops = 2 * (for_image + for_weight) * positions[0] * prod(positions[2:]) * weight.elements
    # Each gradient needs the other operand.
    pairs = [pair for pair, wanted in (((weight, image), for_image), ((image, weight), for_weight)) if wanted]
    return replace(
        _convolution_work(image, weight, gradient.elements, flops),
        reads=(gradient.bytes, *(read.bytes for read, _ in pairs)),
        written=sum(written.bytes for _, written in pairs),
    )


def _attention(first: int, causal: int, sequence: int = -2) -> Model:
    """Backward operators have the gradient before the query. `sequence` is the dimension that counts tokens."""

    def model(arguments: Arguments) -> Work:
        query, key, value = arguments[first : first + 3]
        if len(query.dims) != 4 or (sequence == -3 and arguments[6 if first else 3].dims):
            raise ValueError("sequences of several lengths, which the trace does not give")
        queries, keys, width, value_width = query.dims[sequence], key.dims[sequence], query.dims[-1], value.dims[-1]
        heads, pairs = query.elements // (queries * width), float(queries * keys)
        if _BOOLEANS[arguments[causal].value]:
            seen = min(queries, keys)
            pairs = seen * seen / 2 + (queries - seen) * keys
        operands, result = (
            (query.bytes, key.bytes, value.bytes),
            heads * queries * value_width * ITEM_BYTES[query.dtype],
        )
        # Backward takes four products, and recomputes the scores in a fifth.
        flops = 2 * heads * pairs * (3 * width + 2 * value_width if first else width + value_width)
        reads, written = ((*operands, result, result), sum(operands)) if first else (operands, result)
        return Work(Family.ATTENTION, flops, reads, written, query.elements, query.dtype)

    return model


MATRIX_MODELS: dict[str, Model] = {
    **dict.fromkeys(("mm", "bmm", "mv", "dot"), _product(0)),
    **dict.fromkeys(("addmm", "addmm_", "baddbmm", "baddbmm_", "addmv", "addmv_", "_addmm_activation"), _product(1)),
    "_scaled_mm": _product(0, result_bytes=2),
    "_int_mm": _product(0, result_bytes=4),
    "mkldnn_linear": _transposed_weight,
    "_convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "_scaled_dot_product_flash_attention": _attention(0, causal=4),
    "_scaled_dot_product_flash_attention_for_cpu": _attention(0, causal=4),
    "_scaled_dot_product_efficient_attention": _attention(0, causal=6),
    "_scaled_dot_product_cudnn_attention": _attention(0, causal=6),
    "_flash_attention_forward": _attention(0, causal=8, sequence=-3),
    "_scaled_dot_product_flash_attention_backward": _attention(1, causal=11),
    "_scaled_dot_product_flash_attention_for_cpu_backward": _attention(1, causal=7),
    "_scaled_dot_product_efficient_attention_backward": _attention(1, causal=11),
    "_scaled_dot_product_cudnn_attention_backward": _attention(1, causal=14),
    "_flash_attention_backward": _attention(1, causal=11, sequence=-3),
}
