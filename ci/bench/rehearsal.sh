# shellcheck shell=bash
# A rehearsal of a safe change, against a script that ships the same change and looks at nothing.

# The repository of the tests. LBLAB_BENCH_CHART puts Traefik's official chart in the place of its own.
make_fleet() {
  local tests=${here:?}/../../tests/repositories
  cp -R "$tests/fleet/." .
  if [ -n "${LBLAB_BENCH_CHART:-}" ]; then
    rm -r charts/traefik
    cp -R "$LBLAB_BENCH_CHART" charts/traefik
  fi
  sed --in-place 's/^      replicas: 2$/&\n      lifecycle: {preStop: {sleep: {seconds: 5}}}\n    readinessProbe: {initialDelaySeconds: 5}/' \
    infrastructure/controllers/base/traefik.yaml
  git init --quiet
  git add --all
  git -c user.name=lblab -c user.email=lblab@example.test commit --quiet --message fleet
  git apply "$tests/changes/proxy-traefik-first.diff"
}

# values_of FILE: those of the HelmRelease that ends the file.
values_of() { sed '1,/^  values:$/d; s/^    //' "$1"; }

# The same release, issuer and route. The application is left out, which only spares it time.
ship_by_script() {
  local controllers=infrastructure/controllers
  local release=(traefik charts/traefik --namespace traefik --wait --values ../base.yaml --values ../image.yaml)
  values_of $controllers/base/traefik.yaml >../base.yaml
  values_of $controllers/prod/traefik.yaml >../after.yaml
  values_of <(git show HEAD:$controllers/prod/traefik.yaml) >../before.yaml
  succeed helm install "${release[@]}" --create-namespace --values ../before.yaml
  succeed lblab dns shop.example.test traefik/traefik
  # The ACME server validates only once, so the balancer must have found its backends up.
  succeed timeout 120 sh -c 'until lblab request http://shop.example.test/ | grep --quiet "status 30"; do sleep 0.2; done'
  succeed kubectl apply --filename infrastructure/configs/base/cluster-issuer.yaml
  # shellcheck disable=SC2016 # Flux's variable.
  sed 's/${DOMAIN}/example.test/' apps/base/shop/ingress.yaml >../ingress.yaml
  succeed kubectl apply --filename ../ingress.yaml
  succeed kubectl wait certificate/shop-tls --for=create --timeout=1m
  succeed kubectl wait certificate/shop-tls --for=condition=Ready --timeout=3m
  succeed helm upgrade "${release[@]}" --values ../after.yaml
  succeed helm rollback traefik --namespace traefik --wait
}

bench_rehearsal() {
  local start ours image registry rest
  mkdir fleet
  cd fleet || return
  make_fleet
  lblab images node tools pebble traefik >/dev/null
  echo '{repository: {path: fleet/clusters/prod}, cluster: {workers: 3, nodeSubnet: 10.77.0.0/24}}' >../lab.yaml
  eval "$(lblab up --topology ../lab.yaml)"
  undo+=("lblab down $LBLAB_LAB")
  image=$(lblab images --list traefik)
  registry=${image%%/*} rest=${image#*/}
  printf '{image: {registry: "%s", repository: "%s", tag: "%s"}, versionOverride: v3.7.1}\n' \
    "$registry" "${rest%:*}" "${rest##*:}" >../image.yaml
  succeed lblab load "$image"

  start=$EPOCHREALTIME
  succeed lblab rehearse clusters/prod --from HEAD --node-subnet 10.77.0.0/24 --out "$here/../../lblab-out/bench-rehearsal" \
    --replace-image "traefik=$image" --replace-image "registry.example.test/traefik=$image"
  ours=$(since "$start")
  start=$EPOCHREALTIME
  ship_by_script
  ratio rehearsal "$ours" "$(since "$start")" s
  lblab down "$LBLAB_LAB" >&2
  unset KUBECONFIG LBLAB_LAB
  cd ..
}
