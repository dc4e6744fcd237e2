# shellcheck shell=bash
# The time to a verdict, cold and warm, and the whole suite, each against what cannot be avoided.

# cert-manager's self check is five requests, 2 s apart.
self_check=8

# Seconds until one issuance scenario has passed. The lab's removal comes after the verdict.
time_to_verdict() {
  local start=$EPOCHREALTIME line
  lblab run builtin:digitalocean --name 'The hostname annotation keeps' |
    while read -r line; do [[ $line != pass* ]] || since "$start"; done
}

# bare_create NAME: until the control plane is ready, with nothing on it.
bare_create() {
  kind create cluster --name "$1" --kubeconfig bare.kubeconfig --image "$(lblab images --list node)" --wait 5m --config - <<CONFIG
kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
nodes: [{role: control-plane}, {role: worker}, {role: worker}]
CONFIG
}

# Prints a round's ratio, and its two times.
cold_round() {
  local start floor cold
  cold=$(time_to_verdict)
  start=$EPOCHREALTIME
  quietly bare_create "$1"
  floor=$(awk -v bare="$(since "$start")" -v check=$self_check 'BEGIN { print bare + check }')
  quietly kind delete cluster --name "$1" --kubeconfig bare.kubeconfig
  echo "$(quotient "$cold" "$floor") $cold $floor"
}

# A lab puts these back, and kind does not.
kernel_settings=(kernel.panic kernel.panic_on_oops vm.overcommit_memory fs.nr_open fs.file-max)

bench_verdict() {
  local cold floor lab name=lblab-bare-$$
  lblab images node tools pebble vault >/dev/null
  sysctl "${kernel_settings[@]}" >kernel.conf
  lab=$(lblab up | grep -o 'LBLAB_LAB=.*' | cut -d= -f2)
  undo+=("kind delete cluster --name $name --kubeconfig bare.kubeconfig" "lblab down $lab" "sysctl --load $PWD/kernel.conf")
  for _ in 1 2 3 4 5; do time_to_verdict; done >warm
  lblab down "$lab" >&2
  for _ in 1 2 3; do cold_round "$name"; done >cold
  read -r _ cold floor < <(median <cold)
  ratio cold "$cold" "$floor" s
  ratio warm "$(median <warm)" $self_check s
}

# Of the whole machine, since most of it is spent in containers.
busy_seconds() { awk -v tick="$(getconf CLK_TCK)" '$1 == "cpu" { print ($2 + $3 + $4 + $7 + $8) / tick }' /proc/stat; }

bench_suite() {
  local start busy wall
  lblab images node tools pebble vault >/dev/null
  start=$EPOCHREALTIME busy=$(busy_seconds)
  # The reports outlast the benchmark: they say where the time went, or why a scenario failed.
  quietly lblab run builtin: --tags 'not @metallb' --out "${here:?}/../../lblab-out/bench"
  wall=$(since "$start")
  busy=$(awk -v before="$busy" -v after="$(busy_seconds)" 'BEGIN { print after - before }')
  say "suite: the machine was busy for $busy CPU seconds"
  ratio suite "$wall" "$(quotient "$busy" "$(grep -c '^cpu[0-9]' /proc/stat)")" s
}
