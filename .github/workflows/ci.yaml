name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The tests start a real node, for which they install Debian's packages and need root.
    container:
      image: python:3.14-bookworm
      options: --privileged --cgroupns=host --volume /var/tmp --volume /var/lib/containers
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: {node-version: 26}
      - run: .ci/run

  package:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the version
        run: grep --quiet --line-regexp --fixed-strings "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - run: pipx run build
      - run: helm package helm/modelprofile --destination dist
      - uses: actions/upload-artifact@v4
        with: {name: wheel-and-chart, path: dist/}

  image:
    if: startsWith(github.ref, 'refs/tags/')
    needs: test
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        target: [tools, runner]
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --target "$TARGET" --tag "modelprofile-$TARGET:${GITHUB_REF_NAME#v}" .
      - run: docker save "modelprofile-$TARGET:${GITHUB_REF_NAME#v}" | zstd -o "modelprofile-$TARGET.tar.zst"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.target }}
          path: "*.tar.zst"
          compression-level: 0
