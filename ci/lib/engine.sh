# shellcheck shell=bash
# A private Docker engine in a network namespace with no route out. Commands that overlap share it, and the last one
# to leave stops it.
: "${cache:?}"

# Socket paths are limited to about 100 bytes, so they cannot live in the cache.
engine_run=/run/lblab-$(printf '%s' "$cache" | sha256sum | cut -c1-8)

# Debian 12's engine asks for every capability, and so cannot start a privileged container on a host that lacks one.
# Debian 13's asks only for those it holds.
unpack_engine() {
  mkdir -p "$1"
  mmdebstrap --keyring="$DEBIAN_KEYRING" --variant=extract --include=docker.io,docker-cli trixie "$1/all"
  mkdir "$1/bin"
  find "$1"/all/usr/{bin,sbin} -type f \( -name dockerd -o -name docker-proxy -o -name docker \) -size +100k \
    -exec mv --target-directory "$1/bin" {} +
  rm -rf "${1:?}/all"
}

install_engine() {
  from_apt runc:runc iptables:iptables ip:iproute2
  unpacked_from_apt containerd
  install_mmdebstrap
  cached "$cache/engine" 1 "unpacking Debian 13's Docker engine" unpack_engine
  export PATH=$cache/engine/bin:$PATH
}

engine_pid() {
  local pid
  pid=$(cat "$engine_run/docker.pid" 2>/dev/null) && grep -qsF "$engine_run" "/proc/$pid/cmdline" && echo "$pid"
}

# join_engine DAEMON_JSON
# Descriptor 8 serialises starting and stopping. Descriptor 7 is held, shared, by every user of the engine.
join_engine() {
  unset DOCKER_CONTEXT
  export DOCKER_HOST=unix://$engine_run/docker.sock
  exec 8>"$cache/engine.turn" 7>"$cache/engine.users"
  flock 8
  flock --shared 7
  engine_pid >/dev/null || start_engine "$1"
  flock --unlock 8
}

leave_engine() {
  local pid
  flock 8
  if flock --exclusive --nonblock 7 && pid=$(engine_pid); then
    # Ctrl-C also ends a `tee` that reads this, and the broken pipe must not end us before the engine.
    (say "stopping the private Docker engine") || true
    kill "$pid"
    timeout 60 tail --pid "$pid" --sleep-interval 0.1 --follow /dev/null >/dev/null ||
      say "the engine (process $pid) did not stop"
    clear_engine_folder
  fi
  flock --unlock 7
  flock --unlock 8
}

clear_engine_folder() { rm -rf --one-file-system "$engine_run"; }

start_engine() {
  say "starting a private Docker engine with no route out"
  clear_engine_folder
  mkdir -p "$engine_run"
  echo "$1" >"$engine_run/daemon.json"
  # In a mount namespace of its own, whatever the engine mounts goes when it does.
  setsid --fork unshare --net --mount sh -c 'mount --make-rshared / && ip link set lo up && exec "$@"' sh \
    dockerd --config-file "$engine_run/daemon.json" --data-root "$cache/docker" --exec-root "$engine_run/exec" \
    --pidfile "$engine_run/docker.pid" --host "$DOCKER_HOST" >"$cache/engine.log" 2>&1 </dev/null 7>&- 8>&-
  timeout 90 sh -c 'until docker version >/dev/null 2>&1; do sleep 0.2; done' ||
    die "the engine did not start: $(tail -n 5 "$cache/engine.log")"
}
