apiVersion: v1
kind: Namespace
metadata:
  name: modelprofile-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
