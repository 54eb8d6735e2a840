name: Jumar
description: Judge a pull request by the checks and the test suite of its base.
branding:
  icon: chevrons-up
  color: green

inputs:
  mode:
    description: shadow only reports, warn also annotates, and enforce fails the job.
    default: enforce
  base:
    description: The commit that the checks and the suite come from. By default, the pull request's base.
    default: ""
  approval-label:
    description: The label whose adding approves that commit's findings and changes to the suite. Empty turns this off.
    default: suite-approved
  self-approval:
    description: With true, the pull request's author may add that label.
    default: "false"
  hold:
    description: The codes of the findings that need a reviewer's approval, or default. Others are only annotated.
    default: ""
  same-behaviour:
    description: With true, the change is a refactor, and every difference in behaviour needs approval.
    default: "false"
  findings-seconds:
    description: How long to look for findings; 0 looks for none. By default three runs of the checks, at least 30.
    default: ""
  unconfined-findings:
    description: With true, varied calls and mutants run even where no sandbox confines them.
    default: "false"
  challenge:
    description: With true, the base's [challenger], or else its [agent], tries to expose faults with tests.
    default: "false"
  challenger-command:
    description: A shell line to use as the challenger.
    default: ""
  python:
    description: The Python, 3.11 or newer, that runs Jumar. By default the action sets up its own. The checks do not use it.
    default: ""

outputs:
  verdict:
    description: admitted, rejected, escalated or abstained. Empty after bad input.
    value: ${{ steps.verify.outputs.verdict }}
  reason:
    description: The reason's code.
    value: ${{ steps.verify.outputs.reason }}
  receipt:
    description: The path of the receipt.
    value: ${{ steps.verify.outputs.receipt }}

# Expressions stand only in `env`, so no input and no field of an event is ever read as shell.
# Python's -I keeps the pull request's files out of its imports.
runs:
  using: composite
  steps:
    - id: python
      name: Set up Python for Jumar
      if: inputs.python == ''
      continue-on-error: true # the next step then tries the runner's own
      uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
      with:
        python-version: "3.14"
        update-environment: false # the checks keep the project's Python

    - id: install
      name: Install Jumar
      shell: bash
      env:
        ACTION_MODE: ${{ inputs.mode }}
        ACTION_PYTHON: ${{ inputs.python }}
        ACTION_OWN_PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        give_up() {
          echo "::error title=Jumar::$1"
          case $ACTION_MODE in shadow | warn) exit 0 ;; *) exit 4 ;; esac
        }
        is_recent() { "$1" -I -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

        python=${ACTION_PYTHON:-$ACTION_OWN_PYTHON}
        [ -n "$ACTION_PYTHON" ] || is_recent "$python" || python=python3
        is_recent "$python" || give_up "Jumar needs Python 3.11 or newer. Name one in the input 'python'."

        # Not on PATH, where it would take the place of the project's Python.
        "$python" -I -m venv "$RUNNER_TEMP/jumar" || give_up "Python could not make a virtual environment."
        cd "$GITHUB_ACTION_PATH"
        export PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt
        "$RUNNER_TEMP/jumar/bin/pip" install --quiet --disable-pip-version-check . ||
          give_up "pip could not install Jumar. Its error is above."
        echo "installed=true" >> "$GITHUB_OUTPUT"

    - id: verify
      name: Verify
      if: steps.install.outputs.installed == 'true'
      shell: bash
      env:
        ACTION_MODE: ${{ inputs.mode }}
        ACTION_BASE: ${{ inputs.base }}
        ACTION_LABEL: ${{ inputs.approval-label }}
        ACTION_SELF_APPROVAL: ${{ inputs.self-approval }}
        ACTION_HOLD: ${{ inputs.hold }}
        ACTION_SAME_BEHAVIOUR: ${{ inputs.same-behaviour }}
        ACTION_FINDINGS_SECONDS: ${{ inputs.findings-seconds }}
        ACTION_UNCONFINED_FINDINGS: ${{ inputs.unconfined-findings }}
        ACTION_CHALLENGE: ${{ inputs.challenge }}
        ACTION_CHALLENGER_COMMAND: ${{ inputs.challenger-command }}
      run: |
        "$RUNNER_TEMP/jumar/bin/python" -I -m jumar.cli.action
