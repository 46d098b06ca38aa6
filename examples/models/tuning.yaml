# Finds the setting with the most throughput that stays within a latency limit.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: tuning
spec:
  model:
    factory: tagger.py:Tagger
    inputs:
      - {name: tokens, dtype: int64, shape: [-1, 64], min: 0, max: 999}
      - {name: weights, shape: [-1, 64]}
  tuning: {enabled: true, goal: Throughput, batchSizes: [16], timeLimitSeconds: 300, pricePerHour: 2.5}
  budget: {maxLatencyP99Ms: 100}
