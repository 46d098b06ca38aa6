# Any image with python3 and torch works. The ConfigMap is the one of two-nodes.yaml.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: own-image
spec:
  image: pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime
  script:
    command: [python3, /code/train.py]
  volumes:
    - {configMapName: training-code, mountPath: /code}
