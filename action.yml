name: fastreg check
description: Compare a pull request's benchmarks with its base, and keep one comment up to date.

inputs:
  base:
    description: What to compare HEAD with. By default, where the pull request left its base branch.
    default: ""
  arguments:
    description: More arguments of `fastreg check`, one a line, such as --bench=parse.
    default: ""
  working-directory:
    description: The folder in which to run it.
    default: "."
  name:
    description: Tells this comment from that of another job in the same pull request.
    default: ${{ github.job }}
  token:
    description: The token of a workflow or an app, for the comment. If empty, none is written.
    default: ${{ github.token }}

outputs:
  json:
    description: The path of the result as JSON.
    value: ${{ steps.install.outputs.folder }}/check.json

# Inputs reach the scripts as variables, never as part of their text.
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      run: |
        folder=$(mktemp -d "$RUNNER_TEMP/fastreg.XXXXXX")
        cd "$folder" || exit 2  # away from the project's own modules and settings for uv
        python3 -m venv venv
        venv/bin/python -m pip install --quiet uv
        venv/bin/uv pip install --quiet --python venv "${GITHUB_ACTION_PATH}[bench]"
        echo "folder=$folder" >> "$GITHUB_OUTPUT"
    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        FOLDER: ${{ steps.install.outputs.folder }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        if [ -z "$BASE$GITHUB_BASE_REF" ]; then
          echo "::error::This is not a pull request, so the input 'base' is needed."
          exit 2
        fi
        arguments=(--json "$FOLDER/check.json" --markdown "$FOLDER/check.md")
        while IFS= read -r line; do
          if [ -n "$line" ]; then arguments+=("$line"); fi
        done <<< "$ARGUMENTS"
        if [ -n "$BASE" ]; then
          arguments+=(-- "$BASE" HEAD)
        else
          arguments+=(-- "origin/$GITHUB_BASE_REF...HEAD")
        fi
        # The runner must not take a benchmark's name or output for one of its commands.
        resume=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$resume"
        trap 'echo "::$resume::"' EXIT
        "$FOLDER/venv/bin/python" -P -m fastreg check "${arguments[@]}" 2>&1
    - id: publish
      if: ${{ !cancelled() && steps.install.outcome == 'success' }}
      shell: bash
      env:
        FOLDER: ${{ steps.install.outputs.folder }}
        NAME: ${{ inputs.name }}
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        "$FOLDER/venv/bin/python" -P -m fastreg.gate.github "$FOLDER/check.md" "$NAME"
