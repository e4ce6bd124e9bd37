# shellcheck shell=bash
# Sourced by the tests that need packages from PyPI.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/tollbridge-tests

# Installs the requirements.txt of a test's folder into the cache, and puts those programs first on the PATH.
use_python_packages() {
  local venv
  venv=$cache/$(basename "$1")/venv
  if ! cmp --silent "$1/requirements.txt" "$venv/.installed"; then
    python3 -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$1/requirements.txt"
    cp "$1/requirements.txt" "$venv/.installed"
  fi
  PATH=$venv/bin:$PATH
}
