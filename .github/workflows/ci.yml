name: CI

on:
  push:
    branches: [main]
    paths-ignore: ["**/handoffs/**"]
  pull_request:
    paths-ignore: ["**/handoffs/**"]

permissions: {}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    name: Lint and test
    runs-on: ubuntu-24.04
    timeout-minutes: 75
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      # sudo resets PATH, which holds that Python and the runner's conda. Root gets the checkout so that git trusts it.
      - name: Run every check
        run: |
          sudo chown -R root .
          sudo env "PATH=$PATH:$CONDA/bin" CI=true bash .ci/run
      - name: Hand the checkout back
        if: always()
        run: sudo chown -R "$USER" .
