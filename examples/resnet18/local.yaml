# python resnet.py && modelprofile run local.yaml
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: resnet18
spec:
  model:
    path: resnet18.pt
    inputs:
      - {name: input, dtype: float32, shape: [1, 3, 224, 224]}
