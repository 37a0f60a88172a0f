name: dslcheck
description: Check CuTe DSL kernels against every release that their requirements allow.
branding:
  icon: check-circle
  color: green

inputs:
  args:
    description: Arguments for `dslcheck check`, quoted as in a shell.
    default: ""
  working-directory:
    description: The folder to run in.
    default: .
  snapshot:
    description: Whether to record the releases that dslcheck does not know yet, before the check.
    default: "false"
  sarif-file:
    description: A file to write the findings to, for code scanning.
    default: ""
  wheel:
    description: The path or URL of a built wheel. By default the action builds one, and caches it.
    default: ""

runs:
  using: composite
  steps:
    # The one version that every DSL release supports. The job's own Python stays as it is, so
    # each step names the folder of this one's library, which a container job needs to find it.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - id: source
      if: inputs.wheel == ''
      shell: bash
      env:
        DSLCHECK_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${DSLCHECK_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$DSLCHECK_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" identify

    - id: cache
      if: inputs.wheel == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.source.outputs.wheels }}
        key: dslcheck-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - id: install
      shell: bash
      env:
        DSLCHECK_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_WHEEL: ${{ inputs.wheel }}
      run: |
        export LD_LIBRARY_PATH="${DSLCHECK_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$DSLCHECK_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" install

    # Now, since a cache's own last step does not run in a job whose check failed.
    - if: inputs.wheel == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.source.outputs.wheels }}
        key: ${{ steps.cache.outputs.cache-primary-key }}

    - id: check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        DSLCHECK_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
      run: |
        export LD_LIBRARY_PATH="${DSLCHECK_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$DSLCHECK_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" check
