name: tests

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * 1"  # dependencies are floors, so a release elsewhere can break an unchanged course
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, python: .labenv/bin/python }
          - { os: macos-latest, python: .labenv/bin/python }
          - { os: windows-latest, python: .labenv/python.exe }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      OMP_NUM_THREADS: "1"
      LABKIT_DEVICE: cpu  # the macOS runners report a GPU that they cannot use
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
      - name: Set up as a student does
        run: python lab.py doctor
      - name: Fetch a browser for the widgets' tests
        run: ./${{ matrix.python }} -m playwright install chromium
      - name: Lint
        if: runner.os == 'Linux'
        run: .ci/lint
      - name: Test
        run: python lab.py test --numprocesses 2 --dist worksteal --durations=15
      - name: Drive a twin through ROS 2
        if: runner.os == 'Linux'
        run: sudo -E env "PATH=$PATH" .ci/ros  # Ubuntu lets only root make a network namespace

  installs:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install psutil
      - run: python .ci/installs.py wheel git venv
