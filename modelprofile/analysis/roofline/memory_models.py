"""FLOPs and bytes of operators that do little arithmetic for each byte. Their FLOPs are nominal."""

from collections.abc import Iterable
from itertools import zip_longest
from math import prod

from ..reading.arguments import ITEM_BYTES, Argument
from .work import Arguments, Family, Model, Work, window_counts


def _tensors(arguments: Arguments) -> list[Argument]:
    return [each for each in arguments if each.is_tensor and each.dims]


def _are_strided(tensors: Iterable[Argument]) -> bool:
    full = [each for each in tensors if each.strides and 0 not in each.strides and each.elements > 1]
    innermost = {None if each.innermost is None else each.innermost - len(each.dims) for each in full}
    return None in innermost or (len(innermost) > 1 and len({each.elements for each in full}) == 1)


def _elementwise(operands: int, flops: int = 1, result: str | None = None) -> Model:
    """Arguments after the operands are settings, or the tensor that receives the result."""

    def model(arguments: Arguments) -> Work:
        tensors = _tensors(arguments[:operands])
        elements = prod(max(sizes) for sizes in zip_longest(*(each.dims[::-1] for each in tensors), fillvalue=1))
        widest = max((each.dtype for each in tensors), key=lambda dtype: ("float" in dtype, ITEM_BYTES[dtype]))
        reads, written = tuple(each.bytes for each in tensors), elements * ITEM_BYTES[result or widest]
        return Work(Family.ELEMENTWISE, flops * elements, reads, written, elements, strided=_are_strided(tensors))

    return model


def _copy(arguments: Arguments) -> Work:
    target, source = arguments[:2]
    return Work(Family.COPY, 0, (source.bytes,), target.bytes, target.elements, strided=_are_strided(arguments[:2]))


def _fill(arguments: Arguments) -> Work:
    return Work(Family.COPY, 0, (), arguments[0].bytes, arguments[0].elements)


def _concatenation(arguments: Arguments) -> Work:
    elements = sum(map(prod, arguments[0].dims))
    size = elements * ITEM_BYTES[arguments[0].dtype]
    return Work(Family.COPY, 0, (size,), size, elements)


def _reduction(arguments: Arguments) -> Work:
    """Where the trace does not give the reduced dimensions, the result is taken to be small."""
    tensor, results = arguments[0], 0
    if len(arguments) > 1 and str(arguments[1].value).startswith("[") and (reduced := arguments[1].numbers):
        results = tensor.elements // prod(tensor.dims[index] for index in reduced)
    written = results * ITEM_BYTES[tensor.dtype]
    return Work(Family.REDUCTION, tensor.elements, (tensor.bytes,), written, tensor.elements)


def _same_shape(family: Family, flops: int, inputs: int = 1) -> Model:
    """Reads so many large tensors, and writes one like the first. Weights and statistics are too small to count."""

    def model(arguments: Arguments) -> Work:
        first = arguments[0]
        written = first.elements * ITEM_BYTES[first.dtype]
        return Work(
            family, flops * first.elements, tuple(it.bytes for it in arguments[:inputs]), written, first.elements
        )

    return model


def _pooling(dimensions: int, index_bytes: int = 0, dilated: bool = False) -> Model:
    def model(arguments: Arguments) -> Work:
        image = arguments[0]
        kernel, stride, padding = (each.numbers for each in arguments[1:4])
        dilation = arguments[4].numbers if dilated else [1]
        windows = window_counts(image.dims[-dimensions:], kernel, stride or kernel, padding, dilation)
        results = prod(image.dims[:-dimensions]) * prod(windows)
        window = kernel[0] ** dimensions if len(kernel) == 1 else prod(kernel)
        written = results * (ITEM_BYTES[image.dtype] + index_bytes)
        return Work(Family.POOLING, results * window, (image.bytes,), written, image.elements)

    return model


def _pooling_backward(arguments: Arguments) -> Work:
    gradient, image, *indices = _tensors(arguments)
    reads = tuple(each.bytes for each in (gradient, *indices))
    return Work(Family.POOLING, gradient.elements, reads, image.bytes, image.elements)


def _embedding(arguments: Arguments) -> Work:
    table, indices = arguments[:2]
    elements = indices.elements * table.dims[1]
    size = elements * ITEM_BYTES[table.dtype]
    return Work(Family.LOOKUP, 0, (min(size, table.bytes), indices.bytes), size, elements)


def _embedding_bag(arguments: Arguments) -> Work:
    table, _, offsets = arguments[:3]
    rows = _embedding(arguments)
    written = offsets.elements * table.dims[1] * ITEM_BYTES[table.dtype]
    return Work(Family.LOOKUP, rows.elements, rows.reads, written, rows.elements)


def _embedding_backward(arguments: Arguments) -> Work:
    gradient, indices, rows = arguments[:3]
    written = int(rows.value) * gradient.dims[-1] * ITEM_BYTES[gradient.dtype]
    return Work(Family.LOOKUP, gradient.elements, (gradient.bytes, indices.bytes), written, gradient.elements)


def _index_select(arguments: Arguments) -> Work:
    table, dimension, indices = arguments[:3]
    elements = table.elements // table.dims[int(dimension.value)] * indices.elements
    size = elements * ITEM_BYTES[table.dtype]
    return Work(Family.LOOKUP, 0, (min(size, table.bytes), indices.bytes), size, elements)


def _gather(arguments: Arguments) -> Work:
    table, _, indices = arguments[:3]
    size = indices.elements * ITEM_BYTES[table.dtype]
    return Work(Family.LOOKUP, 0, (min(size, table.bytes), indices.bytes), size, indices.elements)


def _for_each(arguments: Arguments) -> Work:
    lists = [each for each in arguments if each.is_tensor and each.dims and isinstance(each.dims[0], list)]
    elements = sum(map(prod, lists[0].dims))
    size = elements * ITEM_BYTES[lists[0].dtype]
    return Work(Family.FUSED, elements, (size,) * len(lists), size, elements)


def inductor_kernel(name: str, arguments: Arguments) -> Work:
    """Its arguments are its tensors, each read or written once, and then the sizes of its loops."""
    tensors = _tensors(arguments)
    loops = [int(each.value) for each in arguments if each.type == "Scalar" and each.value]
    # A kernel may get a whole tensor, such as a table of embeddings, and touch only part of it.
    elements = min(prod(loops) if loops else 1 << 62, max(each.elements for each in tensors))
    sizes = [min(each.bytes, elements * ITEM_BYTES[each.dtype]) for each in tensors]
    arithmetic = sum(word in _ARITHMETIC for word in name.split("_"))
    return Work(Family.FUSED, arithmetic * elements, tuple(sizes[:-1]), sizes[-1], elements)


def _each(names: str, model: Model) -> dict[str, Model]:
    return {name + suffix: model for name in names.split() for suffix in ("", "_")}


_UNARY = (
    "abs neg reciprocal sqrt rsqrt exp exp2 expm1 log log2 log10 log1p sin cos tan tanh erf sigmoid sign floor ceil "
    "round trunc relu gelu silu mish elu leaky_relu hardtanh hardswish hardsigmoid softplus threshold clamp clamp_min "
    "clamp_max nan_to_num bitwise_not tril triu"
)
_BINARY = (
    "add sub rsub mul div pow remainder fmod floor_divide maximum minimum atan2 bitwise_and bitwise_or bitwise_xor "
    "masked_fill threshold_backward gelu_backward silu_backward sigmoid_backward tanh_backward leaky_relu_backward "
    "hardtanh_backward hardswish_backward hardsigmoid_backward mish_backward softplus_backward native_dropout_backward"
)
_REDUCTIONS = "sum mean prod amax amin argmax argmin all any var std var_mean norm linalg_vector_norm"
_NORMS = (
    "native_layer_norm",
    "native_group_norm",
    "_fused_rms_norm",
    "native_batch_norm",
    "cudnn_batch_norm",
    "miopen_batch_norm",
)
_ARITHMETIC = {*_UNARY.split(), *_BINARY.split(), *_REDUCTIONS.split(), "softmax"}
MEMORY_MODELS: dict[str, Model] = {
    **_each(_UNARY, _elementwise(1)),
    **_each(_BINARY, _elementwise(2)),
    **_each("eq ne lt le gt ge logical_and logical_or", _elementwise(2, result="bool")),
    **_each("isnan isinf isneginf logical_not", _elementwise(1, result="bool")),
    **_each("where", _elementwise(3)),
    **_each("addcmul addcdiv lerp", _elementwise(3, flops=3)),
    **_each("native_dropout", _elementwise(1)),
    "copy_": _copy,
    **dict.fromkeys(("fill_", "zero_"), _fill),
    "cat": _concatenation,
    **_each(_REDUCTIONS, _reduction),
    **_each("cumsum", _same_shape(Family.REDUCTION, 1)),
    **_each("_softmax _log_softmax", _same_shape(Family.SOFTMAX, 5)),
    **_each("_softmax_backward_data _log_softmax_backward_data", _same_shape(Family.SOFTMAX, 4, inputs=2)),
    **dict.fromkeys(_NORMS, _same_shape(Family.NORM, 5)),
    **dict.fromkeys((f"{name}_backward" for name in _NORMS), _same_shape(Family.NORM, 8, inputs=2)),
    "max_pool2d_with_indices": _pooling(2, index_bytes=8, dilated=True),
    "max_pool3d_with_indices": _pooling(3, index_bytes=8, dilated=True),
    "avg_pool2d": _pooling(2),
    "avg_pool3d": _pooling(3),
    **_each("max_pool2d_with_indices_backward max_pool3d_with_indices_backward", _pooling_backward),
    **_each("avg_pool2d_backward avg_pool3d_backward _adaptive_avg_pool2d_backward", _pooling_backward),
    **_each("_embedding_bag _embedding_bag_forward_only", _embedding_bag),
    "embedding": _embedding,
    "embedding_dense_backward": _embedding_backward,
    "index_select": _index_select,
    "gather": _gather,
    **{f"_foreach_{name}": _for_each for name in _each("add sub mul div sqrt lerp addcmul addcdiv", _for_each)},
}
