# The claim hf-cache is shared by the namespace's profiles, so each model is downloaded once.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: cached
spec:
  model:
    huggingFace: sentence-transformers/all-MiniLM-L6-v2
  volumes:
    - {claimName: hf-cache, mountPath: /cache, readOnly: false}
  pod:
    fsGroup: 1000
    env:
      - {name: HF_HUB_CACHE, value: /cache}
