# An unmodified script. It is stopped once it has been timed and traced.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: script
spec:
  script:
    command: [python, train.py]
    batchSize: 16
