# The same script with one rank for each GPU.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: torchrun
spec:
  script:
    command: [python, train.py, --persistent]
    launcher: Torchrun
  gpus: 2
