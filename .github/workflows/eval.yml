name: Evaluate the model

on:
  workflow_dispatch:
    inputs:
      model:
        description: The model to score. Empty scores the one in the config.
        default: ""
      path:
        description: A folder of records, such as handoffs. Empty scores the bundled shifts.
        default: ""
      last:
        description: Score at most this many of the newest shifts
        default: "40"

permissions: {}

concurrency:
  group: eval
  cancel-in-progress: false

jobs:
  eval:
    name: Score the model
    runs-on: ubuntu-24.04
    timeout-minutes: 100
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Install
        run: make install
      - name: Score
        shell: bash
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          MODEL: ${{ inputs.model }}
          RECORDS: ${{ inputs.path }}
          LAST: ${{ inputs.last }}
        run: |
          if [ -z "$ANTHROPIC_API_KEY" ]; then
            echo "::error::Nothing was scored: add the repository secret ANTHROPIC_API_KEY."
            exit 1
          fi
          status=0
          .venv/bin/handoff eval --composer model --model "$MODEL" --last "$LAST" -- ${RECORDS:+"$RECORDS"} |
            tee "$RUNNER_TEMP/scores.txt" || status=$?
          # Indented, so that the summary shows it as it is.
          sed 's/^/    /' "$RUNNER_TEMP/scores.txt" >> "$GITHUB_STEP_SUMMARY"
          exit "$status"
