# shellcheck shell=bash
# Our balancer beside HAProxy: one thread each, PROXY v2, the same nginx behind and the same wrk in front.

# Fixed ports below the ephemeral range, so that the load's own sockets never take them.
backend_port=18080
haproxy_port=18081

start_backend() {
  head -c 8M /dev/zero >bulk
  cat >nginx.conf <<CONFIG
daemon off; master_process off; pid nginx.pid; error_log stderr; events { worker_connections $(($(ulimit -n) - 50)); }
http {
  access_log off; sendfile on; keepalive_requests 1000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
  server { listen 127.0.0.1:$backend_port proxy_protocol backlog=8192; root .; location = / { return 200; } }
}
CONFIG
  nginx -p . -e stderr -c nginx.conf &
  undo+=("kill $!")
}

# Each sets `port` and `proxy`, the process id.
start_haproxy() {
  cat >haproxy.cfg <<CONFIG
global
  nbthread 1
  maxconn $((held + 10))
listen send
  mode tcp
  timeout connect 10s
  timeout client 60s
  timeout server 60s
  bind 127.0.0.1:$haproxy_port
  server only 127.0.0.1:$backend_port send-proxy-v2
CONFIG
  haproxy -db -f haproxy.cfg &
  proxy=$! port=$haproxy_port
}

start_lblab() {
  rm -f announced
  TOKIO_WORKER_THREADS=1 lblab balance "$backend_port" >announced 2>/dev/null &
  proxy=$!
  timeout 10 sh -c 'until [ -s announced ]; do sleep 0.05; done'
  read -r port <announced
}

declare -A port_of process_of

start_proxy() {
  local port proxy
  "start_$1"
  undo+=("kill $proxy")
  port_of[$1]=$port process_of[$1]=$proxy
  timeout 10 bash -c "until (: </dev/tcp/127.0.0.1/$port && : </dev/tcp/127.0.0.1/$backend_port) 2>/dev/null; do sleep 0.05; done"
}

# The proxy that was started last must be stopped first.
stop_proxy() {
  kill "${process_of[$1]}"
  wait "${process_of[$1]}" || true
  unset 'undo[-1]'
}

# load PROXY PATH WRK-OPTION…: requests a second. Any lost connection spoils the run.
load() {
  wrk --threads 1 --timeout 20s "${@:3}" "http://127.0.0.1:${port_of[$1]}$2" >wrk.log
  ! grep -E 'Socket errors|Non-2xx' wrk.log >&2 || die "connections were lost"
  awk '/^Requests.sec/ { print $2 }' wrk.log
}

measure_connections() { load "$1" / --connections 32 --duration 1s --header 'Connection: close'; }
measure_throughput() { load "$1" /bulk --connections 4 --duration 1s; }

# A process has only one peak, so each round needs a fresh one.
measure_memory() {
  start_proxy "$1"
  load "$1" / --connections "$held" --duration 3s >/dev/null
  awk '/^VmHWM/ { print $2 }' "/proc/${process_of[$1]}/status"
  stop_proxy "$1"
}

# compare_proxies WHAT ROUNDS UNIT: the round with the median ratio. A machine's speed drifts by more than the proxies
# differ, so only neighbours in time are compared, and they take turns at going first.
compare_proxies() {
  local round which order ours theirs
  for round in $(seq "$2"); do
    if ((round % 2)); then order=(lblab haproxy); else order=(haproxy lblab); fi
    for which in "${order[@]}"; do "measure_$1" "$which" >>"$which.$1"; done
  done
  paste "lblab.$1" "haproxy.$1" | awk '{ printf "%.2f %s\n", $1 / $2, $0 }' | sort -g >rounds
  say "$1 by round: $(cut -d' ' -f1 rounds | xargs)"
  read -r _ ours theirs < <(median <rounds)
  ratio "$1" "$ours" "$theirs" "$3"
}

bench_balancer() {
  local held
  ulimit -n "$(ulimit -Hn)"
  # A proxy needs two descriptors a connection.
  held=$((($(ulimit -n) - 200) / 2))
  [ $held -le 10000 ] || held=10000
  start_backend
  # Started once: each start of lblab takes a new port, and the connections to so many would fill the kernel's
  # connection tracking table, which then drops packets.
  start_proxy lblab
  start_proxy haproxy
  compare_proxies connections 31 "a second"
  compare_proxies throughput 11 "files of 8 MiB a second"
  stop_proxy haproxy
  stop_proxy lblab
  say "holding $held connections"
  compare_proxies memory 5 KiB
  say "lblab has $(tail -n 1 announced)"
}
