name: lblab
description: Runs lblab scenarios on a kind cluster, or checks manifests with no cluster, and reports in the job

inputs:
  command:
    description: "`run` for scenarios, or `check` for manifests"
    default: run
  paths:
    description: >-
      Files or folders, between spaces. The default is `features` for `run`, where `builtin:` is the built-in catalogue,
      and the whole repository for `check`
    default: ""
  provider:
    description: For `run`, only this provider's scenarios, or `none`. For `check`, the cloud to assume
    default: ""
  check-options:
    description: More flags for `check`, between spaces, such as `--deny warnings`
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

runs:
  using: composite
  steps:
    - id: build
      shell: bash
      run: echo "key=$(cd "$GITHUB_ACTION_PATH" && sha256sum Cargo.lock | cut -c1-16)" >>"$GITHUB_OUTPUT"
    - uses: actions/cache@v4
      with:
        path: |
          ~/.cargo/registry
          ${{ runner.temp }}/lblab-target
        key: lblab-${{ runner.os }}-${{ runner.arch }}-${{ steps.build.outputs.key }}
    - name: Refuse an unknown command
      if: inputs.command != 'run' && inputs.command != 'check'
      shell: bash
      run: echo "::error::the input command is neither run nor check" && exit 2
    - name: Check the manifests
      if: inputs.command == 'check'
      shell: bash
      env:
        CARGO_TARGET_DIR: ${{ runner.temp }}/lblab-target
        RUSTUP_TOOLCHAIN: 1.95.0
        PATHS: ${{ inputs.paths }}
        PROVIDER: ${{ inputs.provider }}
        OPTIONS: ${{ inputs.check-options }}
      run: |
        rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
        read -rd "" -a words <<<"${PATHS:-.} $OPTIONS" || true
        "$GITHUB_ACTION_PATH/ci/lab" check "${words[@]}" --format github ${PROVIDER:+--provider "$PROVIDER"}
    - name: Run the scenarios
      if: inputs.command == 'run'
      shell: bash
      env:
        CARGO_TARGET_DIR: ${{ runner.temp }}/lblab-target
        RUSTUP_TOOLCHAIN: 1.95.0
        PATHS: ${{ inputs.paths }}
        PROVIDER: ${{ inputs.provider }}
        SHARD: ${{ inputs.shard }}
        KUBERNETES: ${{ inputs.kubernetes }}
        CERT_MANAGER: ${{ inputs.cert-manager }}
      run: |
        rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
        [ "$(sysctl -n fs.inotify.max_user_instances)" -ge 1024 ] || sudo sysctl fs.inotify.max_user_instances=1024
        read -ra paths <<<"${PATHS:-features}"
        "$GITHUB_ACTION_PATH/ci/lab" run "${paths[@]}" --out lblab-out --shard "$SHARD" \
          ${PROVIDER:+--provider "$PROVIDER"} ${KUBERNETES:+--kubernetes "$KUBERNETES"} \
          ${CERT_MANAGER:+--cert-manager "$CERT_MANAGER"}
    - if: always() && inputs.command == 'run'
      shell: bash
      run: if [ -f lblab-out/summary.md ]; then cat lblab-out/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
    - if: always() && inputs.command == 'run'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: lblab-out
