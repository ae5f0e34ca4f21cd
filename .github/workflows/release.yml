name: release

# Never on a pull request: this is the only workflow that reaches the GPU runners.
on:
  push:
    tags: ["v*"]

permissions: {}

concurrency:
  group: release

env:
  WITH: ${{ vars.WITH }} # Your own patch sets, as folders of this repository.

jobs:
  plan:
    name: List the wheels
    runs-on: ubuntu-24.04
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - id: list
        run: |
          matrix=$(make -s matrix JSON=1)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
        env:
          RELEASES: ${{ vars.RELEASES || 'all' }}

  build:
    name: Build ${{ matrix.id }}
    needs: plan
    runs-on: ${{ matrix.from == 'source' && vars.SOURCE_RUNNER || 'ubuntu-24.04' }}
    timeout-minutes: ${{ matrix.from == 'source' && 720 || 30 }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      TF: ${{ matrix.tf }}
      KERAS: ${{ matrix.keras }}
      CUDA: ${{ matrix.cuda }}
      CUDNN: ${{ matrix.cudnn }}
      PY: ${{ matrix.py }}
      FROM: ${{ matrix.from }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: make wheel ENGINE=docker
        env:
          ARCHS: ${{ matrix.archs }}
          BAZEL_ARGS: ${{ matrix.from == 'source' && vars.BAZEL_ARGS || '' }}
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        with:
          name: wheels-${{ matrix.id }}
          path: dist/*/*.whl
          compression-level: 0
          if-no-files-found: error
          retention-days: 3 # For a run that fails. One that publishes deletes them.

  verify:
    name: Verify ${{ matrix.id }}
    needs: [plan, build]
    # Each stack's label goes on runners whose GPU its CUDA supports.
    runs-on: [self-hosted, gpu, "${{ matrix.stack }}"]
    timeout-minutes: 120
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      TF: ${{ matrix.tf }}
      KERAS: ${{ matrix.keras }}
      CUDA: ${{ matrix.cuda }}
      CUDNN: ${{ matrix.cudnn }}
      PY: ${{ matrix.py }}
      FROM: ${{ matrix.from }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - uses: actions/download-artifact@37930b1c2abaa49bbe596cd826c3c89aef350131 # v7.0.0
        with:
          name: wheels-${{ matrix.id }}
          path: dist
      - run: make verify DEVICE=gpu ENGINE=docker
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: ${{ !cancelled() }}
        with:
          name: report-${{ matrix.id }}
          path: |
            dist/*/*.report.json
            dist/*/*.junit.xml
          retention-days: 3

  publish:
    name: Publish and attest
    needs: verify
    # It holds every wheel of the tag at once; see docs/release.md.
    runs-on: ${{ vars.PUBLISH_RUNNER || 'ubuntu-24.04' }}
    environment: release
    permissions:
      actions: read # To download the wheels.
      attestations: write # To store the attestations.
      contents: write # To create the release.
      id-token: write # To sign the attestations.
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - run: ci/free-disk
      # In turns, because several builds hold the same Keras wheel.
      - run: ci/download-artifacts
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
      - run: ci/publish-reported
        env:
          INDEX: ${{ vars.INDEX }}
          RELEASES: ${{ vars.RELEASES || 'all' }}
          TFWHEEL_INDEX_USERNAME: ${{ secrets.INDEX_USERNAME }}
          TFWHEEL_INDEX_PASSWORD: ${{ secrets.INDEX_PASSWORD }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          AWS_DEFAULT_REGION: ${{ vars.AWS_REGION || 'us-east-1' }}
      # A private repository has attestations only on Enterprise Cloud, and says so with ATTEST.
      - if: ${{ !github.event.repository.private || vars.ATTEST == 'true' }}
        uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        with:
          subject-checksums: dist/release/SHA256SUMS
      - run: ci/attach-artifacts
        env:
          GH_TOKEN: ${{ github.token }}

  tidy:
    name: Delete the run's artifacts
    needs: publish
    runs-on: ubuntu-24.04
    permissions:
      actions: write # To delete them.
    steps:
      - run: |
          ids=$(gh api --paginate "repos/$GH_REPO/actions/runs/$GITHUB_RUN_ID/artifacts" --jq '.artifacts[].id')
          for id in $ids; do gh api --method DELETE "repos/$GH_REPO/actions/artifacts/$id"; done
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
