# shellcheck shell=bash
# What the benchmarks of `check`, `explain` and `lint` read. `make_SHAPE SIZE` writes the folder or file SHAPE-SIZE.
: "${here:?}"

traefik=$(<"$here/../../tests/fixtures/traefik.yaml")

make_manifests() {
  local copy
  mkdir "manifests-$1"
  for copy in $(seq "$1"); do printf '%s\n---\n' "${traefik//traefik/traefik$copy}"; done >"manifests-$1/all.yaml"
}

make_features() {
  local copy feature
  feature=$(<"$here/../../features/digitalocean/hairpin.feature")
  mkdir "features-$1"
  for copy in $(seq "$1"); do echo "${feature//shop/shop$copy}" >"features-$1/$copy.feature"; done
}

# A dump of a cluster. All hosts share one ingress and one namespace, where a search among neighbours would show.
make_hosts() {
  local copy cluster host first=$'apiVersion: networking.k8s.io/v1\nkind: Ingress\n'
  cluster=$(<"$here/../../tests/check/cases/running.yaml")
  host=$first${cluster#*"$first"}
  host=${host//namespace: shop/namespace: all}
  {
    printf %s "${cluster%%"$first"*}"
    for copy in $(seq "$1"); do printf '%s\n---\n' "${host//shop/shop$copy}"; done
  } >"hosts-$1"
}

# Overlays of one base. Each has a namespace and a patch of its own, so no build can stand in for another.
make_overlays() {
  local copy root=overlays-$1
  new_repository "$root"
  ingress_and_issuer "$root/base"
  echo 'resources: [ingress.yaml, issuer.yaml]' >"$root/base/kustomization.yaml"
  for copy in $(seq "$1"); do
    put "$root/overlays/site$copy/kustomization.yaml" <<YAML
namespace: site$copy
resources: [../../base]
patches:
  - patch: |
      apiVersion: v1
      kind: Service
      metadata:
        name: traefik
        annotations: {load-balancer.hetzner.cloud/name: site$copy}
YAML
  done
}

# Kustomizations, each deployed by a Flux Kustomization that gives it a namespace and a variable.
make_flux() {
  local copy root=flux-$1
  new_repository "$root"
  git_repository | put "$root/cluster/source.yaml"
  for copy in $(seq "$1"); do
    ingress_and_issuer "$root/sites/site$copy" "load-balancer.hetzner.cloud/name: site$copy-\${stage}"
    echo 'resources: [ingress.yaml, issuer.yaml]' >"$root/sites/site$copy/kustomization.yaml"
    put "$root/cluster/site$copy.yaml" <<YAML
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: site$copy, namespace: flux-system}
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: repository}
  path: ./sites/site$copy
  targetNamespace: site$copy
  postBuild:
    substitute: {stage: prod}
YAML
  done
}

# Applications with one plain file for each environment, beside files that all of them share.
make_environments() {
  local copy stage root=environments-$1
  new_repository "$root"
  ingress_and_issuer "$root/shared"
  git_repository >"$root/shared/source.yaml"
  chart_and_release "$root"
  for copy in $(seq "$1"); do
    config_map "app$copy" >"$root/shared/app$copy.yaml"
    for stage in prod staging; do application "app$copy" $stage | put "$root/apps/app$copy/$stage.yaml"; done
  done
}

# The paths in Flux's objects start at the folder that has `.git`.
new_repository() { mkdir -p "$1/.git"; }

# put FILE: writes the standard input there.
put() { mkdir -p "${1%/*}" && cat >"$1"; }

# ingress_and_issuer FOLDER [ANNOTATION]: the annotation is for the Service.
ingress_and_issuer() {
  local manifests=${traefik/, namespace: traefik/}
  echo "${manifests/annotations:/annotations:$'\n'    ${2:-}}" | put "$1/ingress.yaml"
  cat >>"$1/ingress.yaml" <<YAML
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik}
spec: {controller: traefik.io/ingress-controller}
YAML
  sed -i 's|^ *args:$|&\n            - --providers.kubernetesingress|' "$1/ingress.yaml"
  cat >"$1/issuer.yaml" <<YAML
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: acme}
spec:
  acme:
    server: https://acme.example.test/directory
    privateKeySecretRef: {name: acme-account}
    solvers:
      - http01:
          ingress: {ingressClassName: traefik}
YAML
}

git_repository() {
  cat <<YAML
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: repository, namespace: flux-system}
spec: {interval: 10m, url: "https://git.example.test/repository"}
YAML
}

# chart_and_release ROOT
chart_and_release() {
  echo '{apiVersion: v2, name: settings, version: 1.0.0}' | put "$1/charts/settings/Chart.yaml"
  config_map '"{{ .Values.name }}"' | put "$1/charts/settings/templates/settings.yaml"
  cat >"$1/shared/release.yaml" <<YAML
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: settings, namespace: flux-system}
spec:
  interval: 10m
  chart:
    spec:
      chart: ./charts/settings
      sourceRef: {kind: GitRepository, name: repository}
  values: {name: settings}
YAML
}

# config_map NAME
config_map() {
  cat <<YAML
apiVersion: v1
kind: ConfigMap
metadata:
  name: $1
data: {LOG_LEVEL: info}
YAML
}

# application NAME STAGE
application() {
  cat <<YAML
apiVersion: apps/v1
kind: Deployment
metadata: {name: $1}
spec:
  selector:
    matchLabels: {app: $1}
  template:
    metadata:
      labels: {app: $1}
    spec:
      containers:
        - name: app
          image: registry.example.test/$1:$2
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{configMapRef: {name: $1}}]
---
apiVersion: v1
kind: Service
metadata: {name: $1}
spec:
  selector: {app: $1}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: $1
  annotations: {cert-manager.io/issuer: acme}
spec:
  ingressClassName: traefik
  tls: [{hosts: [$1.$2.example.test], secretName: $1-tls}]
  rules:
    - host: $1.$2.example.test
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: $1, port: {name: http}}
YAML
}
