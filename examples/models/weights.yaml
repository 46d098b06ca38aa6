# Your own code and weights, on real tensors, with four callers at once. Run tagger.py first.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: weights
spec:
  model:
    factory: tagger.py:Tagger
    kwargs: {width: 128}
    weights: tagger-weights.pt
    inputs:
      - {name: tokens, file: batch.pt}
      - {name: weights, file: batch.pt}
  benchmark: {concurrency: 4, requests: 400}
