# An image model from the Hugging Face hub.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: image
spec:
  model:
    huggingFace: microsoft/resnet-50
