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
  since:
    description: Whether a pull request fails only on what it made worse.
    default: "false"
  verify:
    description: Whether to compile the project's tests on real releases too. It needs no GPU.
    default: "false"
  verify-args:
    description: More arguments for `dslcheck verify --pytest --compile-only`, quoted as in a shell.
    default: ""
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
        INPUT_SINCE: ${{ inputs.since }}
        INPUT_SNAPSHOT: ${{ inputs.snapshot }}
      run: |
        export LD_LIBRARY_PATH="${DSLCHECK_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$DSLCHECK_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" check

    - id: installs
      if: ${{ !cancelled() && inputs.verify == 'true' && steps.install.outcome == 'success' }}
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/dslcheck/cache/installs
        key: dslcheck-installs-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-
        restore-keys: dslcheck-installs-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-

    - id: verify
      if: ${{ !cancelled() && steps.installs.outcome == 'success' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        DSLCHECK_PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_VERIFY_ARGS: ${{ inputs.verify-args }}
      run: |
        export LD_LIBRARY_PATH="${DSLCHECK_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$DSLCHECK_PYTHON" "$GITHUB_ACTION_PATH/scripts/action.py" verify

    # The key names what is installed, so the cache is saved again only when that has changed.
    - if: ${{ !cancelled() && steps.verify.outputs.digest != '' && !endsWith(steps.installs.outputs.cache-matched-key, steps.verify.outputs.digest) }}
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/dslcheck/cache/installs
        key: ${{ steps.installs.outputs.cache-primary-key }}${{ steps.verify.outputs.digest }}
