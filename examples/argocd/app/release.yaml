# Wave 1: applied only once the profile is Healthy. Your serving Deployment would stand here too.
apiVersion: v1
kind: ConfigMap
metadata:
  name: classifier-release
  annotations:
    argocd.argoproj.io/sync-wave: "1"
data:
  modelPath: /data/models/resnet18/resnet18.pt
