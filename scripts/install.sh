#!/usr/bin/env bash
# Installs this checkout into .venv, with the CuPy that suits the NVIDIA driver if there is one.
# `scripts/install.sh dev` adds the test tools, and CuPy even without a GPU: the tests compile CUDA kernels.
set -euo pipefail
cd "$(dirname "$0")/.."

"${PYTHON:-python3}" -m venv .venv
.venv/bin/pip install --quiet nvidia-ml-py
cupy=$(.venv/bin/python -c 'from atomics.machine.gpu import cupy_extra; print(cupy_extra() or "")')
if [ "${1:-}" = dev ]; then
  .venv/bin/pip install --quiet --editable ".[dev,${cupy:-cuda13}]"
else
  .venv/bin/pip install --quiet ".${cupy:+[$cupy]}"
fi
echo "installed $PWD/.venv/bin/atomics"
