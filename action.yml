name: residual-gate
description: Judges a model's errors against a policy, and shows the verdict on the pull request.

inputs:
  data:
    description: The evaluation table.
    required: false
  policy:
    description: The policy file. Default is gate.yaml, else the built-in policy.
    required: false
  args:
    description: Further flags of `gate check`, split as a shell would, but never expanded.
    required: false
  name:
    description: Tells this gate's comment and artifact from those of other gates. Default is the job, data and policy.
    required: false
  judge-by:
    description: Whose policy decides, that of the pull request (head) or of its base branch (base).
    default: head
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  upload:
    description: Whether to upload the output folder, which holds rows of the table, as a workflow artifact.
    default: "true"
  install:
    description: Whether to install the gate into the job's Python.
    default: "true"
  out:
    description: The output folder.
    default: gate-report
  token:
    description: Reads the base branch's policy, and writes the comment.
    default: ${{ github.token }}

outputs:
  verdict:
    description: pass, fail or error.
    value: ${{ steps.gate.outputs.verdict }}
  exit-code:
    description: The exit code of `gate check`, from 0 to 3.
    value: ${{ steps.gate.outputs.exit-code }}
  report:
    description: The output folder.
    value: ${{ steps.gate.outputs.report }}

runs:
  using: composite
  steps:
    - name: Install the gate
      if: inputs.install == 'true'
      shell: bash
      run: python -P -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Judge the model
      id: gate
      shell: bash
      # Inputs go through the environment, so that none is read as shell code.
      env:
        GATE_DATA: ${{ inputs.data }}
        GATE_POLICY: ${{ inputs.policy }}
        GATE_ARGS: ${{ inputs.args }}
        GATE_NAME: ${{ inputs.name }}
        GATE_JUDGE_BY: ${{ inputs.judge-by }}
        GATE_COMMENT: ${{ inputs.comment }}
        GATE_UPLOAD: ${{ inputs.upload }}
        GATE_OUT: ${{ inputs.out }}
        GATE_TOKEN: ${{ inputs.token }}
        PYTHONUTF8: "1"
      # -P keeps a folder named gate in the checkout from standing in for the package.
      run: python -P -m gate.cli.action

    - name: Upload the report
      if: steps.gate.outputs.upload == 'true'
      continue-on-error: true # the verdict alone decides the job
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.gate.outputs.artifact }}
        path: ${{ inputs.out }}
        overwrite: true

    - name: Exit as the gate did
      shell: bash
      env:
        CODE: ${{ steps.gate.outputs.exit-code }}
      run: exit "${CODE:-2}"
