# Wave 0: a new model path starts a new run, which must be at most 10% slower than the baseline.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: classifier-gate
  annotations:
    argocd.argoproj.io/sync-wave: "0"
spec:
  model:
    path: /data/models/resnet18/resnet18.pt
    inputs:
      - {shape: [1, 3, 224, 224]}
  volumes:
    - {claimName: model-pvc, mountPath: /data}
  budget:
    maxLatencyP99Ms: 50
    maxSlowdownPercent: 10
