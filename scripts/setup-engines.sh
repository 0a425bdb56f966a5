#!/bin/sh
# Usage: scripts/setup-engines.sh FOLDER
# Installs the engines that the adapters are tested against. conda-forge has ready CPU builds of
# what PyPI offers only as source or with gigabytes of CUDA. llama.cpp gets a prefix of its own,
# because llama-cpp-python pins an older one.
set -eu
folder=$1
if ! command -v micromamba >/dev/null 2>&1; then
    echo "The engines come from conda-forge. Install micromamba, then try again:" >&2
    echo "  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
    exit 1
fi
create() {
    prefix=$folder/$1
    shift
    echo "==> Installing from conda-forge into $prefix: $*"
    micromamba create --quiet --yes --prefix "$prefix" --override-channels -c conda-forge "$@"
}
create llama.cpp 'llama.cpp=*=cpu*'
create python python=3.12 'pip>=25.1' pytorch-cpu llama-cpp-python
echo "==> Installing the Python packages of the group 'integrations' (see pyproject.toml)"
"$folder/python/bin/python" -m pip install --quiet --disable-pip-version-check --group integrations
