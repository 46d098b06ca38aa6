"""What the names of operators, runtime calls and kernels tell."""

import re

is_step = re.compile(r"ProfilerStep#\d{1,18}\Z").match
is_loader_wait = re.compile(r"enumerate\(DataLoader\)#.*\.__next__\Z|enumerate\(DataPipe\)#").match
is_worker_loader_wait = re.compile(r"enumerate\(DataLoader\)#.*MultiProcessing").match
is_backward_root = re.compile(r"autograd::engine::evaluate_function").match
is_host_collective = re.compile(r"gloo:").match
is_collective_label = re.compile(r"(gloo|nccl):").match
is_computation = re.compile(
    r"(?!autograd::engine|modelprofile::|c10d::)\w+::|triton_|Torch-Compiled Region|CompiledFunction"
).match
may_multiply = re.compile(r"conv|mm|matmul|attention|linear").search
is_own_wait = "modelprofile::wait".__eq__

is_kernel_launch = re.compile(r"(cuda|cu|hip)(Ext)?(Module)?Launch(Cooperative)?Kernel").match
is_graph_launch = re.compile(r"GraphLaunch").search
is_capture_mark = re.compile(r"Stream(Begin|End)Capture").search
is_blocking_call = re.compile(r"Synchronize|(cuda|hip)Memcpy(WithStream|DtoH|HtoD)?\Z").search
is_allocator_call = re.compile(r"(cuda|hip)(Malloc|Free)\Z").match
is_free_call = re.compile(r"(cuda|hip)Free\Z").match

is_host_transfer = re.compile(r"Memcpy (HtoD|DtoH)").match
is_blocking_download = re.compile(r"Memcpy DtoH \(Device -> Pageable").match
is_collective_kernel = re.compile(r"(void )?(nccl|rccl|msccl)|cross_device_reduce|(one|two)_shot_all_reduce").search

# Many ffma kernels are named xmma too, and Tensor Core kernels are often named sgemm, so both lists are needed.
_TENSOR_CORES = re.compile(
    r"tensorop|wmma|hmma|imma|gmma|[hsi](884|1688|16816|8816)|nvjet|flash|fmha|sdpa|attn_fwd|triton_tem"
    r"|xmma(?!.*(ffma|f32f32_f32f32|f64f64))|Cijk_.*_MI\d|igemm_\w+_gtcx|Xdl|_xdl"
)
_PLAIN_MATRIX_WORK = re.compile(
    r"sgemm|scudnn|simt|ffma|f32f32_f32f32|gcgemm|[wd]grad_(alg\d_)?engine|winograd(?!_nonfused::winograd\w+Filter)"
)


def uses_tensor_cores(kernel: str) -> bool:
    return bool(_TENSOR_CORES.search(kernel))


def is_plain_matrix_work(kernel: str) -> bool:
    """A float32 product or convolution that is known to run without Tensor Cores."""
    return bool(_PLAIN_MATRIX_WORK.search(kernel)) and not uses_tensor_cores(kernel)
