# Syncs app/ from your own repository. Install deploy/argocd-health.yaml first.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: classifier
  namespace: argocd
spec:
  project: default
  source:
    repoURL: YOUR-REPOSITORY
    path: examples/argocd/app
  destination:
    server: https://kubernetes.default.svc
    namespace: default
  syncPolicy:
    automated: {prune: true}
