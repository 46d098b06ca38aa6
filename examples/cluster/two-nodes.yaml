# kubectl create configmap training-code --from-file=examples/scripts/train.py
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: two-nodes
spec:
  script:
    command: [python3, train.py, --persistent]
    workingDir: /code
    launcher: Torchrun
  nodes: 2
  gpus: 1
  volumes:
    - {configMapName: training-code, mountPath: /code}
