name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash # named, so that a failure inside a pipe fails the step

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.13"] # the oldest that is supported, and the newest
    runs-on: ubuntu-24.04
    # .ci/run takes promtool from Debian's packages, and updating their lists needs root.
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: .ci/run
        env:
          PYTHON: python${{ matrix.python }}

  check-tag:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Check that the tag is the version, and that there is a registry
        env:
          REGISTRY: ${{ vars.REGISTRY }}
        run: |
          version=$(helm show chart manifests/chart | sed -n 's/^version: //p')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but manifests/chart/Chart.yaml says $version."
            exit 1
          fi
          if [ -z "$REGISTRY" ]; then
            echo "::error::Set the repository variable REGISTRY to the host of GitHub's container registry."
            exit 1
          fi

  publish-image-and-chart:
    needs: [test, check-tag]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Name the image
        run: |
          echo "IMAGE=$REGISTRY/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Build the image
        run: |
          docker build --tag "$IMAGE:$VERSION" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --read-only "$IMAGE:$VERSION" plugins
      - name: Package the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' manifests/chart/values.yaml
          helm package manifests/chart --destination dist
      - name: Push both
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE:$VERSION"
          helm push "dist/podmuster-$VERSION.tgz" "oci://$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}/charts"

  publish-wheel:
    # Last, so that a release is announced only once all of it can be pulled.
    needs: publish-image-and-chart
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Build the wheel
        run: |
          python3 -m venv .venv
          .venv/bin/pip install --constraint constraints.txt build hatchling
          .venv/bin/python -m build --wheel --no-isolation
      - name: Attach it to a new release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/*.whl --verify-tag --generate-notes
