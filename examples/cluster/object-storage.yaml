# No claim at all. The Secret holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, off AWS, AWS_ENDPOINT_URL.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: object-storage
spec:
  model:
    path: s3://models/tagger.pt2
  output:
    path: s3://models/profiles
  storage: {secretName: bucket}
  tensorboard: {enabled: true}
