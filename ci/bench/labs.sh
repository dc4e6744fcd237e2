# shellcheck shell=bash
# The time to a verdict, cold and warm, and the whole suite.

# Seconds until one issuance scenario has passed. The lab's removal comes after the verdict.
time_to_verdict() {
  local start=$EPOCHREALTIME line
  lblab run builtin:digitalocean --name 'The hostname annotation keeps' |
    while read -r line; do [[ $line != pass* ]] || since "$start"; done
}

# What a person would type, one step after another. It leaves out the agent and Pebble, which favours it.
stock_set_up() {
  local name=$1 part image node values=() patches='' chart=(oci://quay.io/jetstack/charts/cert-manager)
  if [ "${LBLAB_IMAGES:-}" = packages ]; then
    chart=("$LBLAB_CACHE/packages/chart")
    patches='networking: {disableDefaultCNI: true}
kubeadmConfigPatches:
  - "{kind: KubeletConfiguration, cgroupDriver: cgroupfs}"
  - "{kind: ClusterConfiguration, etcd: {local: {imageTag: 3.5.16-0}}}"'
  fi
  kind create cluster --name "$name" --kubeconfig stock.kubeconfig --image "$(lblab images --list node)" --wait 5m --config - <<CONFIG
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
$patches
CONFIG
  for part in controller webhook cainjector acmesolver nginx traefik; do
    image=$(lblab images --list "$part")
    docker save --output image.tar "$image"
    for node in $(kind get nodes --name "$name"); do
      docker exec --interactive "$node" ctr --namespace k8s.io images import - <image.tar
    done
    values+=(--set "${part#controller}.image.repository=${image%:*},${part#controller}.image.tag=${image##*:}")
  done
  values=("${values[@]/#.image/image}")
  helm --kubeconfig stock.kubeconfig install cert-manager "${chart[@]}" --namespace cert-manager --create-namespace \
    --set crds.enabled=true,startupapicheck.enabled=false "${values[@]/,.image/,image}" --wait
}

bench_verdict() {
  local cold warm lab start stock name=lblab-stock-$$
  lblab images >/dev/null
  cold=$(time_to_verdict)
  lab=$(lblab up | grep -o 'LBLAB_LAB=.*' | cut -d= -f2)
  undo+=("lblab down $lab")
  warm=$(time_to_verdict)
  lblab down "$lab" >&2

  undo+=("kind delete cluster --name $name --kubeconfig stock.kubeconfig")
  start=$EPOCHREALTIME
  quietly stock_set_up "$name"
  # The scenario's own steps come on top, and take what they take on a warm lab.
  stock=$(awk -v a="$(since "$start")" -v b="$warm" 'BEGIN { print a + b }')
  kind delete cluster --name "$name" --kubeconfig stock.kubeconfig
  ratio cold "$cold" "$stock" s
  ratio warm "$warm" "$stock" s
}

bench_suite() {
  local start=$EPOCHREALTIME together
  quietly lblab run builtin:
  together=$(since "$start")
  start=$EPOCHREALTIME
  quietly lblab run builtin: --jobs 1
  ratio suite "$together" "$(since "$start")" s
}
