//! What a running cluster shows, and how a symptom leads to its cause.

use super::cluster::Cluster;

/// The renewal has an Order, whose status is this.
fn renewing(status: &str) -> Cluster {
    let owned = |kind: &str, name: &str| {
        format!("namespace: shop, ownerReferences: [{{apiVersion: v1, kind: {kind}, name: {name}}}]")
    };
    Cluster::sound()
        .edit("Certificate shop", "status: {notAfter: '2027-01-13T18:00:00Z', conditions: [{type: Ready, status: 'True'}, {type: Issuing, status: 'True'}]}")
        .add(&format!(
            "{{kind: CertificateRequest, apiVersion: cert-manager.io/v1, spec: {{}}, metadata: {{name: r, {}, \
             annotations: {{cert-manager.io/certificate-revision: '2'}}}}}}",
            owned("Certificate", "shop")
        ))
        .add(&format!("{{kind: Order, spec: {{}}, metadata: {{name: o, {}}}, status: {status}}}", owned("CertificateRequest", "r")))
}

fn challenged(state: &str, reason: &str) -> Cluster {
    renewing("{state: pending}").add(&format!(
        "{{kind: Challenge, spec: {{dnsName: shop.example.test}}, status: {{state: {state}, reason: \"{reason}\"}}, \
         metadata: {{name: c, namespace: shop, ownerReferences: [{{apiVersion: v1, kind: Order, name: o}}]}}}}"
    ))
}

fn cannot_renew(error: &str) -> String {
    format!("cannot-renew, warning cannot-renew at certificate, error {error}")
}

const CUT_OFF: &str = "Waiting for HTTP-01 challenge propagation: failed to perform self check GET request: EOF";

#[test]
fn a_challenge_leads_to_what_is_at_fault() {
    for (state, reason, error) in [
        ("pending", "pods is forbidden: exceeded quota: team, requested: pods=1", "solver-not-started at solver"),
        ("pending", "admission webhook policy.test denied the request", "solver-not-started at solver"),
        ("pending", CUT_OFF, "self-check-failed at challenge"),
        ("pending", "Waiting for DNS-01 challenge propagation: not yet propagated", "self-check-failed at challenge"),
        (
            "invalid",
            "403 urn:ietf:params:acme:error:caa: CAA record prevents issuance",
            "challenge-failed at challenge",
        ),
    ] {
        challenged(state, reason).is(&cannot_renew(error)).says(reason).says("It is valid for 12 more days");
    }
    challenged(
        "pending",
        "HTTP-01 challenge propagation: dial tcp: lookup shop.example.test on 10.96.0.10:53: no such host",
    )
    .is("broken, error dns-missing at dns");
    renewing("{state: errored, reason: '429 urn:ietf:params:acme:error:rateLimited: too many certificates'}")
        .is(&cannot_renew("rate-limited at order"));
}

#[test]
fn a_solver_that_cannot_be_scheduled_is_named_in_the_place_of_its_self_check() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: solver, namespace: shop, ownerReferences: [{apiVersion: v1, kind: Challenge, name: c}]}, \
        status: {conditions: [{type: PodScheduled, status: 'False', message: 0/1 nodes are available}]}}";
    challenged("pending", "HTTP-01 challenge propagation: wrong status code '503'")
        .add(pod)
        .is(&cannot_renew("solver-not-started at solver"))
        .says("0/1 nodes");
}

#[test]
fn an_issuance_that_has_just_begun_is_neither_broken_nor_sound() {
    let now = "'2027-01-01T11:59:55Z'";
    challenged("pending", CUT_OFF)
        .edit("Challenge c", &format!("metadata: {{creationTimestamp: {now}}}"))
        .edit("Certificate shop", &format!("status: {{conditions: [{{type: Ready, status: 'True'}}, {{type: Issuing, status: 'True', lastTransitionTime: {now}}}]}}"))
        .is("unknown, warning not-issued at order, warning self-check-failed at challenge");
}

#[test]
fn the_status_of_a_service_decides_the_hairpin_and_the_self_check_is_its_evidence() {
    let nginx = "spec: {template: {spec: {containers: [{name: c, image: ingress-nginx/controller, \
        args: [--configmap=edge/c, --http-port=8000, --https-port=8443, --controller-class=traefik.io/ingress-controller]}]}}}";
    let proxied = challenged("pending", CUT_OFF)
        .edit("Deployment traefik", nginx)
        .edit("Service traefik", "metadata: {annotations: {load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'}}")
        .add("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: edge}, data: {use-proxy-protocol: 'true'}}")
        .add("{apiVersion: lblab.test/v1, kind: PodLog, metadata: {name: traefik-1, namespace: edge}, spec: {lines: ['broken header: GET /acme-challenge/']}}")
        .is("cannot-renew, error proxy-hairpin at node, warning cannot-renew at certificate")
        .says("evidence: the log of the Pod edge/traefik-1: broken header")
        .says("because of the node hop");
    proxied
        .edit("Service traefik", "status: {loadBalancer: {ingress: [{ip: 203.0.113.10, ipMode: Proxy}]}}")
        .is(&cannot_renew("self-check-failed at challenge"));
}

#[test]
fn a_header_that_is_demanded_of_all_nodes_and_pods_makes_the_hairpin_sure() {
    let haproxy = "spec: {template: {spec: {containers: [{name: c, image: haproxytech/kubernetes-ingress, \
        args: [--configmap=edge/c, --http-bind-port=8000]}]}}}";
    let is_sure = |ranges: &str, pods: &str| {
        let config = format!("metadata: {{name: c, namespace: edge}}, data: {{proxy-protocol: '{ranges}'}}");
        let node =
            format!("{{spec: {{podCIDRs: {pods}}}, status: {{addresses: [{{type: InternalIP, address: 10.0.0.2}}]}}}}");
        let cluster = Cluster::sound()
            .edit("Deployment traefik", haproxy)
            .edit("Node worker", &node)
            .edit(
                "Service traefik",
                "metadata: {annotations: {load-balancer.hetzner.cloud/uses-proxyprotocol: 'true'}}",
            )
            .add(&format!("{{apiVersion: v1, kind: ConfigMap, {config}}}"));
        cluster.text().contains("error[proxy-hairpin]")
    };
    assert!(is_sure("10.0.0.0/24,10.244.0.0/16", "[10.244.1.0/24]"));
    assert!(!is_sure("10.0.0.0/24", "[10.244.1.0/24]") && !is_sure("10.0.0.0/24", "[]"));
}

#[test]
fn a_failed_sync_counts_until_a_later_one_succeeds() {
    let event = |reason: &str, kind: &str, minute: u8| {
        format!(
            "{{apiVersion: v1, kind: Event, metadata: {{name: e{minute}}}, type: {kind}, reason: {reason}, message: no room, \
             lastTimestamp: '2027-01-01T11:{minute}:00Z', involvedObject: {{kind: Service, namespace: edge, name: traefik}}}}"
        )
    };
    let failed = Cluster::sound()
        .add(&event("SyncLoadBalancerFailed", "Warning", 20))
        .is("broken, error sync-failed at balancer");
    failed.clone().add(&event("EnsuredLoadBalancer", "Normal", 30)).is("sound");
    failed.edit("Service traefik", "status: null").is("broken, error address-pending at address").says("no room");
}

#[test]
fn pods_that_do_not_run_break_their_hop() {
    let crashing = "status: {conditions: [], containerStatuses: [{name: t, restartCount: 3, lastState: {terminated: {exitCode: 1}}}]}";
    let crashed = Cluster::sound().edit("Pod traefik-1", crashing).is("sound, warning pods-not-ready at ingress");
    crashed.clone().edit("Deployment traefik", "status: {replicas: 2}").is("broken, error pods-not-ready at ingress");
    crashed.remove("EndpointSlice traefik").is("broken, error no-pods at ingress").says("exit code 1");
    Cluster::sound()
        .edit("EndpointSlice shop", "endpoints: [{conditions: {ready: false}}]")
        .is("broken, error no-pods at pods");
    Cluster::sound().edit("Deployment cert-manager", "status: null").is(&cannot_renew("no-pods at issuer"));
}

#[test]
fn a_certificate_is_valid_only_until_its_end_and_for_its_present_spec() {
    Cluster::sound()
        .edit("Certificate shop", "status: {notAfter: '2027-01-01T11:00:00Z'}")
        .is("broken, error not-issued at certificate");
    let stale =
        "{metadata: {generation: 2}, status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}}";
    Cluster::sound().edit("Certificate shop", stale).is("broken, error not-issued at certificate");
    Cluster::sound()
        .edit("ClusterIssuer acme", "status: {conditions: [{type: Ready, status: 'False'}]}")
        .is(&cannot_renew("issuer-not-ready at issuer"));
}

#[test]
fn a_probe_is_held_against_the_path() {
    let probed = |address: &str, answer: &str, names: &str| {
        Cluster::sound().add(&format!(
            "{{apiVersion: lblab.test/v1, kind: HostProbe, metadata: {{name: shop.example.test}}, spec: {{url: u, address: {address}, answer: {answer}, \
             certificate: {{dnsNames: [{names}], issuer: CA, isSelfSigned: false, isExpired: false, notAfter: '2028-01-01T00:00:00Z'}}}}}}"
        ))
    };
    probed("203.0.113.10", "{status: 200}", "shop.example.test").is("sound");
    probed("203.0.113.11", "{status: 200}", "shop.example.test").is("unknown, warning dns-elsewhere at dns");
    probed("null", "{failure: none}", "").is("broken, error dns-missing at dns");
    probed("203.0.113.10", "{status: 502}", "shop.example.test").is("broken, error request-failed at pods");
    probed("203.0.113.10", "{status: 200}", "default.test").is("broken, error wrong-certificate at secret");
}

#[test]
fn a_renewal_needs_all_of_cert_manager() {
    let due = |time: &str| Cluster::sound().edit("Certificate shop", &format!("status: {{renewalTime: '{time}'}}"));
    due("2026-12-05T00:00:00Z").is(&cannot_renew("not-issued at order")).says("has the renewalTime 2026-12-05");
    due("2027-01-01T11:59:00Z").is("sound");
    let scoped =
        "spec: {template: {spec: {containers: [{name: c, image: cert-manager-controller, args: [--namespace=shop]}]}}}";
    Cluster::sound().edit("Deployment cert-manager", scoped).is(&cannot_renew("not-issued at issuer"));
    let webhook = |image: &str| {
        format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: w, namespace: cert-manager}}, \
             spec: {{template: {{spec: {{containers: [{{name: w, image: {image}}}]}}}}}}}}"
        )
    };
    let down = Cluster::sound().add(&webhook("cert-manager-webhook")).is(&cannot_renew("no-pods at issuer"));
    down.edit("Deployment w", "status: {readyReplicas: 1}").is("sound");
    let of_solver = Cluster::sound().add(&webhook("dns-webhook")).is("sound");
    of_solver.edit("ClusterIssuer acme", "spec: {acme: {solvers: [{dns01: {webhook: {}}}]}}").is("unknown");
    let policy = "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p, namespace: cert-manager}, \
        spec: {podSelector: {}, policyTypes: [Egress], egress: [{ports: [{port: 80}]}]}}";
    Cluster::sound().add(policy).is("unknown, warning blocked-by-policy at issuer");
    let private = "spec: {dnsNames: [shop.example.test, shop.shop.svc]}";
    Cluster::sound().edit("Certificate shop", private).is(&cannot_renew("issuance-failed at issuer"));
}

#[test]
fn dns01_gets_more_time() {
    let since = "status: {conditions: [{type: Ready, status: 'True'}, {type: Issuing, status: 'True', lastTransitionTime: '2027-01-01T11:55:00Z'}]}";
    let slow = Cluster::sound().edit("Certificate shop", since).is(&cannot_renew("not-issued at order"));
    slow.edit("ClusterIssuer acme", "spec: {acme: {solvers: [{dns01: {}}]}}")
        .is("unknown, warning not-issued at order");
}

#[test]
fn a_certificate_that_clients_refuse_is_not_sound() {
    let signed_by = |spec: &str| Cluster::sound().edit("ClusterIssuer acme", &format!("spec: {spec}"));
    for spec in
        ["{acme: {server: 'https://acme-staging-v02.api.letsencrypt.org/directory'}}", "{acme: null, selfSigned: {}}"]
    {
        signed_by(spec).is("unknown, warning wrong-certificate at secret").remove("Ingress shop").is("sound");
    }
    let own = signed_by("{acme: null, ca: {secretName: root}}").is("sound");
    own.clone()
        .edit("Certificate shop", "spec: {usages: [client auth]}")
        .is("broken, error wrong-certificate at secret");
    let root = "{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: root, namespace: cert-manager}, \
        spec: {secretName: root, issuerRef: {kind: ClusterIssuer, name: acme}}, status: {notAfter: '2026-12-20T00:00:00Z'}}";
    own.add(root).is(&cannot_renew("not-issued at issuer")).says("cert-manager/root has expired");
}

#[test]
fn a_listener_waits_for_its_first_certificate() {
    let unresolved = "status: {listeners: [{name: https, conditions: [{type: ResolvedRefs, status: 'False'}]}]}";
    let issuing = "status: {conditions: [{type: Issuing, status: 'True', lastTransitionTime: '2027-01-01T11:59:50Z'}]}";
    let lacking =
        super::paths::with_a_gateway().edit("Gateway g", unresolved).is("broken, error missing-certificate at secret");
    lacking.edit("Certificate shop", issuing).is("unknown, warning not-issued at certificate");
}

#[test]
fn a_challenge_that_another_hop_blocks_is_not_sound() {
    let no_record = "HTTP-01 challenge propagation: dial tcp: lookup shop.example.test on 10.96.0.10:53: no such host";
    for (reason, hop) in [(no_record, "DNS"), ("admission webhook policy.test denied the request", "solver")] {
        let text = challenged("pending", reason).text();
        let line = text.lines().find(|line| line.contains(" Challenge   ")).expect(&text);
        assert!(
            line.trim_start().starts_with("broken") && line.contains(&format!("because of the {hop} hop")),
            "{text}"
        );
    }
}
