#!/usr/bin/env bash
# Installs this checkout of handoff, with every download checked against its hash. Outputs `program`.
set -euo pipefail

case "${HANDOFF_EXTRAS:-}" in
  '') requirements=runtime ;;
  bedrock | vertex) requirements=cloud ;;
  *)
    echo '::error::Nothing was installed: the input extras must be bedrock, vertex or empty.'
    exit 2
    ;;
esac

# Python imports from the working directory, and the caller's repository is no place to import pip from.
cd "$RUNNER_TEMP"
venv=$(mktemp -d "$RUNNER_TEMP/handoff.XXXXXX")
"$HANDOFF_PYTHON" -m venv "$venv"
install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-compile)
"${install[@]}" --require-hashes -r "$GITHUB_ACTION_PATH/requirements/$requirements.txt"
# The build backend is among the hashed requirements, so this downloads nothing.
"${install[@]}" --no-deps --no-build-isolation "$GITHUB_ACTION_PATH"
echo "program=$venv/bin/handoff" >>"$GITHUB_OUTPUT"
