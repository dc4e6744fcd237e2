# shellcheck shell=bash
# `check`, `explain` and `lint` on ten times the input. The figure is the worst of their ratios of time and memory.

# measure INPUT TIMES ARGUMENT…: notes the mean seconds and peak KiB of so many runs of `lblab ARGUMENT… INPUT`.
measure() {
  local start=$EPOCHREALTIME
  for _ in $(seq "$2"); do
    succeed time --format %M --append --output "$1.KiB" lblab "${@:3}" "$1"
  done
  awk -v all="$(since "$start")" -v times="$2" 'BEGIN { print all / times }' >>"$1.s"
}

# grow SHAPE SIZE ROUNDS TIMES ARGUMENT…: a round runs so many times on this size, and once on ten times the size.
grow() {
  local unit small large
  "make_$1" "$2"
  "make_$1" $((10 * $2))
  # Both sizes take part in each round, and so in the machine's slow moments.
  for _ in $(seq "$3"); do
    measure "$1-$2" "$4" "${@:5}"
    measure "$1-$((10 * $2))" 1 "${@:5}"
  done
  for unit in s KiB; do
    small=$(median <"$1-$2.$unit") large=$(median <"$1-$((10 * $2)).$unit")
    say "$5 on $1: $small $unit, then $large $unit"
    quotient "$large" "$small" >>growth
  done
}

bench_growth() {
  grow manifests 1000 5 10 check
  grow features 100 5 10 lint
  grow hosts 500 5 10 explain --file
  # These start kustomize or Helm, and are too slow for as many rounds. A build that was left out would flatter them.
  grow flux 40 3 2 check --deny unchecked
  grow environments 20 3 2 check --deny unchecked
  ratio growth "$(sort -g growth | tail -n 1)" 1 "at worst"
}
