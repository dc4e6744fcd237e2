# shellcheck shell=bash
# The time to a verdict, cold and warm, and the whole suite.

# Seconds until one issuance scenario has passed. The lab's removal comes after the verdict.
time_to_verdict() {
  local start=$EPOCHREALTIME line
  lblab run builtin:digitalocean --name 'The hostname annotation keeps' |
    while read -r line; do [[ $line != pass* ]] || since "$start"; done
}

# The three stock_ steps are what a person would type. They leave out the agent and Pebble, which favours them.
stock_create() {
  local patches=''
  [ "${LBLAB_IMAGES:-}" != packages ] || patches='networking: {disableDefaultCNI: true}
kubeadmConfigPatches:
  - "{kind: KubeletConfiguration, cgroupDriver: cgroupfs}"
  - "{kind: ClusterConfiguration, etcd: {local: {imageTag: 3.5.16-0}}}"'
  kind create cluster --name "$1" --kubeconfig stock.kubeconfig --image "$(lblab images --list node)" --wait 5m --config - <<CONFIG
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
$patches
CONFIG
}

stock_load() {
  local part
  for part in controller webhook cainjector acmesolver nginx traefik; do
    docker save --output image.tar "$(lblab images --list "$part")"
    kind load image-archive --name "$1" image.tar
  done
}

stock_install() {
  local part image key values=() chart=oci://quay.io/jetstack/charts/cert-manager
  [ "${LBLAB_IMAGES:-}" != packages ] || chart=$LBLAB_CACHE/packages/chart
  for part in controller webhook cainjector acmesolver; do
    image=$(lblab images --list "$part")
    if [ $part = controller ]; then key=image; else key=$part.image; fi
    values+=(--set "$key.repository=${image%:*}" --set-string "$key.tag=${image##*:}")
  done
  helm --kubeconfig stock.kubeconfig install cert-manager "$chart" --namespace cert-manager --create-namespace \
    --set crds.enabled=true,startupapicheck.enabled=false "${values[@]}" --wait
}

bench_verdict() {
  local cold warm lab start step stock name=lblab-stock-$$
  lblab images >/dev/null
  cold=$(time_to_verdict)
  lab=$(lblab up | grep -o 'LBLAB_LAB=.*' | cut -d= -f2)
  undo+=("lblab down $lab")
  warm=$(time_to_verdict)
  lblab down "$lab" >&2

  undo+=("kind delete cluster --name $name --kubeconfig stock.kubeconfig")
  start=$EPOCHREALTIME
  for step in create load install; do
    quietly "stock_$step" "$name"
    say "stock: $step has ended at $(since "$start") s"
  done
  # The scenario's own steps come on top, and take what they take on a warm lab.
  stock=$(awk -v a="$(since "$start")" -v b="$warm" 'BEGIN { print a + b }')
  kind delete cluster --name "$name" --kubeconfig stock.kubeconfig
  ratio cold "$cold" "$stock" s
  ratio warm "$warm" "$stock" s
}

bench_suite() {
  # The reports outlast the benchmark: they say where the time went, or why a scenario failed.
  local start=$EPOCHREALTIME together out=${here:?}/../../lblab-out/bench
  quietly lblab run builtin: --out "$out/together"
  together=$(since "$start")
  start=$EPOCHREALTIME
  quietly lblab run builtin: --jobs 1 --out "$out/in-turn"
  ratio suite "$together" "$(since "$start")" s
}
