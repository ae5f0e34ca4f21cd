#!/usr/bin/env bash
# The runner calls this before each job. A pull request can name a runner's labels in a workflow
# of its own, so the runner itself refuses everything but the release workflow on a pushed tag.
set -euo pipefail
wanted="${TFWHEEL_REPOSITORY:?}/.github/workflows/release.yml@refs/tags/"
if [[ ${GITHUB_EVENT_NAME:-} != push || ${GITHUB_WORKFLOW_REF:-} != "$wanted"* ]]; then
  echo "This GPU runner takes only tagged releases of $TFWHEEL_REPOSITORY." >&2
  exit 1
fi
