"""What two minutes of tuning gain on real models, against what a few lines by hand do."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch

from hack.tools import ROOT

from .processes import model_of, profile
from .results import show

ON_A_GPU = {
    "TorchScript ResNet-18, batch 1": model_of("scripted_resnet18", {"shape": [1, 3, 224, 224]}),
    "BERT-base, batch 32": model_of("bert_base", {"dtype": "int64", "shape": [32, 128], "min": 0, "max": 30000}),
    "ResNet-50 training, batch 64": model_of("resnet50", {"shape": [64, 3, 224, 224]}, mode="Training"),
}
# Each with the kind of input that it takes, and the tokens that it generates.
_ON_A_CPU = {
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": ("text", None),
    "facebook/dinov2-small": ("image", None),
    "facebook/wav2vec2-base-960h": ("sound", None),
    "openai/whisper-tiny": ("spectrum", None),
    "google-t5/t5-small": ("text", 16),
    "openai-community/gpt2": ("text", 16),
}
_SAMPLES = 16
_SECONDS = 120
_TOLERANCE = 0.02


def tune(model: dict[str, Any], seconds: int = _SECONDS, folder: str | None = None) -> Any:
    """The best setting at the model's own batch size."""
    size = model.get("batchSize") or model["inputs"][0]["shape"][0]
    tuning = {"enabled": True, "batchSizes": [size], "timeLimitSeconds": seconds}
    return profile(folder, model=model, tuning=tuning, benchmark={"durationSeconds": 1})["tuning"]["best"]


def samples_for(name: str, kind: str) -> dict[str, torch.Tensor]:
    """Passages of the manual, parts of its picture, or chirps."""
    import numpy
    import PIL.Image
    import transformers

    if kind == "text":
        words = re.findall(r"[A-Za-z']+[,.]?", (ROOT / "docs" / "results.md").read_text())
        texts = [" ".join(words[60 * at : 60 * (at + 1)]) for at in range(_SAMPLES)]
        tokens = transformers.AutoTokenizer.from_pretrained(name)(texts, max_length=48, truncation=True)
        return {key: torch.tensor(tokens[key]) for key in ("input_ids", "attention_mask")}
    if kind == "image":
        picture = torch.from_numpy(numpy.array(PIL.Image.open(ROOT / "docs" / "report.png").convert("RGB")))
        parts = [picture[20 * at : 20 * at + 224, 30 * at : 30 * at + 224] for at in range(_SAMPLES)]
        return {"pixel_values": (torch.stack(parts).permute(0, 3, 1, 2).contiguous() / 255 - 0.45) / 0.225}
    seconds = torch.arange(32_000) / 16_000
    chirps = torch.stack([torch.sin((600 + 150 * at) * seconds * (1 + seconds)) for at in range(_SAMPLES)])
    sounds = chirps + 0.1 * torch.randn(chirps.shape, generator=torch.Generator().manual_seed(0))
    if kind == "sound":
        return {"input_values": sounds}
    extract = transformers.AutoFeatureExtractor.from_pretrained(name)
    start = transformers.AutoConfig.from_pretrained(name).decoder_start_token_id
    features = extract(list(sounds.numpy()), sampling_rate=16_000, return_tensors="pt").input_features
    return {"input_features": features, "decoder_input_ids": torch.full((_SAMPLES, 1), start)}


def against_hand(name: str, kind: str, new_tokens: int | None, folder: str) -> float:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = f"{folder}/compiled"  # As on a first run.
    torch.save(samples := samples_for(name, kind), file := f"{folder}/samples.pt")
    inputs = [{"name": key, "file": file, "keyword": True} for key in samples]
    model = {"huggingFace": name, "batchSize": 1, "inputs": inputs}
    model |= {"generate": {"newTokens": new_tokens}} if new_tokens else {}
    best = tune(model, folder=folder)
    command = [sys.executable, "-m", "benchmarks.by_hand", json.dumps(model), folder]
    timed = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])
    (eager, _), (tuned, _) = timed["eager"], timed.pop("tuned")
    seconds, way = min((seconds, way) for way, (seconds, error) in timed.items() if error <= _TOLERANCE)
    print(f"{Path(name).name}: eager takes {1000 * eager:.1f} ms")
    show(f"  tuning reports, for {best['name']}", best["speedup"], "x")
    show(f"  the best by hand, {way}", eager / seconds, "x")
    show("  tuned.py in turns with that", eager / tuned, "x", at_least=round(eager / seconds / 1.05, 2))
    return float(eager / tuned)


def main() -> None:
    if torch.cuda.is_available():
        for name, model in ON_A_GPU.items():
            best = tune(model)
            show(f"{name}: {best['name']}", best["speedup"], "x", at_least=2)
        return
    print("No GPU here, so the GPU targets are not measured.")
    gains = []
    for name, (kind, new_tokens) in _ON_A_CPU.items():
        with tempfile.TemporaryDirectory() as folder:
            gains.append(against_hand(name, kind, new_tokens, folder))
    show("Geometric mean over eager", geometric_mean(gains), "x", at_least=1.5)
