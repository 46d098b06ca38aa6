# The code is cloned before each run. Change runId to profile a branch's newest commit.
apiVersion: modelprofile.dev/v1alpha1
kind: ModelProfile
metadata:
  name: from-git
spec:
  script:
    command: [python3, train.py]
    workingDir: /code/repo
  volumes:
    - {emptyDir: {}, mountPath: /code}
  pod:
    initContainers:
      - name: fetch
        image: alpine/git
        command: [git, clone, --depth=1, --branch=main, "https://git.example.com/team/trainer.git", /code/repo]
