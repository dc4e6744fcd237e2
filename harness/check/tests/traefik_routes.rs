//! Routes that Traefik takes, and still does not serve.

use super::cluster::Cluster;
use super::dropped::{DROPPED, annotated};

const ACROSS: &str = "--providers.kubernetesCRD.allowCrossNamespace";

fn with_own_kinds() -> Cluster {
    Cluster::sound().flag("--providers.kubernetesCRD")
}

fn with_rule(rule: &str) -> Cluster {
    with_own_kinds().remove("Ingress shop").add(&format!(
        "{{apiVersion: traefik.io/v1alpha1, kind: IngressRoute, metadata: {{name: shop, namespace: shop}}, \
         spec: {{tls: {{secretName: shop-tls}}, routes: [{{services: [{{name: shop, port: 80}}], {rule}}}]}}}}"
    ))
}

fn middleware(namespace: &str) -> String {
    format!(
        "{{apiVersion: traefik.io/v1alpha1, kind: Middleware, metadata: {{name: to.https, namespace: {namespace}}}, \
         spec: {{redirectScheme: {{scheme: https}}}}}}"
    )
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
        let cluster = with_own_kinds().add(&middleware("edge"));
        annotated(cluster.clone(), &format!("traefik.ingress.kubernetes.io/router.middlewares: {id}")).is(verdict);
        cluster.flag(&format!("--entryPoints.websecure.http.middlewares={id}")).is(verdict);
    }
    annotated(with_own_kinds(), "traefik.ingress.kubernetes.io/router.tls.options: a-b@kubernetescrd").is(DROPPED);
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
    for route in [by_name, by_id, annotated(with_own_kinds(), annotation)] {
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
    let by_id = annotated(with_own_kinds(), "traefik.ingress.kubernetes.io/router.middlewares: shop-m@kubernetescrd");
    for route in [by_name, by_id] {
        let with = |spec: &str| route.clone().add(&of_traefik("Middleware", "m", spec));
        with("compress: {}").is("sound");
        with("compress: {}, headers: {}").is(DROPPED).says("two types");
        with("").is("unknown").says("no type");
        with("basicAuth: {realm: a}").is(DROPPED).says("has no basicAuth.secret");
        let secret = "{apiVersion: v1, kind: Secret, metadata: {name: users, namespace: shop}, stringData: {a: 'u:p'}}";
        with("basicAuth: {secret: users}").is("unknown").says("Secret shop/users").add(secret).is("sound");
        with("errors: {service: {name: pages@file}}").is("unknown").says("pages@file was not seen");
        for spec in ["forwardAuth: {}", "plugin: {}", "compres: {}", "rateLimit: {redis: {}}"] {
            with(spec).is("unknown").says("lblab does not check").exits(4);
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
    let by_id = with_own_kinds().edit("Service shop", &format!("metadata: {{annotations: {{{annotation}}}}}"));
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

const HOST: &str = "match: 'Host(`shop.example.test`)'";

fn with_services(services: &str) -> Cluster {
    with_rule(HOST).edit("IngressRoute shop", &format!("spec: {{routes: [{{{HOST}, services: [{services}]}}]}}"))
}

#[test]
fn traefik_must_read_the_object_that_a_route_names() {
    let route = with_rule(&format!("{HOST}, middlewares: [{{name: to.https}}]")).add(&middleware("shop")).is("sound");
    route.clone().edit("Middleware to.https", "apiVersion: traefik.containo.us/v1alpha1").is(DROPPED).says("API group");
    let labelled = route.edit("IngressRoute shop", "metadata: {labels: {a: b}}");
    let selective = labelled.flag("--providers.kubernetesCRD.labelSelector=a=b").is(DROPPED).says("labels a=b");
    selective.edit("Middleware to.https", "metadata: {labels: {a: b}}").is("sound");

    let naming = |id: &str| {
        let annotation = format!("traefik.ingress.kubernetes.io/router.middlewares: {id}@kubernetescrd");
        annotated(Cluster::sound(), &annotation).add(&middleware("edge"))
    };
    let off = naming("edge-to-https").is(DROPPED).says("turn on providers.kubernetesCRD");
    off.flag("--providers.kubernetesCRD.namespaces=shop").is(DROPPED).says("watches only");
    naming("edge-to.https").flag("--providers.kubernetesCRD").is(DROPPED).says("a dash for each dot");
}

#[test]
fn the_values_of_a_middleware_must_be_valid() {
    let with = |spec: &str| {
        with_rule(&format!("{HOST}, middlewares: [{{name: m}}]")).add(&of_traefik("Middleware", "m", spec))
    };
    for (valid, invalid, words) in [
        ("redirectRegex: {regex: '^http://(www)'}", "redirectRegex: {regex: '^http://(?!www)'}", "Go cannot compile"),
        ("stripPrefixRegex: {regex: ['.*']}", "stripPrefixRegex: {regex: ['*']}", "Go cannot compile"),
        ("redirectScheme: {scheme: https}", "redirectScheme: {permanent: true}", "no redirectScheme.scheme"),
        ("retry: {attempts: 1}", "retry: {attempts: 0}", "no retry.attempts"),
        ("headers: {frameDeny: true}", "headers: {frameDeny: false}", "sets no header"),
        ("compress: {encodings: [br]}", "compress: {encodings: [deflate]}", "unknown encoding"),
        ("rateLimit: {}", "rateLimit: {sourceCriterion: {ipStrategy: {}, requestHost: true}}", "has both"),
        (
            "ipAllowList: {ipStrategy: {}, sourceRange: [10.0.0.0/8, '::1']}",
            "ipAllowList: {ipStrategy: {}, sourceRange: ['10.0.0.0/8, ::1']}",
            "not an address",
        ),
        (
            "errors: {status: [500-599], service: {name: shop, port: 80}}",
            "errors: {status: [5xx], service: {name: shop, port: 80}}",
            "the status 5xx",
        ),
    ] {
        with(valid).is("sound");
        with(invalid).is(DROPPED).says(words);
    }
    with("grpcWeb: {}").is("sound").traefik("v2.11.20").is("unknown").says("needs Traefik v3");
    let secret =
        |data: &str| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: u, namespace: shop}}, {data}}}");
    let login = |data: &str| with("basicAuth: {secret: u}").add(&secret(data));
    login("data: {users: dTpw}").is("sound");
    login("data: {users: dXA=}").is(DROPPED).says("without a colon");
    let pair = login("stringData: {username: u, password: p}").is(DROPPED).says("several keys");
    pair.edit("Secret u", "type: kubernetes.io/basic-auth").is("sound");
}

#[test]
fn the_service_of_an_errors_middleware_needs_pods() {
    let service =
        "{apiVersion: v1, kind: Service, metadata: {name: pages, namespace: shop}, spec: {ports: [{port: 80}]}}";
    let pages = of_traefik("Middleware", "m", "errors: {service: {name: pages, port: 80}}");
    let route = with_rule(&format!("{HOST}, middlewares: [{{name: m}}]")).add(&pages).add(service);
    route.is(DROPPED).says("no ready pod").flag("--providers.kubernetesCRD.allowEmptyServices").is("sound");
}

#[test]
fn a_middleware_in_a_file_is_judged_too() {
    let with = |spec: &str| {
        let file = format!("{{http: {{middlewares: {{m: {{{spec}}}}}}}}}");
        let pod = "spec: {template: {spec: {volumes: [{name: d, configMap: {name: d}}]}}}";
        with_rule(&format!("{HOST}, middlewares: [{{name: m@file}}]"))
            .flag("--providers.file.directory=/d")
            .mount("{name: d, mountPath: /d}")
            .edit("Deployment traefik", pod)
            .add(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: d, namespace: edge}}, data: {{a.yaml: '{file}'}}}}"))
    };
    with("compress: {}").is("sound");
    with("compress: {}, retry: {}").is(DROPPED).says("two types");
    with("chain: {middlewares: [gone]}").is("unknown");
}

#[test]
fn tls_options_must_be_found_and_valid() {
    let naming = |name: &str| {
        with_rule(HOST).edit("IngressRoute shop", &format!("spec: {{tls: {{options: {{name: {name}}}}}}}"))
    };
    naming("default").add(&of_traefik("TLSOption", "default", "")).is(DROPPED).says("by name");
    for (spec, verdict) in [
        ("cipherSuites: [TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256], curvePreferences: [CurveP256]", "sound"),
        ("cipherSuites: [ECDHE-RSA-AES128-GCM-SHA256]", DROPPED),
        ("curvePreferences: [P-256]", DROPPED),
        ("minVersion: VersionTLS12, maxVersion: VersionTLS12", "sound"),
        ("minVersion: VersionTLS13, maxVersion: VersionTLS12", DROPPED),
        ("clientAuth: {clientAuthType: VerifyClientCertIfGiven}", DROPPED),
    ] {
        naming("own").add(&of_traefik("TLSOption", "own", spec)).is(verdict);
        with_rule(HOST).add(&of_traefik("TLSOption", "default", spec)).is(verdict);
    }
    let inherited = with_own_kinds().flag("--entryPoints.websecure.http.tls.options=shop-own@kubernetescrd");
    inherited.is(DROPPED).says("does not exist").add(&of_traefik("TLSOption", "own", "")).is("sound");
}

#[test]
fn a_route_needs_a_service_that_traefik_can_use() {
    with_services("").is(DROPPED).says("has no Service");
    with_services("{name: shop}").is(DROPPED).says("without a port");
    with_services("{name: shop, port: '80'}").is("broken, error missing-port at service").says("remove the quotes");
    with_services("{name: shop, port: 80, weight: 0}").is("sound");
    with_services("{name: shop, port: 80, weight: 0}, {name: shop, port: 80, weight: 0}").is(DROPPED).says("weight 0");
    let native = with_services("{name: shop, port: 80, nativeLB: true}").is("sound");
    native.edit("Service shop", "spec: {clusterIP: None}").is(DROPPED).says("no cluster IP");
    let outside = with_rule(HOST).edit("Service shop", "spec: {type: ExternalName, externalName: a.test}");
    outside.is(DROPPED).flag("--providers.kubernetesCRD.allowExternalNameServices").is("unknown");
    let mirror = of_traefik(
        "TraefikService",
        "m",
        "mirroring: {name: shop, port: 80, mirrors: [{name: shop, port: 80, percent: 200}]}",
    );
    with_services("{kind: TraefikService, name: m}").add(&mirror).is(DROPPED).says("200 percent");
}

#[test]
fn an_idle_service_may_lack_pods_if_traefik_allows_that() {
    let idle = "{apiVersion: v1, kind: Service, metadata: {name: idle, namespace: shop}, spec: {ports: [{port: 80}]}}";
    let with = |weight: u8| {
        with_services(&format!("{{name: shop, port: 80}}, {{name: idle, port: 80, weight: {weight}}}")).add(idle)
    };
    let allowed = "--providers.kubernetesCRD.allowEmptyServices";
    with(0).says("error[no-pods]").flag(allowed).is("sound");
    with(1).flag(allowed).says("error[no-pods]");
}

#[test]
fn traefiks_annotations_must_parse() {
    let on = |title: &str, annotation: &str| {
        Cluster::sound()
            .edit(title, &format!("metadata: {{annotations: {{traefik.ingress.kubernetes.io/{annotation}}}}}"))
    };
    on("Ingress shop", "router.priority: '10'").is("sound");
    on("Ingress shop", "router.priority: high").is(DROPPED).says("whole number");
    on("Service shop", "service.passHostHeader: 'no'").is(DROPPED);
    on("Service shop", "service.sticky.cookie.secure: 'yes'").is(DROPPED);
    on("Service shop", "service.serversscheme: grpc").is(DROPPED).says("unknown scheme");
    for unsure in ["router.tls: 'yes'", "router.pathmatcher: PathPrefixStrip", "router.middleware: a"] {
        on("Ingress shop", unsure).is("unknown");
    }
    on("Ingress shop", "router.entrypoints: 'web,webSecure'").is("unknown").says("spell it websecure");
}

#[test]
fn the_case_of_an_annotations_key_does_not_matter() {
    let on = |annotation: &str| annotated(Cluster::sound(), &format!("traefik.ingress.kubernetes.io/{annotation}"));
    let on_no_entry_point = on("router.entrypoints: none").verdict();
    assert!(on_no_entry_point.starts_with("broken"), "{on_no_entry_point}");
    for key in ["router.entryPoints", "Router.EntryPoints"] {
        on(&format!("{key}: none")).is(&on_no_entry_point);
    }
}
