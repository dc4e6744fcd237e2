# shellcheck shell=bash
# `check` on a repository of kustomize overlays, against a loop that only builds them.

# build_each FOLDER: with the program that lblab chooses.
build_each() {
  local overlay build=(kubectl kustomize)
  ! has kustomize || build=(kustomize build)
  for overlay in "$1"/overlays/*; do succeed "${build[@]}" "$overlay"; done
}

# repository_round FOLDER: prints a round's ratio, and its two times.
repository_round() {
  local start=$EPOCHREALTIME ours loop
  # A build that was left out would flatter lblab.
  succeed lblab check --deny unchecked "$1"
  ours=$(since "$start") start=$EPOCHREALTIME
  build_each "$1"
  loop=$(since "$start")
  echo "$(quotient "$ours" "$loop") $ours $loop"
}

bench_repository() {
  local ours loop
  make_overlays 400
  for _ in 1 2 3; do repository_round overlays-400; done >repository
  read -r _ ours loop < <(median <repository)
  ratio repository "$ours" "$loop" s
}
