# Token generation, with time to first token and tokens a second.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: generation
spec:
  model:
    huggingFace: distilbert/distilgpt2
    sequenceLength: 16
    generate: {newTokens: 4}
