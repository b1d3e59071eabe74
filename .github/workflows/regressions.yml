# A pull request is compared with its base. Once a week the default branch is compared with the
# last tag, which catches drift made of steps too small to fail one by one.
name: regressions

on:
  pull_request:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: regressions-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - run: python -m pip install ".[bench]"
      - name: Compare
        run: |
          if [ "$GITHUB_EVENT_NAME" = pull_request ]; then
            base=HEAD^1  # HEAD is the pull request merged into its base
          elif ! base=$(git describe --tags --abbrev=0); then
            echo "::error::There is no tag to compare with. Tag a release first."
            exit 2
          fi
          # A commit declares an intended slowdown with the trailer "Accept-Slowdown: PATTERN".
          mapfile -t accepted < <(
            git log --format='%(trailers:key=Accept-Slowdown,valueonly)' "$base..HEAD" | grep .
          )
          fastreg check "$base" HEAD "${accepted[@]/#/--accept=}" \
            --json build/check.json --markdown build/check.md
      - name: Show the verdicts
        if: ${{ !cancelled() && hashFiles('build/check.md') != '' }}
        run: cat build/check.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: check
          path: build/check.*
