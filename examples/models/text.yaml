# A text model from the Hugging Face hub; inputs are made up to suit it.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: text
spec:
  model:
    huggingFace: sentence-transformers/all-MiniLM-L6-v2
    batchSize: 4
    sequenceLength: 64
