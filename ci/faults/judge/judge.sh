#!/usr/bin/env bash
# Judges one planted fault with kubectl and curl. It shares no code with lblab's steps.
# Usage: judge.sh dry-run|observe|dump FOLDER
#   dry-run  before the edit: prints "accepted" or "refused REASON"
#   observe  after lblab's steps: prints "sound" or "broken REASON"
#   dump     prints the namespace's objects and events, redacted
# FOLDER has the edited object as object.json. An exit status other than 0 means that the judge has no verdict.
set -euo pipefail
shopt -s inherit_errexit
here=$(cd "$(dirname "$0")" && pwd)
folder=$2
: "${KUBECONFIG:?}" "${LAB:?}" "${NAMESPACE:?}" "${DOMAIN:?}" "${OUTSIDE_CLIENT:?}" "${PUBLIC_DNS:?}"
url=https://shop.$DOMAIN/

# The longest timers of a stack are a balancer's failed probes, about 10 s at its `cloud.speed`, and CoreDNS's cache of 30 s.
FIXED_WAIT=32
ROLLOUT_SECONDS=75
RENEWAL_SECONDS=75
RELOAD_SECONDS=20
REQUESTS=20
CLUSTER_DNS=10.96.0.10
OUTSIDE=/run/netns/client

k() { kubectl --namespace "$NAMESPACE" --cache-dir "$folder/../kubectl" "$@"; }

verdict() {
  echo "$*" | tr -s '\n\t ' ' '
  exit 0
}

no_verdict() {
  echo "$*" >&2
  exit 3
}

# Under the manager of the sound object, so that a key which the edit drops is removed.
apply() {
  k apply --server-side --force-conflicts --field-manager "$(cat "$folder/manager")" --validate=strict \
    --filename "$folder/object.json" "$@"
}

dry_run() {
  local answer
  k get --filename "$folder/object.json" --show-managed-fields --output json |
    jq --exit-status --raw-output 'first(.metadata.managedFields[] | select(.operation == "Apply").manager)' >"$folder/manager"
  # Read now, since the edit may change the server.
  k get issuer letsencrypt --output 'jsonpath={.spec.acme.server}' >"$folder/acme-server"
  if answer=$(apply --dry-run=server 2>&1); then verdict accepted; fi
  # Only these say that the object is at fault, and not a busy API server or webhook.
  [[ $answer =~ is\ invalid|denied\ the\ request|strict\ decoding|typed\ patch\ object|cannot\ be\ handled ]] ||
    no_verdict "the dry run failed: $answer"
  verdict "refused $answer"
}

# curl_from NETNS NAME_SERVER ARGS…: in a mount namespace of its own, where the name server is the only one.
curl_from() {
  # shellcheck disable=SC2016 # The shell in the container expands these.
  docker exec --interactive "$LAB-agent" unshare --mount bash -ec '
    mount -t tmpfs tmpfs /mnt
    cat >/mnt/root.pem
    echo "nameserver $2" >/mnt/resolv.conf
    mount --bind /mnt/resolv.conf /etc/resolv.conf
    exec nsenter --net="$1" curl --silent --show-error --max-time 10 "${@:3}"' curl "$@" <"$folder/root.pem"
}

fetch_root() {
  local server root
  server=$(cat "$folder/acme-server")
  : >"$folder/root.pem"
  root=$(curl_from "$OUTSIDE" "$PUBLIC_DNS" --fail --insecure --retry 3 "${server%:*}:15000/roots/0")
  echo "$root" >"$folder/root.pem"
}

# The network namespace of the application's pod, as the agent's container sees it.
find_pod() {
  local pod node_pid
  pod=$(k get pod --selector app=shop --output 'jsonpath={.items[0].spec.nodeName} {.items[0].status.podIP}')
  node_pid=$(docker inspect --format '{{.State.Pid}}' "${pod% *}")
  # shellcheck disable=SC2016 # The shell in the container expands these.
  docker exec "$LAB-agent" bash -c '
    for netns in /proc/"$1"/root/run/netns/*; do
      if [[ $(nsenter --net="$netns" ip -brief address 2>&1) = *" $2/"* ]]; then echo "$netns" && exit; fi
    done
    echo "no network namespace has the address $2" >&2 && exit 1' find "$node_pid" "${pod#* }"
}

# complaint_of NETNS NAME_SERVER [CLIENT]: sends requests on new connections, and prints what is wrong with the answers.
complaint_of() {
  local answers
  if ! answers=$(curl_from "$1" "$2" --cacert /mnt/root.pem --http1.1 --header 'Connection: close' --no-sessionid \
    --stderr - --fail-early --write-out '\nstatus %{http_code}\n' "$url?[1-$REQUESTS]" 2>&1); then
    grep --max-count 1 --only-matching 'curl: (.*' <<<"$answers" || no_verdict "curl did not run: $answers"
  elif [ "$(grep --count --line-regexp 'status 200' <<<"$answers")" != $REQUESTS ]; then
    awk '/^status / && $2 != 200 { print; exit }' <<<"$answers"
  elif [ $# = 3 ] && [ "$(grep --count --line-regexp --fixed-strings "client: $3" <<<"$answers")" != $REQUESTS ]; then
    awk -v own="client: $3" '$0 != own { print "the answer is \"" $0 "\""; exit }' <(grep -v '^status \|^$' <<<"$answers"; echo)
  fi
}

# expect_answers WHEN NETNS NAME_SERVER [CLIENT]: a busy machine can lose one request, so a second round must fail too.
expect_answers() {
  local complaint
  complaint=$(complaint_of "${@:2}")
  [ -z "$complaint" ] || complaint=$(complaint_of "${@:2}")
  [ -z "$complaint" ] || verdict "broken $1: $complaint"
}

served_serial() {
  curl_from "$OUTSIDE" "$PUBLIC_DNS" --insecure --output /dev/null --write-out '%{certs}' "$url" |
    awk -F: '/^Serial Number/ && !seen++ { print $2 }'
}

# As `cmctl renew` does. Prints the revision before the renewal.
trigger_renewal() {
  local certificate
  certificate=$(k get certificate shop --output json)
  k patch certificate shop --subresource status --type merge --patch "$(jq --compact-output '{status: {conditions: (
    [.status.conditions[] | select(.type != "Issuing")] + [{
      type: "Issuing", status: "True", reason: "ManuallyTriggered", message: "The judge asked for a renewal",
      observedGeneration: .metadata.generation, lastTransitionTime: (now | todate)}])}}' <<<"$certificate")" >/dev/null
  jq .status.revision <<<"$certificate"
}

renew() {
  local before certificate failure deadline=$((SECONDS + RENEWAL_SECONDS))
  before=$(trigger_renewal)
  while true; do
    k wait certificate shop --for "jsonpath={.status.revision}=$((before + 1))" --timeout 15s >/dev/null 2>&1 || true
    certificate=$(k get certificate shop --output json)
    revision=$(jq .status.revision <<<"$certificate")
    [ "$revision" -le "$before" ] || return 0
    # After a failure, cert-manager waits for an hour.
    failure=$(jq --raw-output '.status.conditions[] | select(.type == "Issuing" and .status == "False").message' <<<"$certificate")
    [ -z "$failure" ] || verdict "broken the renewal failed: $failure"
    [ $SECONDS -lt $deadline ] || verdict "broken the renewal has not ended after $RENEWAL_SECONDS s"
  done
}

# Pebble reuses one authorization in a hundred, and such a renewal has proved nothing.
renew_with_a_challenge() {
  local revision reused=1
  while [ "$reused" != 0 ]; do
    renew
    reused=$(k get orders.acme.cert-manager.io --output json | jq --arg revision "$revision" '[.items[]
      | select(.metadata.annotations["cert-manager.io/certificate-revision"] == $revision)
      | .status.authorizations[]? | select(.initialState == "valid")] | length')
  done
}

observe() {
  local answer pod old new deadline
  # lblab may have failed to apply the object, or may have changed it.
  apply >/dev/null
  # While a rollout is stuck the old pod may serve, but the edit has not taken effect and the next pod will not start.
  if ! answer=$(k rollout status deployment edge --timeout "${ROLLOUT_SECONDS}s" 2>&1); then
    [[ $answer = *"timed out waiting"* ]] || no_verdict "$answer"
    verdict "broken the rollout has not ended after $ROLLOUT_SECONDS s"
  fi
  sleep $FIXED_WAIT
  fetch_root
  pod=$(find_pod)
  expect_answers "from outside" "$OUTSIDE" "$PUBLIC_DNS" "$OUTSIDE_CLIENT"
  expect_answers "from a pod" "$pod" $CLUSTER_DNS

  old=$(served_serial)
  [ -n "$old" ] || no_verdict "curl shows no serial number"
  renew_with_a_challenge
  deadline=$((SECONDS + RELOAD_SECONDS))
  until new=$(served_serial) && [ "$new" != "$old" ]; do
    [ $SECONDS -lt $deadline ] || verdict "broken the renewed certificate is not served after $RELOAD_SECONDS s"
    sleep 4
  done
  expect_answers "from outside, after the renewal" "$OUTSIDE" "$PUBLIC_DNS" "$OUTSIDE_CLIENT"
  expect_answers "from a pod, after the renewal" "$pod" $CLUSTER_DNS
  verdict sound
}

dump() {
  local kinds=services,endpointslices,deployments,replicasets,pods,secrets,ingresses,gateways,httproutes
  k get "$kinds,issuers,certificates,certificaterequests,orders,challenges,events" --output json |
    jq --compact-output --from-file "$here/redact.jq"
}

case $1 in
dry-run) dry_run ;;
observe) observe ;;
dump) dump ;;
*) no_verdict "usage: judge.sh dry-run|observe|dump FOLDER" ;;
esac
