# shellcheck shell=bash
# The suite that `lblab init` writes for Traefik's official chart, against the same with an earlier lblab.

# With these a rollout and a drain lose no request, so that every scenario runs to its end.
chart_values() {
  cat <<'VALUES'
deployment:
  replicas: 2
  lifecycle: {preStop: {sleep: {seconds: 10}}}
readinessProbe: {initialDelaySeconds: 5}
service:
  annotations: {load-balancer.hetzner.cloud/uses-proxyprotocol: "true"}
ports:
  web: {proxyProtocol: {trustedIPs: [10.20.0.0/24, 10.244.0.0/16]}}
  websecure: {proxyProtocol: {trustedIPs: [10.20.0.0/24, 10.244.0.0/16]}}
VALUES
}

# chart_seconds NAME PROGRAM: each program writes its own suite, and starts its own lab.
chart_seconds() {
  local start
  succeed "$2" images node tools pebble
  # shellcheck disable=SC2016 # lblab fills the variable in.
  succeed "$2" init "$1" --chart "$LBLAB_BENCH_CHART" --values values.yaml --provider hetzner \
    --replace-image 'traefik=${lab.image.traefik}'
  start=$EPOCHREALTIME
  succeed "$2" run "$1" --out "${here:?}/../../lblab-out/bench-$1"
  since "$start"
}

bench_chart() {
  local ours baseline
  if [ -z "${LBLAB_BENCH_CHART:-}" ] || [ -z "${LBLAB_BENCH_BASELINE:-}" ]; then
    say "chart: skipped, since it needs LBLAB_BENCH_CHART (Traefik's chart) and LBLAB_BENCH_BASELINE (an earlier lblab)"
    return
  fi
  [[ $LBLAB_BENCH_CHART = /* && $LBLAB_BENCH_BASELINE = /* ]] ||
    die "LBLAB_BENCH_CHART and LBLAB_BENCH_BASELINE must be absolute paths"
  chart_values >values.yaml
  chart_seconds chart lblab >ours.seconds
  chart_seconds chart-baseline "$LBLAB_BENCH_BASELINE" >baseline.seconds
  read -r ours <ours.seconds
  read -r baseline <baseline.seconds
  ratio chart "$ours" "$baseline" s
}
