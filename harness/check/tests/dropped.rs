//! Routes that an ingress takes, and still does not serve.

use super::cluster::Cluster;
use super::paths::with_a_gateway;

const DROPPED: &str = "broken, error route-not-served at route";
const ACROSS: &str = "--providers.kubernetesCRD.allowCrossNamespace";

fn with_rule(rule: &str) -> Cluster {
    Cluster::sound().remove("Ingress shop").flag("--providers.kubernetesCRD").add(&format!(
        "{{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {{name: shop, namespace: shop}}, \
         spec: {{tls: {{secretName: shop-tls}}, routes: [{{services: [{{name: shop, port: 80}}], {rule}}}]}}}}"
    ))
}

fn middleware(namespace: &str) -> String {
    format!(
        "{{apiVersion: traefik.io/v1alpha1, kind: Middleware, metadata: {{name: to.https, namespace: {namespace}}}, \
         spec: {{redirectScheme: {{}}}}}}"
    )
}

fn annotated(cluster: Cluster, annotations: &str) -> Cluster {
    cluster.edit("Ingress shop", &format!("metadata: {{annotations: {{{annotations}}}}}"))
}

fn with_nginx(version: &str, settings: &str) -> Cluster {
    let container = format!(
        "{{name: c, image: 'ingress-nginx/controller:{version}', args: [--http-port=8000, --https-port=8443, --configmap=edge/c]}}"
    );
    Cluster::sound()
        .edit("Deployment traefik", &format!("spec: {{template: {{spec: {{containers: [{container}]}}}}}}"))
        .edit("IngressClass traefik", "spec: {controller: k8s.io/ingress-nginx}")
        .edit("Ingress shop", "status: {loadBalancer: {ingress: [{ip: 203.0.113.10}]}}")
        .add(&format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c, namespace: edge}}, data: {{{settings}}}}}"
        ))
}

#[test]
fn traefik_must_parse_the_rule_and_read_the_group() {
    let plain = with_rule("match: 'Host(`shop.example.test`)'").is("sound");
    plain.edit("IngressRoute shop", "apiVersion: traefik.containo.us/v1alpha1").is(DROPPED).says("API group");
    let old = "match: 'Host(`shop.example.test`) && Method(`GET`, `PUT`)'";
    with_rule(old).is(DROPPED).says("several values").flag("--core.defaultRuleSyntax=v2").is("sound");
    with_rule(&format!("{old}, syntax: v2")).is("sound");
    with_rule("match: 'Host(`shop.example.test`) && Pathprefx(`/`)'").is(DROPPED).says("Pathprefx");
}

#[test]
fn each_ingress_that_takes_a_route_is_asked() {
    let rule = "match: 'Host(`shop.example.test`) && Method(`GET`, `PUT`)'";
    let with_second = |flags: &str| {
        let service = "{apiVersion: v1, kind: Service, metadata: {name: twin, namespace: edge}, spec: \
            {type: LoadBalancer, selector: {app: twin}, ports: [{port: 80}, {port: 443}]}}";
        let pods = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: twin, namespace: edge}}, spec: \
             {{selector: {{matchLabels: {{app: twin}}}}, template: {{metadata: {{labels: {{app: twin}}}}, spec: {{containers: [{{name: c, image: 'traefik:v3.7', args: \
             ['--entryPoints.web.address=:80', '--entryPoints.websecure.address=:443', --providers.kubernetesCRD, \
             {flags}]}}]}}}}}}}}"
        );
        with_rule(rule).flag("--core.defaultRuleSyntax=v2").add(service).add(&pods).as_files()
    };
    with_second("").says("several values").says("with the Deployment edge/twin");
    assert!(!with_second("--core.defaultRuleSyntax=v2").verdict().contains("route-not-served"));
}

#[test]
fn what_a_route_of_traefiks_names_must_be_there() {
    let naming = |named: &str| with_rule(&format!("match: 'Host(`shop.example.test`)', middlewares: [{named}]"));
    let missing = naming("{name: to.https}").is(DROPPED).says("the Middleware shop/to.https does not exist");
    missing.as_files().is("unknown");
    missing.add(&middleware("shop")).is("sound");
    let across = naming("{name: to.https, namespace: edge}").add(&middleware("edge")).is(DROPPED);
    across.flag(ACROSS).is("sound");
    naming("{name: auth@file}").is("unknown");
    for (id, verdict) in [("edge-to-https@kubernetescrd", "sound"), ("to-https@kubernetescrd", DROPPED)] {
        let cluster = Cluster::sound().add(&middleware("edge"));
        annotated(cluster.clone(), &format!("traefik.ingress.kubernetes.io/router.middlewares: {id}")).is(verdict);
        cluster.flag(&format!("--entryPoints.websecure.http.middlewares={id}")).is(verdict);
    }
    annotated(Cluster::sound(), "traefik.ingress.kubernetes.io/router.tls.options: a-b@kubernetescrd").is(DROPPED);
}

fn of_traefik(kind: &str, name: &str, spec: &str) -> String {
    format!(
        "{{apiVersion: traefik.io/v1alpha1, kind: {kind}, metadata: {{name: {name}, namespace: shop, uid: {name}}}, \
         spec: {{{spec}}}}}"
    )
}

#[test]
fn a_traefik_service_is_followed_to_its_services() {
    let route = with_rule("match: 'Host(`shop.example.test`)'").edit(
        "IngressRoute shop",
        "spec: {routes: [{match: 'Host(`shop.example.test`)', services: [{kind: TraefikService, name: outer}]}]}",
    );
    // A running cluster is not asked for TraefikServices, and a dump that has one has all.
    route.clone().is("unknown");
    route.as_files().add(&of_traefik("TraefikService", "other", "")).says("TraefikService shop/outer does not exist");
    let outer = of_traefik("TraefikService", "outer", "weighted: {services: [{kind: TraefikService, name: inner}]}");
    for place in [
        "weighted: {services: [{name: shop, port: 80}, {HERE}]}",
        "highestRandomWeight: {services: [{HERE}]}",
        "mirroring: {HERE}",
        "mirroring: {name: shop, port: 80, mirrors: [{HERE}]}",
        "failover: {service: {HERE}, fallback: {name: shop, port: 80}}",
        "failover: {service: {name: shop, port: 80}, fallback: {HERE}}",
    ] {
        let naming = |named: &str| {
            route.clone().add(&outer).add(&of_traefik("TraefikService", "inner", &place.replace("HERE", named)))
        };
        naming("name: shop, port: 80").is("sound");
        naming("name: gone, port: 80").is("broken, error missing-backend at service");
        naming("name: shop, port: 81").is("broken, error missing-port at service");
        naming("name: traefik, namespace: edge, port: 80").says("inner names the Service edge/traefik, in another");
        naming("kind: TraefikService, name: outer").is(DROPPED).says("leads back");
    }
}

#[test]
fn a_middleware_is_followed_to_what_it_names() {
    let by_name = with_rule("match: 'Host(`shop.example.test`)', middlewares: [{name: all}]");
    let by_id =
        with_rule("match: 'Host(`shop.example.test`)', middlewares: [{name: shop-all@kubernetescrd}]").flag(ACROSS);
    let annotation = "traefik.ingress.kubernetes.io/router.middlewares: shop-all@kubernetescrd";
    for route in [by_name, by_id, annotated(Cluster::sound(), annotation)] {
        let chain = route.add(&of_traefik("Middleware", "all", "chain: {middlewares: [{name: pages}]}"));
        let with = |spec: &str| chain.clone().add(&of_traefik("Middleware", "pages", spec));
        chain.clone().is(DROPPED).says("Middleware shop/pages does not exist");
        with("errors: {service: {name: shop, port: 80}}").is("sound");
        with("errors: {service: {name: gone, port: 80}}").is(DROPPED).says("Service shop/gone does not exist");
        with("errors: {service: {name: shop, port: 81}}").is(DROPPED).says("a port that the Service lacks");
        with("chain: {middlewares: [{name: all}]}").is(DROPPED).says("leads back");
        with("chain: {middlewares: [{name: shop-all@kubernetescrd}]}").flag(ACROSS).is(DROPPED).says("leads back");
    }
}

#[test]
fn an_object_of_traefiks_needs_leave_to_name_another_by_its_id() {
    let route = with_rule("match: 'Host(`shop.example.test`)', middlewares: [{name: shop-to-https@kubernetescrd}]");
    let allowed = route.add(&middleware("shop")).is(DROPPED).says("allowCrossNamespace").flag(ACROSS).is("sound");
    allowed.flag("--providers.kubernetesCRD.crossProviderNamespaces=edge").is("unknown").says("crossProvider");
}

#[test]
fn a_chain_may_cross_namespaces_in_an_older_traefik() {
    let chain = of_traefik("Middleware", "all", "chain: {middlewares: [{name: to.https, namespace: edge}]}");
    let route = with_rule("match: 'Host(`shop.example.test`)', middlewares: [{name: all}]");
    let route = route.add(&chain).add(&middleware("edge"));
    route.clone().traefik("v3.7.1").is(DROPPED).says("in another namespace");
    route.traefik("v3.5.0").is("unknown").says("only some releases");
}

#[test]
fn traefik_must_be_able_to_build_a_middleware() {
    let by_name = with_rule("match: 'Host(`shop.example.test`)', middlewares: [{name: m}]");
    let by_id = annotated(Cluster::sound(), "traefik.ingress.kubernetes.io/router.middlewares: shop-m@kubernetescrd");
    for route in [by_name, by_id] {
        let with = |spec: &str| route.clone().add(&of_traefik("Middleware", "m", spec));
        with("compress: {}").is("sound");
        with("compress: {}, headers: {}").is(DROPPED).says("two types");
        with("").is("unknown").says("no type");
        with("basicAuth: {realm: a}").is(DROPPED).says("names no Secret");
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: users, namespace: shop}}";
        with("basicAuth: {secret: users}").is("unknown").says("Secret shop/users").add(secret).is("sound");
        with("errors: {service: {name: pages@file}}").is("unknown").says("pages@file was not seen");
        for spec in ["forwardAuth: {}", "plugin: {}", "compres: {}", "rateLimit: {redis: {}}"] {
            with(spec).is("unknown").says("lblab does not check");
        }
    }
}

#[test]
fn the_settings_of_a_routes_service_must_work() {
    let with = |settings: &str| {
        let route = format!("{{match: 'Host(`shop.example.test`)', services: [{{name: shop, port: 80, {settings}}}]}}");
        with_rule("match: 'Host(`shop.example.test`)'")
            .edit("IngressRoute shop", &format!("spec: {{routes: [{route}]}}"))
    };
    with("scheme: h2c, strategy: p2c").is("sound");
    with("scheme: HTTP").is(DROPPED).says("unknown scheme HTTP");
    with("strategy: random").is(DROPPED).says("unknown strategy");
    with("healthCheck: {path: /}").is(DROPPED).says("ExternalName");
    with("middlewares: [{name: to.https}]").is(DROPPED).says("does not exist").add(&middleware("shop")).is("sound");
    with("").edit("IngressRoute shop", "spec: {parentRefs: [{name: a}]}").is("unknown").says("parentRefs");

    let annotation = "traefik.ingress.kubernetes.io/service.serverstransport: shop-own@kubernetescrd";
    let by_id = Cluster::sound().edit("Service shop", &format!("metadata: {{annotations: {{{annotation}}}}}"));
    let transport = |name: &str| of_traefik("ServersTransport", name, "");
    // A running cluster is not asked for this kind.
    for route in [with("serversTransport: own"), by_id] {
        route.is("unknown").says("was not seen").add(&transport("own")).is("sound");
    }
    with("serversTransport: own").as_files().add(&transport("other")).says("ServersTransport shop/own does not exist");
}

#[test]
fn a_middleware_that_was_not_seen_hides_no_missing_one() {
    with_rule("match: 'Host(`shop.example.test`)', middlewares: [{name: auth@file}, {name: gone}]").is(DROPPED);
}

#[test]
fn ingress_nginx_drops_some_of_its_class() {
    let snippet = "nginx.ingress.kubernetes.io/server-snippet: a";
    annotated(with_nginx("v1.13.3", ""), snippet).is(DROPPED).says("annotations-risk-level: Critical");
    annotated(with_nginx("v1.13.3", "annotations-risk-level: Critical"), snippet).is("sound");
    annotated(with_nginx("v1.11.2", ""), snippet).is("sound");
    let sound = with_nginx("v1.13.3", "").is("sound");
    annotated(sound.clone(), "nginx.ingress.kubernetes.io/canary: 'true'").is(DROPPED).says("no main Ingress");
    sound.clone().edit("Ingress shop", "status: null").is("unknown").says("has written no address");
    let default = "metadata: {annotations: {ingressclass.kubernetes.io/is-default-class: 'true'}}";
    let unset = sound.edit("IngressClass traefik", default).edit("Ingress shop", "spec: {ingressClassName: null}");
    unset.as_files().is("sound");
    unset.is(DROPPED);
}

#[test]
fn a_backend_that_gets_no_request_may_be_absent() {
    let redirect = "nginx.ingress.kubernetes.io/permanent-redirect: 'https://www.example.test'";
    annotated(with_nginx("v1.13.3", ""), redirect).remove("Service shop").is("sound");
    annotated(Cluster::sound(), redirect).remove("Service shop").is("broken, error missing-backend at service");
}

#[test]
fn a_warning_of_the_ingress_leaves_the_hop_unknown() {
    let event = |about: &str, kind: &str, second: u8| {
        format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: e{second}}}, involvedObject: {{{about}}}, type: {kind}, \
             reason: RELOAD, message: unknown directive, lastTimestamp: '2027-01-01T11:00:0{second}Z'}}"
        )
    };
    let pod = "kind: Pod, name: traefik-1, namespace: edge";
    let failed = Cluster::sound().add(&event(pod, "Warning", 1)).is("unknown").says("unknown directive");
    failed.add(&event(pod, "Normal", 2)).is("sound");
    Cluster::sound().add(&event("kind: Ingress, name: shop, namespace: shop", "Warning", 1)).is("unknown");
}

#[test]
fn a_rule_of_gateway_api_must_answer() {
    let ruled = |rule: &str| with_a_gateway().edit("HTTPRoute shop", &format!("spec: {{rules: [{rule}]}}"));
    ruled("{backendRefs: [{name: shop, port: 80, weight: 0}]}").is("broken, error missing-backend at route");
    ruled("{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}").is(DROPPED).says("without end");
    ruled("{filters: [{type: RequestRedirect, requestRedirect: {scheme: https, hostname: a.test}}]}").is("sound");
    let policy = "{apiVersion: gateway.envoyproxy.io/v1alpha1, kind: SecurityPolicy, metadata: {name: p, namespace: shop}, \
        spec: {targetRefs: [{kind: HTTPRoute, name: shop}]}, status: {ancestors: [{conditions: [{type: Accepted, status: 'False'}]}]}}";
    with_a_gateway().add(policy).is("unknown, warning route-not-served at route");
}

#[test]
fn https_needs_port_443() {
    let ports = |more: &str| {
        Cluster::sound()
            .edit("Service traefik", &format!("spec: {{ports: [{{name: a, port: 80, targetPort: 8000}}, {more}]}}"))
    };
    ports("").is("broken, error port-not-served at balancer");
    ports("{name: b, port: 8443, targetPort: 8443}").is("unknown");
}

#[test]
fn a_backend_needs_a_port_that_serves() {
    let udp = "spec: {ports: [{name: http, port: 80, protocol: UDP}]}";
    Cluster::sound().edit("Service shop", udp).is("broken, error missing-port at service");
    let published = "endpoints: [{conditions: {ready: true, serving: false}}]";
    Cluster::sound().edit("EndpointSlice shop", published).is("broken, error no-pods at pods");
    let by_hand = Cluster::sound().edit("Service shop", "spec: {selector: null}");
    by_hand.clone().edit("EndpointSlice shop", "ports: [{name: http}]").is("sound");
    by_hand.edit("EndpointSlice shop", "ports: [{name: web}]").is("broken, error missing-port at pods");
}

#[test]
fn a_redirected_solver_needs_a_listener_that_has_its_certificate() {
    let listeners = "spec: {listeners: [{name: http, port: 8000, protocol: HTTP}, \
        {name: https, port: 8443, protocol: HTTPS, hostname: shop.example.test, tls: {certificateRefs: [{name: shop-tls}]}}]}";
    let controller = "{name: c, image: cert-manager-controller, args: [--enable-gateway-api]}";
    let cluster = with_a_gateway()
        .edit("Gateway g", listeners)
        .edit("Deployment cert-manager", &format!("spec: {{template: {{spec: {{containers: [{controller}]}}}}}}"))
        .edit(
            "ClusterIssuer acme",
            "spec: {acme: {solvers: [{http01: {gatewayHTTPRoute: {parentRefs: [{name: g}]}}}]}}",
        )
        .is("sound")
        .flag("--entryPoints.web.http.redirections.entryPoint.to=:443");
    cluster.as_files().is("unknown, warning solver-not-served at solver").says("its first certificate");
    let resolved = |status: &str| {
        let patch = format!(
            "status: {{listeners: [{{name: https, conditions: [{{type: ResolvedRefs, status: '{status}'}}]}}]}}"
        );
        cluster.clone().edit("Gateway g", &patch)
    };
    resolved("True").is("sound");
    resolved("False").says("error[solver-not-served]");
}
