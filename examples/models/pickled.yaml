# A pickled module, with named inputs, value ranges and a batch size that can vary. Run tagger.py first.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: pickled
spec:
  model:
    path: tagger-module.pt
    batchSize: 16
    inputs:
      - {name: weights, shape: [-1, 64], min: 0, max: 1}
      - {name: tokens, dtype: int64, shape: [-1, 64], min: 0, max: 999}
