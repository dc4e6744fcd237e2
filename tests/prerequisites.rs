//! Lint finds the steps that speak of something which nothing has made, and refuses only what is sure.

mod common;

use std::fmt::Write;

use common::{Folder, Ran, in_checkout};

const TRAEFIK: &str = r#"the "hetzner/traefik" topology"#;
const SHOP_ANSWERS: &str = r#"an outside client requests "http://shop/"; the response status is 200"#;
const SHOP_IS_ISSUED: &str = r#"the certificate for "shop" is issued"#;
const SHOP_CERTIFICATE: &str = r#"I request a certificate for "shop" over HTTP-01"#;

/// Lints a scenario for each of the texts, which have their steps between semicolons. Each scenario starts at a line
/// 100 after the one before, so that its last step is at 100, 200 and so on.
fn lint(scenarios: &[String]) -> Ran {
    let mut feature = "Feature: A\n".to_owned();
    for (index, steps) in scenarios.iter().enumerate() {
        let steps = format!("Scenario: {index}\nWhen {}", steps.replace("; ", "\nWhen "));
        let padding = 100 * (index + 1) - feature.lines().count() - steps.lines().count();
        writeln!(feature, "{}{steps}\nThen lblab check reports no error", "\n".repeat(padding)).unwrap();
    }
    Folder::new()
        .write("a.feature", feature)
        .write("scenarios/route.yaml", ingress("", "host: 'shop.${lab.domain}'"))
        .write("scenarios/certificate.yaml", certificate("web", "shop.${lab.domain}"))
        .lblab("lint a.feature")
}

fn apply(object: &str) -> String {
    format!("I apply:\n\"\"\"\n{object}\n\"\"\"")
}

fn settings(row: &str) -> String {
    format!("the topology has the settings:\n| {row} |")
}

fn ingress(annotation: &str, rule: &str) -> String {
    format!(
        "{{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {{name: a, annotations: {{{annotation}}}}}, \
         spec: {{rules: [{{{rule}}}], tls: [{{hosts: ['shop.${{lab.domain}}'], secretName: shop-tls}}]}}}}"
    )
}

fn certificate(name: &str, host: &str) -> String {
    format!(
        "{{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {{name: {name}}}, \
         spec: {{dnsNames: ['{host}'], secretName: a, issuerRef: {{name: a}}}}}}"
    )
}

/// `{T}` stands for a topology with an ingress.
fn steps(text: &str) -> String {
    text.replace("{T}", TRAEFIK)
}

#[test]
fn each_habit_of_a_cucumber_user_is_found_with_the_step_to_add() {
    let ran = Folder::new().lblab(&format!("lint '{}'", in_checkout("tests/drafts/habits.feature").display())).exits(2);
    let problems: Vec<&str> = ran.err.lines().filter_map(|line| Some(line.split_once("habits.feature:")?.1)).collect();
    let expected = [
        "4: no earlier step has chosen a topology with an ingress",
        r#"8: nothing before this step serves the host "shop", so no request to it can succeed"#,
        r#"12: nothing before this step requests a certificate for "shpo"; did you mean "shop"?"#,
        "15: no earlier step has started steady traffic",
        "18: nothing before this step defines the kind Deploymnet; did you mean Deployment?",
        r#"22: the cluster will have no node "worker1"; its nodes are "control-plane", "worker", "worker2""#,
    ];
    assert_eq!(problems, expected);
    ran.says(r#"Given the echo application is served as "shop""#).says("Given an outside client starts steady traffic");
}

#[test]
fn what_nothing_has_made_is_refused_once_at_its_step() {
    let sample = r#"the echo application is served as "shop"; a pod sends 5 requests to "http://shop/""#;
    let plain_ingress = apply(&ingress("", "host: 'shop.${lab.domain}'"));
    let cases: &[(&str, &str)] = &[
        ("{T}; the response status is 200", "no earlier step has made a request"),
        ("{T}; all of the requests succeed", "no earlier step has sent many requests, so"),
        (
            &format!("{{T}}; {sample}; the load balancer is healed; all of the requests succeed"),
            "since the scenario's last change",
        ),
        (
            &format!(r#"{{T}}; a pod requests "http://shop/cart"; {sample}; the response status is 404"#),
            "would judge an earlier request",
        ),
        (
            &format!(r#"{{T}}; {sample}; a pod requests "http://shop/cart"; all of the requests succeed"#),
            "and not the last request",
        ),
        ("{T}; a request on the open connection succeeds", "opened a connection"),
        ("{T}; each noted URL is answered as before", "noted how"),
        ("the strict profile accepts the chain", "certificate chain"),
        (r#"{T}; a pod requests "https://a/"; the served chain verifies against that root"#, "which root"),
        (r#"{T}; certbot succeeds with "a""#, "run certbot"),
        ("{T}; Vault is stopped", "Vault issuer"),
        ("{T}; lblab check accepts the change", "shipped the working tree"),
        ("{T}; the API VIP is held by 1 node", "baremetal topology"),
        (SHOP_CERTIFICATE, "topology with an ingress"),
        (r#"the echo application is served as "shop""#, "topology with an ingress"),
        ("the load balancer has 2 healthy backends", "topology with an ingress"),
        (r#"a backend "a" on loopback; an outside client requests "http://a/""#, "topology with an ingress"),
        (r#"the "azure/api-servers" topology; the load balancer has 2 healthy backends"#, "several frontends"),
        (r#"{T}; the "ingres" load balancer has 2 healthy backends"#, r#"did you mean "ingress"?"#),
        (r#"{T}; the nodes "worker" and "worker3" are parted"#, r#"no node "worker3""#),
        (r#"{T}; the node "master" requests "http://shop/""#, r#"no node "master""#),
        (r#"{T}; the load balancer fails its probes of "worker1""#, r#"no node "worker1""#),
        (r#"the "azure/idle" topology; the machine "web" logs "a""#, r#"no machine "web"; the scenario has "a""#),
        (r#"{T}; a backend "a" on loopback; the backend "b" logs "a""#, r#"a backend "b""#),
        (r#"the "own/edge" topology; I roll back the release "egde""#, r#"did you mean "edge"?"#),
        (r#"{T}; a pod requests "https://a/"; the served certificate is the stored "one""#, "stored a certificate"),
        (r#"{T}; a CA issuer "ca" signed by "self""#, r#"the issuer "self""#),
        (
            &format!(r#"{{T}}; I request a certificate for "shop" from the "ca" issuer; {SHOP_IS_ISSUED}"#),
            r#"the issuer "ca""#,
        ),
        (r#"{T}; the Challenge for "shop" is stuck with "EOF""#, r#"a certificate for "shop""#),
        (&format!("{{T}}; {plain_ingress}; {SHOP_IS_ISSUED}"), r#"a certificate for "shop""#),
        (r#"{T}; I apply the file "certificate.yaml"; a pod gets "shpo" over HTTPS"#, r#"did you mean "shop"?"#),
        ("{T}; a Widget does not exist", "defines the kind Widget\n"),
        ("{T}; a Pods does not exist", "did you mean Pod?"),
        (
            r#"{T}; I apply the file "route.yaml"; a pod starts steady traffic to "http://shpo/""#,
            r#"did you mean "shop"?"#,
        ),
        (r#"{T}; a pod sends 5 requests to "http://shop/"; some of the requests succeed"#, r#"serves the host "shop""#),
        (r#"{T}; a pod requests "http://shop/"; the request succeeds"#, r#"serves the host "shop""#),
    ];
    // The last step stands twice, since one mistake must give one message.
    let twice = |text: &str| {
        let text = steps(text);
        (text.clone(), format!("{text}; {}", text.rsplit("; ").next().unwrap()))
    };
    let (once, repeated): (Vec<_>, Vec<_>) = cases.iter().map(|(text, _)| twice(text)).unzip();
    let said = lint(&once).exits(2).err;
    let problems: Vec<&str> = said.split("a.feature:").skip(1).collect();
    assert_eq!(problems.len(), cases.len(), "{said}");
    for (index, (problem, (_, words))) in problems.iter().zip(cases).enumerate() {
        assert!(problem.starts_with(&format!("{}00: ", index + 1)) && problem.contains(words), "{words}: {problem}");
        assert!(problem.contains("\n  hint: "), "{problem}");
    }
    assert_eq!(lint(&repeated).err.matches("a.feature:").count(), cases.len());
}

#[test]
fn what_may_pass_in_a_lab_is_not_refused() {
    let crd = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: a.example.test}}";
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: operator}}";
    let service = "{apiVersion: v1, kind: Service, metadata: {name: own}, spec: {type: LoadBalancer}}";
    let anything =
        format!("a Widget does not exist; {SHOP_IS_ISSUED}; {SHOP_ANSWERS}; the \"x\" load balancer is healed");
    let annotated = apply(&ingress("cert-manager.io/issuer: a", "host: 'shop.${lab.domain}'"));
    let from_ca = r#"I request a certificate for "shop" from the "ca" issuer"#;
    let not_issued = r#"the certificate for "shop" is not issued"#;
    let from_file = settings("manifests[0] | certificate.yaml");
    let wildcard = r#"I request a certificate for "*.a.test" over DNS-01"#;
    let renamed = format!("{SHOP_CERTIFICATE} with the settings:\n| dnsNames | [b.test] |");
    let steady = r#"a pod starts steady traffic to "http://a/""#;
    let scenarios = [
        // A chart, an operator or a patch may provide anything.
        format!(r#"the "own/shop" topology; {anything}"#),
        format!(r#"{{T}}; I install the chart "charts/shop" as "a"; {anything}; I roll back the release "a""#),
        format!("{{T}}; {}; {anything}", apply(crd)),
        format!("{{T}}; {}; {anything}", apply(binding)),
        format!("{{T}}; I patch the Ingress \"a\" with:\n\"\"\"\n{{}}\n\"\"\"; {SHOP_IS_ISSUED}; {SHOP_ANSWERS}"),
        "{T}; a Widget.example.test does not exist; an HTTPRoute does not exist; an Order never appears".to_owned(),
        // Certificates
        format!(r#"{{T}}; {annotated}; {SHOP_IS_ISSUED}; the certificate for "shop-tls" is issued; {SHOP_ANSWERS}"#),
        format!(r#"{{T}}; {from_file}; {SHOP_IS_ISSUED}; the certificate for "web" is issued"#),
        format!("{{T}}; {}; {SHOP_IS_ISSUED}", apply(&certificate("a", "*.${lab.domain}"))),
        format!(r#"{{T}}; {wildcard}; the Challenge for "a.test" is stuck with "a""#),
        format!(r#"{{T}}; {SHOP_CERTIFICATE}; the certificate for "SHOP.${{lab.domain}}" is issued; {SHOP_ANSWERS}"#),
        format!(r#"{{T}}; {renamed}; the certificate for "b.test" is issued"#),
        format!(r#"{{T}}; {from_ca}; {not_issued}; a self-signed issuer "ca"; {SHOP_IS_ISSUED}"#),
        format!("{{T}}; {from_ca} with the settings:\n| issuerRef.kind | ClusterIssuer |; {SHOP_IS_ISSUED}"),
        r#"a self-signed issuer "a"; a CA issuer "root" signed by "a"; the chain issued for "root""#.to_owned(),
        // Hosts
        r#"an outside client requests "http://shop/"; the request fails with no DNS answer"#.to_owned(),
        r#"{T}; a pod requests "http://shop/"; the response status is 404; the response status is not 200"#.to_owned(),
        r#"{T}; a pod sends 5 requests to "http://shop/"; none of the requests succeed"#.to_owned(),
        r#"{T}; a pod requests "http://a/"; the echo application is served as "a"; the request succeeds"#.to_owned(),
        r#"{T}; a pod requests "http://shop/healthz"; the request succeeds"#.to_owned(),
        r#"{T}; a pod requests "http://shop.example.com/"; the request succeeds"#.to_owned(),
        "{T}; a pod requests \"http://shop/\" with the headers:\n| Host | a |; the request succeeds".to_owned(),
        r#"{T}; a pod notes how "http://shop/" is answered"#.to_owned(),
        format!(r#"the "hetzner/plain" topology; {SHOP_ANSWERS}"#),
        format!(r#"{{T}}; a backend "a" on loopback; {SHOP_ANSWERS}"#),
        format!("{{T}}; {}; {SHOP_ANSWERS}", apply(&ingress("", "http: {}").replace("shop.", "blog."))),
        format!(r#"{{T}}; {}; the "own" load balancer is healed"#, apply(service)),
        format!(r#"{{T}}; in public DNS the name "shop" leads to the address "192.0.2.1"; {SHOP_ANSWERS}"#),
        // Nodes, and steps that are meant to fail
        format!(r#"{{T}}; {}; the node "worker3" is stopped"#, settings("cluster.workers | 3")),
        r#"{T}; the step 'the node "a" is stopped' fails with "no node""#.to_owned(),
        r#"{T}; the step 'the request succeeds' fails with "no step""#.to_owned(),
        format!(r#"{{T}}; the step '{steady}' fails with "404"; some steady requests fail with "404""#),
    ];
    lint(&scenarios.map(|text| steps(&text))).exits(0);
}

#[test]
fn a_step_with_a_mistake_causes_no_further_errors() {
    let rest =
        format!(r#"no steady request has failed; {SHOP_IS_ISSUED}; {SHOP_ANSWERS}; the node "worker7" is stopped"#);
    let said = lint(&["everything is set up", r#"the "absent" topology"#].map(|first| format!("{first}; {rest}")))
        .exits(2)
        .err;
    assert_eq!(said.matches("a.feature:").count(), 2, "{said}");
}

#[test]
fn a_negative_that_could_not_fail_is_refused() {
    let request = r#"{T}; a pod requests "http://shop/""#;
    for (line, words) in [
        ("the response status is not 5000", "from 100 to 599"),
        (r#"the response header "Server:" does not have "nginx""#, "no header can have the name"),
        (r#"lblab check does not report "challenge-failed""#, "manifests alone never show"),
        (r#"the Service "ingress" does not have the condition "Ready=false""#, "True, False or Unknown"),
        (r#"the load balancer finds every backend the backend "worker" up"#, "not both"),
        ("the response status is 404 for 5s", "only the negative"),
    ] {
        lint(&[steps(&format!("{request}; {line}"))]).exits(2).says(words);
    }
    let on_loopback = format!(r#"{{T}}; {}; a backend "a" on loopback"#, settings("ingress.redirectToHttps | true"));
    lint(&[steps(&on_loopback)]).exits(2).says("no ingress runs on loopback");
    lint(&[steps(r#"{T}; the "echo" load balancer does not exist"#)]).exits(0);
}
