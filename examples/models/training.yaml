# A training step in mixed precision. With two GPUs it runs as DistributedDataParallel.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: training
spec:
  model:
    factory: tagger.py:Tagger
    mode: Training
    optimizer: AdamW
    precision: bfloat16
    inputs:
      - {dtype: int64, shape: [32, 64], min: 0, max: 999}
      - {shape: [32, 64]}
  gpus: 2
