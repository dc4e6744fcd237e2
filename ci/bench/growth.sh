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

# measure SIZE TIMES COMMAND PATH: notes the mean seconds of so many runs, and their peak KiB. N in the path is the size.
measure() {
  local start=$EPOCHREALTIME
  for _ in $(seq "$2"); do
    command time --format %M --append --output "$3-$1.KiB" lblab "$3" "${4/N/$1}" >/dev/null
  done
  awk -v all="$(since "$start")" -v times="$2" 'BEGIN { print all / times }' >>"$3-$1.s"
}

bench_growth() {
  local pair command path unit small large
  make_input 100
  make_input 1000
  for pair in "check manifests-N.yaml" "lint features-N"; do
    read -r command path <<<"$pair"
    # Both sizes get the same share of each round, and so of the machine's slow moments.
    for _ in 1 2 3 4 5; do
      measure 100 10 "$command" "$path"
      measure 1000 1 "$command" "$path"
    done
    for unit in s KiB; do
      small=$(median <"$command-100.$unit") large=$(median <"$command-1000.$unit")
      say "$command: $small $unit, then $large $unit"
      quotient "$large" "$small" >>growth
    done
  done
  ratio growth "$(sort -g growth | tail -n 1)" 1 "at worst"
}
