//! Values that the API server or cert-manager's webhook refuses, each beside a value that they take.

use serde_json::{Value, json};

use super::support::*;

/// Each line is a patch that is refused, a patch that is taken, and words of the cause.
fn holds(whole: Value, pointer: &str, lines: &str) {
    for line in lines.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let [refused, taken, cause] = line.split(" | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        let judged = |patch: &str| {
            let mut object = whole.clone();
            json_patch::merge(object.pointer_mut(pointer).unwrap(), &serde_saphyr::from_str(patch).unwrap());
            check(&stream(&[service(hetzner(false), &WEB), traefik(""), object]), "")
        };
        judged(refused).exits(1).says("error[invalid-object]").says(cause);
        assert!(!judged(taken).out.contains("invalid-object"), "{line}");
    }
}

#[test]
fn of_a_certificate() {
    let spec = json!({"secretName": "a", "dnsNames": ["a.example.test"], "issuerRef": {"name": "a"}});
    let lines = "
        duration: 90d | duration: ${DURATION} | in h, m or s
        duration: 30m | duration: 1h | at least 1h
        renewBefore: 2160h | renewBefore: 360h | less than the duration
        {renewBefore: 1h, renewBeforePercentage: 10} | renewBeforePercentage: 10 | together with
        privateKey: {algorithm: ECDSA, size: 2048} | privateKey: {size: 2048} | 256, 384 or 521
        privateKey: {size: 256} | privateKey: {algorithm: ECDSA, size: 256} | between 2048
        privateKey: {algorithm: rsa} | privateKey: {algorithm: RSA} | one of RSA
        usages: [serverAuth] | usages: [client auth, server auth] | a key usage
        ipAddresses: [a.example.test] | ipAddresses: ['2001:db8::1'] | an IP address
        duration: '' | duration: null | is empty
        renewBeforePercentage: 100 | renewBeforePercentage: 99 | between 1 and 99
        revisionHistoryLimit: 0 | revisionHistoryLimit: 1 | between 1 and
        emailAddresses: [a] | emailAddresses: [a@example.test] | an email address
        secretTemplate: {labels: {a: b c}} | secretTemplate: {annotations: {a: b c}} | at most 63
        secretName: Shop_TLS | secretName: shop.tls | a DNS name";
    holds(object("Certificate", "a", spec), "/spec", lines);
}

#[test]
fn of_a_solver() {
    let lines = "
        http01: {ingress: {class: a, ingressClassName: a}} | http01: {ingress: {class: a}} | together with
        http01: {ingress: {serviceType: LoadBalancer}} | http01: {ingress: {serviceType: NodePort}} | one of ClusterIP
        dns01: {cloudflare: {apiTokenSecretRef: {name: a}}} | dns01: {cloudflare: {apiTokenSecretRef: {name: a, key: b}}} | has no key
        dns01: {} | dns01: {route53: {}} | acmeDNS is missing
        dns01: {route53: {}, cnameStrategy: follow} | dns01: {route53: {}, cnameStrategy: Follow} | one of None
        dns01: {digitalocean: {tokenSecretRef: {name: a}}} | dns01: {digitalocean: {tokenSecretRef: {name: a, key: b}}} | has no key
        dns01: {rfc2136: {nameserver: a, tsigKeyName: a}} | dns01: {rfc2136: {nameserver: a}} | tsigSecretSecretRef is missing
        dns01: {rfc2136: {nameserver: a, tsigAlgorithm: hmac-sha256}} | dns01: {rfc2136: {nameserver: a, tsigAlgorithm: hmacsha256}} | one of HMACMD5
        dns01: {azureDNS: {resourceGroupName: a, subscriptionID: a, clientID: a}} | dns01: {azureDNS: {resourceGroupName: a, subscriptionID: a}} | tenantID is missing
        dns01: {cloudflare: {apiKeySecretRef: {name: a, key: b}}} | dns01: {cloudflare: {email: a, apiKeySecretRef: {name: a, key: b}}} | email is missing";
    holds(acme_issuer(json!([{}])), "/spec/acme/solvers/0", lines);
    let lines = "
        auth: {} | auth: {tokenSecretRef: {name: a, key: b}} | appRole is missing
        auth: {kubernetes: {role: a}} | auth: {kubernetes: {role: a, serviceAccountRef: {name: a}}} | serviceAccountRef";
    holds(object("Issuer", "a", json!({"vault": {"server": "https://a.test", "path": "a"}})), "/spec/vault", lines);
}

#[test]
fn of_a_gateway_and_its_route() {
    let lines = "
        name: HTTPS | name: a.b | a DNS name
        hostname: '' | hostname: null | is empty
        protocol: HTTP 2 | protocol: a.test/h2 | the name of a protocol
        hostname: '*' | hostname: '*.example.test' | a DNS name
        tls: {options: {a: b}} | {protocol: HTTPS, tls: {options: {a: b}}} | for the protocol HTTP
        {protocol: HTTPS, tls: {mode: Passthrough}} | {protocol: TLS, tls: {mode: Passthrough}} | needs the protocol TLS
        {protocol: HTTPS, tls: {}} | {protocol: HTTPS, tls: {certificateRefs: [{name: a}]}} | certificateRefs is missing";
    holds(gateway("istio", hetzner(false)), "/spec/listeners/0", lines);
    let twice = |name: &str, port: u16| {
        format!("listeners: [{{name: a, port: 80, protocol: HTTP}}, {{name: {name}, port: {port}, protocol: HTTP}}]")
    };
    let lines = format!("{} | {2} | same name\n{} | {2} | same port", twice("a", 81), twice("b", 80), twice("b", 81));
    holds(gateway("istio", hetzner(false)), "/spec", &lines);
    let lines = "
        backendRefs: [{name: a}] | backendRefs: [{name: a, group: a.test, kind: Pool}] | port is missing
        filters: [{type: RequestRedirect, requestRedirect: {}}] | {backendRefs: null, filters: [{type: RequestRedirect, requestRedirect: {}}]} | RequestRedirect
        filters: [{type: URLRewrite}] | filters: [{type: URLRewrite, urlRewrite: {}}] | urlRewrite is missing
        matches: [{path: {value: api}}] | matches: [{path: {type: RegularExpression, value: api}}] | starts with /
        backendRefs: [{name: a, port: 80, namespace: ''}] | backendRefs: [{name: a, port: 80, group: ''}] | namespace is empty
        backendRefs: [{name: a, port: 80, weight: -1}] | backendRefs: [{name: a, port: 80, weight: 0}] | between 0 and
        matches: [{method: get}] | matches: [{method: GET}] | one of GET
        filters: [{type: cors}] | filters: [{type: CORS, cors: {}}] | one of RequestHeaderModifier
        {backendRefs: null, filters: [{type: RequestRedirect, requestRedirect: {statusCode: 200}}]} | {backendRefs: null, filters: [{type: RequestRedirect, requestRedirect: {statusCode: 308}}]} | must be 301
        timeouts: {request: 1d} | timeouts: {request: 1m30s} | a duration";
    let rules = json!({"rules": [{"backendRefs": [{"name": "a", "port": 80}]}]});
    holds(object("HTTPRoute", "a", rules), "/spec/rules/0", lines);
}

#[test]
fn of_a_service_and_an_ingress() {
    let lines = "
        spec: {ports: [{port: 80, nodePort: 30080}]} | spec: {type: NodePort, ports: [{port: 80, nodePort: 30080}]} | a nodePort
        spec: {type: NodePort, ports: [{port: 80, nodePort: 80}]} | {metadata: {uid: a}, spec: {type: NodePort, ports: [{port: 80, nodePort: 80}]}} | default range
        spec: {type: NodePort, ports: [{port: 80, nodePort: 32768}]} | spec: {type: NodePort, ports: [{port: 80, nodePort: 32767}]} | node port 32768
        spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 10254} | spec: {type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30000} | node port 10254
        spec: {type: NodePort, clusterIP: None} | spec: {clusterIP: None, ports: null} | cannot be None
        spec: {externalTrafficPolicy: Local} | spec: {externalTrafficPolicy: Local, type: '${TYPE}'} | for the type ClusterIP
        spec: {healthCheckNodePort: 30000} | spec: {healthCheckNodePort: 0} | needs the type LoadBalancer
        spec: {ports: [{name: a, port: 53}, {name: b, port: 53}]} | spec: {ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]} | same port
        spec: {ipFamilies: [IPv4, IPv6], ipFamilyPolicy: SingleStack} | spec: {ipFamilies: [IPv4]} | two families
        spec: {ports: [{port: 80, targetPort: '8080'}]} | spec: {ports: [{port: 80, targetPort: 8080}]} | at least one letter
        spec: {type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.1]} | spec: {type: LoadBalancer, loadBalancerSourceRanges: [' 192.0.2.1/32']} | an address range
        spec: {loadBalancerClass: a.test/b} | spec: {type: LoadBalancer, loadBalancerClass: a.test/b} | needs the type LoadBalancer
        spec: {internalTrafficPolicy: local} | spec: {internalTrafficPolicy: Local} | one of Cluster
        metadata: {name: 1a} | metadata: {name: 1a, uid: a} | starts with a digit
        metadata: {name: ''} | metadata: {name: '', generateName: a} | name is missing
        metadata: {annotations: {a.test/b/c: d}} | metadata: {annotations: {A.test/b_C: d}} | has the key
        metadata: {name: a.b} | metadata: {name: a-b} | has the name
        metadata: {labels: {chart: a-1+b}} | metadata: {labels: {chart: a-1_b, empty: ''}} | at most 63";
    holds(object("Service", "a", json!({"ports": [{"port": 80}]})), "", lines);
    let lines = "
        spec: {tls: [{hosts: ['']}]} | spec: {tls: [{hosts: ['*.example.test']}]} | a DNS name
        spec: {ingressClassName: ''} | spec: {ingressClassName: null} | is empty
        spec: {defaultBackend: {service: {name: a, port: {name: '80'}}}} | spec: {defaultBackend: {service: {name: a, port: {number: 80}}}} | a port name
        metadata: {name: Shop_Ingress} | metadata: {name: shop.example.test} | has the name";
    holds(ingress("a", json!({})), "", lines);
    let secret = |length: usize| format!("tls: [{{secretName: {}}}]", "a".repeat(length));
    holds(ingress("a", json!({})), "/spec", &format!("{} | {} | a DNS name", secret(254), secret(253)));
    let old_style = annotated(ingress("a", json!({})), json!({"kubernetes.io/ingress.class": "a"}));
    holds(old_style, "/spec", "ingressClassName: b | ingressClassName: a | differs from the annotation");
}

#[test]
fn of_a_workload() {
    let workload = named(deployment("a", ""), "a");
    let lines = "
        ports: [{name: traefik-dashboard, containerPort: 1}] | ports: [{name: dashboard, containerPort: 1}] | at most 15
        ports: [{name: a, containerPort: 1}, {name: a, containerPort: 2}] | ports: [{containerPort: 1}, {containerPort: 2}] | same name
        resources: {limits: {memory: 256MB}} | resources: {limits: {memory: 256M, cpu: 0.5}} | a quantity
        resources: {requests: {cpu: 1}, limits: {cpu: 700m}} | resources: {requests: {cpu: 700m}, limits: {cpu: 0.7}} | than the limit
        readinessProbe: {periodSeconds: 1} | readinessProbe: {tcpSocket: {port: 1}} | httpGet is missing
        livenessProbe: {tcpSocket: {port: 1}, successThreshold: 2} | readinessProbe: {tcpSocket: {port: 1}, successThreshold: 2} | successThreshold of 1
        readinessProbe: {httpGet: {port: 1, scheme: https}} | readinessProbe: {httpGet: {port: 1, scheme: HTTPS}} | one of HTTP
        imagePullPolicy: always | imagePullPolicy: Always | one of Always
        volumeMounts: [{name: a, mountPath: /a}] | volumeMounts: [] | mounts the volume a";
    holds(workload.clone(), "/spec/template/spec/containers/0", lines);
    let lines = "
        strategy: {type: Recreate, rollingUpdate: {}} | strategy: {type: Recreate} | for Recreate
        strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}} | strategy: {rollingUpdate: {maxSurge: 0}} | cannot be 0
        replicas: -1 | replicas: 0 | cannot be negative
        minReadySeconds: 600 | {minReadySeconds: 600, progressDeadlineSeconds: 601} | less than progressDeadlineSeconds
        template: {spec: {tolerations: [{effect: NoSchedule}]}} | template: {spec: {tolerations: [{operator: Exists}]}} | must be Exists
        template: {spec: {restartPolicy: Never}} | template: {spec: {restartPolicy: Always}} | restartPolicy";
    holds(workload.clone(), "/spec", lines);
    let lines = "updateStrategy: {rollingUpdate: {maxSurge: 1}} | updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}} | exactly one";
    holds(with(workload, json!({"kind": "DaemonSet"})), "/spec", lines);
    let moved = running(json!({"image": "a", "ports": [{"containerPort": 8000, "hostPort": 80}]}));
    holds(named(moved, "a"), "/spec/template/spec", "hostNetwork: true | hostNetwork: false | each hostPort");
}

#[test]
fn of_a_network_policy() {
    let lines = "
        policyTypes: [ingress] | policyTypes: [Ingress] | one of Ingress
        podSelector: {matchExpressions: [{key: a, operator: In}]} | podSelector: {matchExpressions: [{key: a, operator: Exists}]} | values is empty
        ingress: [{from: [{}]}] | ingress: [{}] | podSelector is missing
        ingress: [{from: [{ipBlock: {cidr: 192.0.2.1}}]}] | ingress: [{from: [{ipBlock: {cidr: '::/0'}}]}] | an address range
        egress: [{to: [{ipBlock: {cidr: 192.0.2.0/24, except: [10.0.0.0/8]}}]}] | egress: [{to: [{ipBlock: {cidr: 0.0.0.0/0, except: [10.0.0.0/8]}}]}] | a smaller range
        ingress: [{ports: [{port: 80, endPort: 79}]}] | ingress: [{ports: [{port: 80, endPort: 80}]}] | is not above it";
    let policy = object("NetworkPolicy", "a", json!({"podSelector": {"matchLabels": {"app": "other"}}}));
    holds(with(policy, json!({"apiVersion": "networking.k8s.io/v1"})), "/spec", lines);
}

#[test]
fn an_object_for_server_side_apply_may_be_partial() {
    let partial = object("Deployment", "coredns", json!({"replicas": 3}));
    let partial = annotated(partial, json!({"kustomize.toolkit.fluxcd.io/ssa": "Merge"}));
    check(&stream(&[service(hetzner(false), &WEB), traefik(""), partial]), "").exits(0).says("warning[invalid-object]");
}

#[test]
fn an_empty_target_port_is_the_port() {
    for empty in [json!(""), json!(0)] {
        let ports = json!({"spec": {"ports": [{"port": 8000, "targetPort": empty}]}});
        assert_eq!(verdict(&[with(service(hetzner(false), &WEB), ports), traefik("")], ""), "");
    }
}
