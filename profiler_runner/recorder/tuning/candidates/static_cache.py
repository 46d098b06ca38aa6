"""A cache of fixed size for generate(), with which Transformers compiles the step from one token to the next."""

from collections.abc import Iterator
from typing import Any

from .change import COMPILER, Change, Subject
from .compiling import COMPILES_AGAIN


def compile_decoding(model: Any) -> Any:
    from transformers import CompileConfig

    config = CompileConfig(mode="reduce-overhead" if model.device.type == "cuda" else "default")
    vars(config)["_compile_all_devices"] = True  # Otherwise only on a GPU.
    model.generation_config.cache_implementation = "static"
    model.generation_config.compile_config = config
    return model


def changes(subject: Subject) -> Iterator[Change]:
    if subject.workload.generation:
        yield Change(
            "static-cache-compile",
            "engine",
            COMPILES_AGAIN,
            needs=(COMPILER,),
            is_slow=True,
            model=compile_decoding,
        )
