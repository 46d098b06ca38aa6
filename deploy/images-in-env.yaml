# The operator learns from its environment which images to give runs, so `images` has to reach there too.
images:
  - {kind: Deployment, path: "spec/template/spec/containers[]/env[]/value"}
