# kubectl apply -k deploy, after naming your two images below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - operator.yaml
images:
  - {name: modelprofile-tools, newName: localhost/modelprofile-tools, newTag: dev}
  - {name: modelprofile-runner, newName: localhost/modelprofile-runner, newTag: dev}
configurations:
  - images-in-env.yaml
