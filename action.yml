name: lblab
description: Runs lblab scenarios on a kind cluster, and reports them in the job

inputs:
  paths:
    description: Feature files or folders, between spaces. `builtin:` is the built-in catalogue
    default: features
  provider:
    description: Only this provider's scenarios, or `none`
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
    - name: Run the scenarios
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
        read -ra paths <<<"$PATHS"
        "$GITHUB_ACTION_PATH/ci/lab" run "${paths[@]}" --out lblab-out --shard "$SHARD" \
          ${PROVIDER:+--provider "$PROVIDER"} ${KUBERNETES:+--kubernetes "$KUBERNETES"} \
          ${CERT_MANAGER:+--cert-manager "$CERT_MANAGER"}
    - if: always()
      shell: bash
      run: if [ -f lblab-out/summary.md ]; then cat lblab-out/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
    - if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: lblab-out
