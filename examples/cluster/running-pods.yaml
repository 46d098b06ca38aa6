apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: trainer
spec:
  target:
    selector: {app: trainer}
