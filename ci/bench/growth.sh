# shellcheck shell=bash
# `check` and `lint` on ten times the input. The figure is the worst of their four ratios of time and memory.
: "${here:?}"

make_input() {
  local copy manifests feature
  manifests=$(<"$here/../../tests/fixtures/traefik.yaml")
  feature=$(<"$here/../../features/digitalocean/hairpin.feature")
  mkdir "features-$1"
  for copy in $(seq "$1"); do echo "${feature//shop/shop$copy}" >"features-$1/$copy.feature"; done
  for copy in $(seq $((10 * $1))); do printf '%s\n---\n' "${manifests//traefik/traefik$copy}"; done >"manifests-$1.yaml"
}

# measure ARGS…: the medians of seconds and of KiB.
measure() {
  local start
  rm -f seconds kibibytes
  for _ in 1 2 3 4 5; do
    start=$EPOCHREALTIME
    command time --format %M --append --output kibibytes lblab "$@" >/dev/null
    since "$start" >>seconds
  done
  echo "$(median <seconds) $(median <kibibytes)"
}

bench_growth() {
  local command small large
  make_input 100
  make_input 1000
  for command in "check manifests-N.yaml" "lint features-N"; do
    read -ra small <<<"${command/N/100}"
    read -ra large <<<"${command/N/1000}"
    read -ra small <<<"$(measure "${small[@]}")"
    read -ra large <<<"$(measure "${large[@]}")"
    say "${command% *}: ${small[0]} s and ${small[1]} KiB, then ${large[0]} s and ${large[1]} KiB"
    quotient "${large[0]}" "${small[0]}" >>growth
    quotient "${large[1]}" "${small[1]}" >>growth
  done
  ratio growth "$(sort -g growth | tail -n 1)" 1 "at worst"
}
