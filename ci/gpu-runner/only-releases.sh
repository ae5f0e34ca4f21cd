#!/usr/bin/env bash
# The runner calls this before each job. A pull request can name a runner's labels in a workflow
# of its own, so the runner itself refuses everything but the release workflow on a pushed tag.
set -u
repository=${TFWHEEL_REPOSITORY:-}
wanted="$repository/.github/workflows/release.yml@refs/tags/"
if [[ -n $repository && ${GITHUB_EVENT_NAME:-} == push && ${GITHUB_WORKFLOW_REF:-} == "$wanted"* ]]; then
  exit 0
fi
echo "This GPU runner takes only tagged releases of TFWHEEL_REPOSITORY=$repository." >&2

# After a failed hook the runner still runs steps marked `if: always()`. So end the job's worker,
# which runs every step. The listener above it lives on, and reports the job as failed.
process=$PPID
while [ "${process:-0}" -gt 1 ]; do
  if [ "$(cat "/proc/$process/comm")" = Runner.Worker ]; then
    kill -KILL "$process"
    break
  fi
  process=$(awk '$1 == "PPid:" { print $2 }' "/proc/$process/status")
done
exit 1
