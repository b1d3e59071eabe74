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
  pull-requests: write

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
      - id: tag
        if: github.event_name != 'pull_request'
        run: |
          if ! name=$(git describe --tags --abbrev=0); then
            echo "::error::There is no tag to compare with. Tag a release first."
            exit 2
          fi
          echo "name=$name" >> "$GITHUB_OUTPUT"
      - id: check
        uses: ./
        with:
          base: ${{ steps.tag.outputs.name }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.check.outputs.json }}
        with:
          name: check
          path: ${{ steps.check.outputs.json }}
