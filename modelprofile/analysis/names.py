"""What the names of operators, runtime calls and kernels tell."""

import re
from collections.abc import Callable
from functools import lru_cache

_REMEMBERED = 1 << 14


def _finds(pattern: str) -> Callable[[str], bool]:
    """The ranks of a job have the same names, so verdicts are kept."""

    @lru_cache(_REMEMBERED)
    def finds(name: str) -> bool:
        return re.search(pattern, name) is not None

    return finds


is_step = _finds(r"\AProfilerStep#\d{1,18}\Z")
is_optimizer_step = _finds(r"\AOptimizer\.step#")
is_loader_wait = _finds(r"\Aenumerate\((DataLoader\)#.*\.__next__\Z|DataPipe\)#)")
is_worker_loader_wait = _finds(r"\Aenumerate\(DataLoader\)#.*MultiProcessing")
is_backward_root = _finds(r"\Aautograd::engine::evaluate_function")
is_host_collective = _finds(r"\Agloo:")
is_collective_label = _finds(r"\A(gloo|nccl):")
is_own_wait = "modelprofile::wait".__eq__
is_compiling = _finds(r"\(dynamo_timed\)\Z")
is_compiled_region = _finds(r"\A(Torch-Compiled Region|CompiledFunction|## Call CompiledFxGraph)")
is_inductor_kernel = _finds(r"\Atriton_(poi|red|per|tem|for|spl)_|cpp_fused")
# Traces from before torch 1.12 give labels the category of operators.
is_known_label = _finds(r"\A(FSDP::|modelprofile::|Optimizer\.|enumerate\(|(gloo|nccl):|DistributedDataParallel\.|## )")
# Fusers name an operator after its parts, with no namespace: fused_add_mul, or convolution+relu.
is_computation = _finds(
    r"\A(?!autograd::engine|_?c10d\w*::)\w+::|\Atriton_|(\A|_)fused_|\A(LlgaPartition|TensorExpr)|\A\w+(\+\w+)+\Z"
    r"|\A(convolution|matmul|linear)\Z"
)
may_multiply = _finds(r"conv|mm|matmul|attention|linear|rnn|lstm|gru|\A(?!aten::)")
needs_gpu = _finds(
    r"\Aaten::_?(cudnn_(?!is_acceptable)|miopen_|(flash|efficient)_attention_|scaled_dot_product_(efficient|cudnn)"
    r"|record_stream)|\Anccl:"
)

is_kernel_launch = _finds(
    r"\A((cuda|cu|hip)(Ext)?(Module)?Launch(Cooperative)?Kernel|(ur|pi)EnqueueKernelLaunch|(cuda|cu|hip)GraphLaunch)"
)
is_graph_launch = _finds(r"GraphLaunch")
is_capture_mark = _finds(r"Stream(Begin|End)Capture")
is_blocking_call = _finds(r"Synchronize|(cuda|hip)Memcpy(WithStream|DtoH|HtoD)?\Z|\Aur(QueueFinish|EventWait)")
is_allocator_call = _finds(r"\A(cuda|hip)(Malloc|Free)\Z")
is_free_call = _finds(r"\A(cuda|hip)Free\Z")

is_host_transfer = _finds(r"\AMemcpy (HtoD|DtoH|[HM]2D|D2[HM])")
leaves_device = _finds(r"\AMemcpy (HtoD|DtoH|PtoP|HtoH|[HM]2D|D2[HM])|CopyHostToDevice|CopyDeviceToHost")
is_blocking_download = _finds(r"\AMemcpy DtoH \(Device -> Pageable")
is_collective_kernel = _finds(
    r"(?i)\A(?!triton_)(?!.*get_dispatch_layout).*?(nccl|rccl|msccl|nvshmem|cross_device_reduce"
    r"|(?<!sm)all_?(reduce|gather|to_?all|2all)|reduce_?scatter"
    r"|deep_?ep::|(intra|inter)node(_ll)?::|pplx::|moe_?a2a|ep(dispatch|combine)\w*kernel|\b(dispatch|combine)kernel<)"
)
changes_layout = _finds(r"nchwToNhwc|nhwcToNchw|batched_transpose")

# Many ffma kernels are named xmma too, and Tensor Core kernels are often named sgemm, so both lists are needed.
_on_tensor_cores = _finds(
    r"tensorop|wmma|hmma|imma|gmma|[hsi](884|1688|16816|8816)|nvjet|(?<!cache_)flash|fmha|sdpa|attn_fwd|triton_tem"
    r"|xmma(?!.*(ffma|f32f32_f32f32|f64f64))|Cijk_.*_MI\d|igemm_\w+_gtcx|Xdl|_xdl"
)
_on_matrix_cores_of_amd = _finds(r"Cijk_|_gtcx|Xdl|_xdl|attn_fwd")
_on_plain_cores = _finds(
    r"sgemm|scudnn|simt|ffma|f32f32_f32f32|gcgemm|[wd]grad_(alg\d_)?engine|winograd(?!_nonfused::winograd\w+Filter)"
)
_never_multiplies_matrices = _finds(
    r"(?i)at::native::|at_cuda_detail|\bcub::|elementwise|\Atriton_(poi|red|per|for)_|softmax|norm|\bbn_[fb]w|pooling"
    r"|nchwToNhwc|nhwcToNchw|splitKreduce|gemv|rotary|reshape_and_cache|act_and_mul|fft|computeOffsets|scalePacked"
)


def uses_tensor_cores(kernel: str) -> bool | None:
    """None where the name does not tell."""
    if _on_tensor_cores(kernel):
        return True
    return (
        False if _on_plain_cores(kernel) or _never_multiplies_matrices(kernel) or is_collective_kernel(kernel) else None
    )


def is_plain_matrix_work(kernel: str) -> bool:
    """A float32 product or convolution that is known to run without Tensor Cores."""
    return _on_plain_cores(kernel) and not _on_tensor_cores(kernel)


def kernel_may_multiply(kernel: str) -> bool:
    return uses_tensor_cores(kernel) is not False or _on_plain_cores(kernel) or "gemv" in kernel


def allows_tf32(kernel: str) -> bool:
    """For a kernel on float32 tensors. AMD's matrix cores multiply true float32 too, and their TF32 kernels say MX."""
    return _on_tensor_cores(kernel) and ("_MX_" in kernel or not _on_matrix_cores_of_amd(kernel))
