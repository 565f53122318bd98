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
  stages:
    name: ${{ matrix.stages }}
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The stages of one job share a build.
        include:
          - stages: test package
          - stages: format lint analyzer
            cuda: true
          - stages: docs
          - stages: nvcc architectures cuda
            cuda: true
          - stages: oldest
            conda: true
          - stages: sanitize coverage
          - stages: clang
            conda: true
    env:
      CCACHE_DIR: /tmp/ccache
      CCACHE_MAXSIZE: 1G
      CCACHE_COMPILERCHECK: content
    steps:
      # Without git, the checkout is not a repository.
      - name: Install git
        run: |
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends bzip2 ca-certificates curl git zstd
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - uses: actions/checkout@v4

      - name: Restore the compiler cache
        uses: actions/cache@v4
        with:
          path: ${{ env.CCACHE_DIR }}
          key: ccache-${{ matrix.stages }}-${{ github.sha }}
          restore-keys: ccache-${{ matrix.stages }}-

      # These stages need the toolkit, but no GPU.
      - name: Install CUDA
        if: matrix.cuda
        run: |
          repository=https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64
          curl -fsSL -o /tmp/keyring.deb "$repository/cuda-keyring_1.1-1_all.deb"
          dpkg -i /tmp/keyring.deb
          apt-get -qq update
          apt-get -qq install -y --no-install-recommends \
            cuda-compiler-13-0 cuda-libraries-dev-13-0 cuda-nvtx-13-0
          echo /usr/local/cuda-13.0/bin >>"$GITHUB_PATH"

      # Catch2 3, which Debian 12 lacks, and the oldest CUDA toolkit come from conda-forge.
      - name: Install micromamba
        if: matrix.conda
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      - name: Run the stages
        run: |
          for stage in $STAGES; do
            bash .ci/run "$stage"
          done
        env:
          STAGES: ${{ matrix.stages }}

      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: reports of ${{ matrix.stages }}
          if-no-files-found: ignore
          path: |
            build/coverage
            build/results
