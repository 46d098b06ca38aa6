apiVersion: v2
name: modelprofile
description: A Kubernetes operator that tells you why your PyTorch model is slow and what to change
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
