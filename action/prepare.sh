#!/usr/bin/env bash
# The Action's first step. Outputs `status` if there is nothing to do, and `python` if the runner has one that will do.
set -euo pipefail

if [ -z "${HANDOFF_CONFIG:-}${PROMETHEUS_URL:-}${ALERTMANAGER_URL:-}" ] && [ ! -e handoff.toml ]; then
  message='No handoff was drafted: there is no handoff.toml, and neither PROMETHEUS_URL nor ALERTMANAGER_URL is set.'
  message+=' Run `handoff init` and commit what it writes, or add those two secrets.'
  echo "$message" >>"$GITHUB_STEP_SUMMARY"
  echo 'status=unconfigured' >>"$GITHUB_OUTPUT"
  # A fresh copy of this repository is expected to have no config. Anywhere else, a green run would be a lie.
  if [ "$GITHUB_ACTION_PATH" -ef "$GITHUB_WORKSPACE" ]; then
    echo "::warning::$message"
    exit 0
  fi
  echo "::error::$message If the file exists, check the repository out before this step."
  exit 2
fi

# Debian and Ubuntu ship ensurepip and pip apart from Python. The install needs one of them, and pip from 22.3 on.
will_do() {
  "$1" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' &&
    { "$1" -I -c 'import ensurepip' || "$1" -I -m pip --python "$(command -v "$1")" --version; }
}

for name in python3 python3.15 python3.14 python3.13 python3.12 python3.11; do
  if will_do "$name" >/dev/null 2>&1; then
    echo "python=$(command -v "$name")" >>"$GITHUB_OUTPUT"
    break
  fi
done
