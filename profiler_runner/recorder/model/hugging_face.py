"""A Transformers model, with inputs that suit it."""

import importlib
import time
from dataclasses import replace
from typing import Any

import torch

from ..contract import Generation, Input, Model, Reason
from ..failure import RecordingError, failing_as

_SEQUENCE_LENGTH = 128
_IMAGE_SIZE = 224
_AUDIO_SAMPLES = 16_000


def load_pretrained(settings: Model) -> Any:
    name = settings.hugging_face
    remedy = (
        "Check the name, and that the image has transformers. The hub needs a network, and HF_TOKEN in pod.env for "
        "a gated model; a folder on a volume needs neither."
    )
    with failing_as(Reason.MODEL_LOAD_FAILED, f"The Hugging Face model {name} could not be loaded", remedy):
        transformers = importlib.import_module("transformers")
        transformers.utils.logging.disable_progress_bar()
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        kind = next(
            (getattr(transformers, each) for each in config.architectures or () if hasattr(transformers, each)), None
        )
        if settings.generate and not hasattr(kind, "generate"):
            kind = (
                transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
            )
        as_saved = {"torch_dtype": "auto"} if transformers.__version__.startswith("4.") else {}  # Later, the default.
        return (kind or transformers.AutoModel).from_pretrained(name, **as_saved)


def suitable_inputs(model: Any, settings: Model) -> list[Input]:
    """As the spec would describe them."""
    config, main = model.config, model.main_input_name
    dtype = str(model.dtype).removeprefix("torch.")
    text, vision = getattr(config, "text_config", config), getattr(config, "vision_config", config)
    # Models such as CLIP take both kinds at once; one that generates from an image also takes text alone.
    two_towers = text is not config and vision is not config and not model.can_generate()
    inputs: list[Input] = []
    if main == "input_ids" or two_towers:
        longest = getattr(text, "max_position_embeddings", None) or _SEQUENCE_LENGTH
        shape = [-1, settings.sequence_length or min(_SEQUENCE_LENGTH, longest)]
        # The lowest and highest ids are usually special, and padding would be skipped.
        low, high = text.vocab_size // 10, text.vocab_size * 9 // 10
        inputs += [Input("input_ids", dtype="int64", shape=shape, min=low, max=high)]
        inputs += [Input("attention_mask", dtype="int64", shape=shape)]
    if main == "pixel_values" or two_towers:
        vision = getattr(vision, "encoder", vision)
        size = getattr(vision, "image_size", None) or _IMAGE_SIZE
        frames = [vision.num_frames] if hasattr(vision, "num_frames") else []
        shape = [-1, *frames, getattr(vision, "num_channels", 3), *([size, size] if isinstance(size, int) else size)]
        inputs.append(Input("pixel_values", dtype=dtype, shape=shape))
    elif main == "input_features" and hasattr(config, "num_mel_bins"):
        inputs.append(Input(main, dtype=dtype, shape=[-1, config.num_mel_bins, 2 * config.max_source_positions]))
    elif main == "input_values":
        inputs.append(Input(main, dtype=dtype, shape=[-1, _AUDIO_SAMPLES]))
    if not inputs:
        raise RecordingError(Reason.INVALID_INPUT, f"No input can be made up for {main}. Describe it in model.inputs.")
    if config.is_encoder_decoder and model.can_generate() and not settings.generate:
        inputs.append(Input("decoder_input_ids", dtype="int64", shape=[-1, 1]))
    return [replace(each, keyword=True) for each in inputs]


def generation_options(model: Any, generation: Generation) -> dict[str, Any]:
    """Greedy and of a fixed length, so that every call does the same work."""
    tokens = generation.new_tokens
    options = {"max_new_tokens": tokens, "min_new_tokens": tokens, "do_sample": False, "num_beams": 1}
    return options | ({"pad_token_id": 0} if model.generation_config.pad_token_id is None else {})


class TokenClock:
    """A streamer: generate() gives it the prompt and then each token, already on the CPU."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self.seconds: list[float] = []

    def put(self, _: torch.Tensor) -> None:
        self.seconds.append(time.perf_counter() - self._began)

    def end(self) -> None:
        pass
