name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  ci:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      # Without git, the checkout is not a repository.
      - name: Install git
        run: |
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends ca-certificates curl git
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - uses: actions/checkout@v4

      # The cuda stage needs the toolkit, but no GPU.
      - name: Install CUDA
        run: |
          repository=https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64
          curl -fsSL -o /tmp/keyring.deb "$repository/cuda-keyring_1.1-1_all.deb"
          dpkg -i /tmp/keyring.deb
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends \
            cuda-compiler-13-0 cuda-libraries-dev-13-0 cuda-nvtx-13-0
          echo /usr/local/cuda-13.0/bin >>"$GITHUB_PATH"

      # Debian 12 has only Catch2 2.13, so the clang stage gets Catch2 3 from conda-forge.
      - name: Install micromamba
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - run: .ci/run

      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: |
            build/coverage
            build/results
