name: lblab
description: Runs lblab scenarios or rehearses a pull request on a kind cluster, or checks manifests with no cluster, and reports in the job

inputs:
  command:
    description: "`run` for scenarios, `rehearse` for a change, or `check` for manifests"
    default: run
  paths:
    description: >-
      Files or folders, between spaces or on lines of their own. A path with a space needs a line of its own. The
      default is `features` for `run`, where `builtin:` is the built-in catalogue, and otherwise the whole repository.
      `rehearse` takes one cluster or topology
    default: ""
  from:
    description: >-
      The revision that is deployed, which the checkout must have. For `rehearse` the default is the base of the pull
      request. With it, `check` fails only for what is new
    default: ""
  provider:
    description: For `run`, only this provider's scenarios, or `none`. Otherwise the cloud to assume
    default: ""
  check-options:
    description: More flags for `check`, between spaces or on several lines, such as `--deny warnings`
    default: ""
  rehearse-options:
    description: More flags for `rehearse`, such as `--fetch --node-subnet 10.0.0.0/24`
    default: ""
  shard:
    description: I/N
    default: 1/1
  kubernetes:
    description: A kindest/node version
    default: ""
  cert-manager:
    description: A cert-manager version
    default: ""
  artifact:
    description: The name under which the reports are uploaded. It must differ between the jobs of a run
    default: lblab-report
  archive:
    description: The address of a release's archive. Without it, the action compiles lblab
    default: ""
  archive-sha256:
    description: The archive's SHA-256 checksum. An archive is refused without it
    default: ""

runs:
  using: composite
  steps:
    - id: build
      if: inputs.archive == ''
      shell: bash
      run: echo "key=$(cd "$GITHUB_ACTION_PATH" && sha256sum Cargo.lock | cut -c1-16)" >>"$GITHUB_OUTPUT"
    - if: inputs.archive == ''
      uses: actions/cache@v5
      with:
        path: |
          ~/.cargo/registry
          ${{ runner.temp }}/lblab-target
        key: lblab-${{ runner.os }}-${{ runner.arch }}-${{ steps.build.outputs.key }}
    - name: Refuse an unknown command
      if: inputs.command != 'run' && inputs.command != 'check' && inputs.command != 'rehearse'
      shell: bash
      run: echo "::error::the input command is not run, rehearse or check" && exit 2
    - name: Run lblab
      shell: bash
      env:
        CARGO_TARGET_DIR: ${{ runner.temp }}/lblab-target
        RUSTUP_TOOLCHAIN: 1.95.0
        LBLAB_ARCHIVE: ${{ inputs.archive }}
        LBLAB_ARCHIVE_SHA256: ${{ inputs.archive-sha256 }}
        COMMAND: ${{ inputs.command }}
        PATHS: ${{ inputs.paths }}
        PROVIDER: ${{ inputs.provider }}
        OPTIONS: ${{ inputs.check-options }}
        REHEARSE_OPTIONS: ${{ inputs.rehearse-options }}
        FROM: ${{ inputs.from }}
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        SHARD: ${{ inputs.shard }}
        KUBERNETES: ${{ inputs.kubernetes }}
        CERT_MANAGER: ${{ inputs.cert-manager }}
      run: '"$GITHUB_ACTION_PATH/ci/action"'
    - if: always() && inputs.command != 'check'
      shell: bash
      run: if [ -f lblab-out/summary.md ]; then cat lblab-out/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
    - if: always() && inputs.command != 'check'
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact }}
        path: lblab-out
        if-no-files-found: ignore
