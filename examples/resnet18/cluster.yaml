# The claim model-pvc holds models/resnet18/resnet18.pt and config.json.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: resnet18-profile
spec:
  model:
    configFile: /data/models/resnet18/config.json
  gpus: 1
  volumes:
    - {claimName: model-pvc, mountPath: /data}
  output:
    path: /data/models/resnet18/log
  tensorboard:
    enabled: true
