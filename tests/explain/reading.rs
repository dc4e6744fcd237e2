//! What the command asks of an API server, and what it makes of one that does not tell all.

use serde_json::{Value, json};

use crate::api_server::{ApiServer, Reply};
use crate::common::in_checkout;

pub const TESTS: [(&str, fn()); 7] = [
    ("it_pages_and_only_gets", it_pages_and_only_gets),
    ("what_is_forbidden_is_unknown_and_never_sound", what_is_forbidden_is_unknown),
    ("a_silent_api_server_ends_the_reading", a_silent_api_server_ends_the_reading),
    ("a_cluster_that_cannot_be_read_exits_3", a_cluster_that_cannot_be_read_exits_3),
    ("a_saved_file_gives_the_same_report_and_has_no_secret", a_saved_file_gives_the_same_report),
    ("a_host_is_named_as_people_write_it", a_host_is_named_as_people_write_it),
    ("a_dump_of_kubectls_never_passes", a_dump_never_passes),
];

const SHOP: &str = "shop.example.test";

fn cluster() -> Vec<Value> {
    let text = std::fs::read_to_string(in_checkout("tests/check/cases/running.yaml")).unwrap();
    serde_saphyr::from_multiple::<Value>(&text)
        .unwrap()
        .into_iter()
        .filter(|object| object["kind"] != "Snapshot")
        .collect()
}

fn edited(kind: &str, name: &str, patch: Value, mut objects: Vec<Value>) -> Vec<Value> {
    json_patch::merge(
        objects.iter_mut().find(|one| one["kind"] == kind && one["metadata"]["name"] == name).unwrap(),
        &patch,
    );
    objects
}

fn logs(target: &str) -> Reply {
    if target.contains("/log?") {
        Reply::Text("192.0.2.7 GET /?session=hunter2-in-a-log 200\n")
    } else {
        Reply::AsUsual
    }
}

fn it_pages_and_only_gets() {
    let mut objects = cluster();
    let route = objects.iter().find(|one| one["kind"] == "Ingress").unwrap().clone();
    for number in 0..1100 {
        let mut copy = route.clone();
        (copy["metadata"]["name"], copy["spec"]["tls"]) = (format!("r{number}").into(), Value::Null);
        copy["spec"]["rules"][0]["host"] = format!("{number}.example.test").into();
        objects.push(copy);
    }
    let server = ApiServer::start(objects, logs);
    server.explain("").exits(0).says("Hosts: 1101, sound: 1101");
    let requests = server.requests.lock().unwrap();
    assert_eq!(requests.iter().filter(|one| one.contains("/ingresses?limit=500")).count(), 3);
    assert!(
        requests.iter().all(|one| one.starts_with("GET ") && !one.contains("secret") && !one.contains("watch")),
        "{requests:?}"
    );
}

fn what_is_forbidden_is_unknown() {
    let issuers = |target: &str| if target.contains("/clusterissuers") { Reply::Status(403) } else { logs(target) };
    let ran = ApiServer::start(cluster(), issuers).explain(SHOP).exits(4);
    assert!(
        !ran.says("Unknown: ClusterIssuer: the account is forbidden")
            .says("unknown issuer")
            .out
            .contains("missing-issuer")
    );
    let policies = |target: &str| if target.contains("/networkpolicies") { Reply::Status(404) } else { logs(target) };
    ApiServer::start(cluster(), policies).explain("").exits(4).says("Unknown: NetworkPolicy");
    let own = |target: &str| {
        if target == "/apis" || target.contains("/namespaces/shop/") { Reply::AsUsual } else { Reply::Status(403) }
    };
    let ran = ApiServer::start(cluster(), own).explain("--namespace shop").exits(4).says("outside the namespace shop");
    assert!(!ran.says("shop.example.test: unknown").out.contains("error["));
    let mut objects = cluster();
    objects.retain(|object| !object["apiVersion"].as_str().unwrap().contains("cert-manager"));
    ApiServer::start(objects, logs).explain("").exits(4).says("cert-manager.io: it is not installed");
}

fn a_silent_api_server_ends_the_reading() {
    let reply = |target: &str| if target.starts_with("/api/v1/events") { Reply::Silence } else { logs(target) };
    let ran = ApiServer::start(cluster(), reply).explain("").exits(4);
    ran.says("Unknown: Event: the API server has not answered within 15 s").says("Hosts: 1, unknown: 1");
}

fn a_cluster_that_cannot_be_read_exits_3() {
    ApiServer::start(cluster(), |_| Reply::Status(401)).explain("").exits(3).says("the API server answers 401");
    ApiServer::start(cluster(), |_| Reply::Text("<html>Log in</html>"))
        .explain("")
        .exits(3)
        .says("not a Kubernetes list");
    let server =
        ApiServer::start(cluster(), |target| if target == "/apis" { Reply::AsUsual } else { Reply::Status(403) });
    server.explain("").exits(3).says("nothing could be listed");
    server.explain("--context other").exits(3).says("other");
}

fn a_saved_file_gives_the_same_report() {
    let pod = |container: Value| json!({"spec": {"template": {"spec": {"containers": [container]}}}});
    let application = json!({"name": "shop", "image": "shop", "args": ["hunter2-as-an-argument"], "env": [{"name": "A", "value": "hunter2"}]});
    let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter2", "example.test/api-token": "hunter2-token",
        "example.test/server-snippet": "proxy_set_header X-A hunter2;"});
    let mut objects = edited("Deployment", "shop", pod(application), cluster());
    objects = edited("Ingress", "shop", json!({"metadata": {"annotations": annotations}}), objects);
    objects = edited("Service", "shop", json!({"spec": {"ports": [{"name": "other", "port": 81}]}}), objects);
    let traefik =
        objects.iter_mut().find(|one| one["kind"] == "Deployment" && one["metadata"]["name"] == "traefik").unwrap();
    let container = &mut traefik["spec"]["template"]["spec"]["containers"][0];
    container["args"]
        .as_array_mut()
        .unwrap()
        .extend(["--hub.token=hunter2-flag", "--tracing.otlp.http.headers.team=hunter2"].map(Value::from));
    container["env"] = json!([{"name": "CF_ZONE", "value": "hunter2"}]);
    objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other", "namespace": "edge"}, "data": {"a": "hunter2"}}));
    let ended = json!({"containerStatuses": [{"name": "a", "lastState": {"terminated": {"exitCode": 1, "message": "hunter2"}}}]});
    for (version, kind, part, content) in [
        ("traefik.io/v1alpha1", "Middleware", "spec", json!({"plugin": {"a": {"b": "hunter2"}}})),
        ("traefik.io/v1alpha1", "Middleware", "spec", json!({"errors": {"query": "/?key=hunter2", "service": {}}})),
        ("traefik.io/v1alpha1", "Middleware", "spec", json!({"basicAuth": {"secret": "a", "realm": "hunter2"}})),
        ("traefik.io/v1alpha1", "Middleware", "spec", json!({"basicAuth": "hunter2"})),
        ("traefik.io/v1alpha1", "IngressRoute", "spec", json!({"routes": [{"match": "Header(`X-A`, `hunter2`)"}]})),
        (
            "cert-manager.io/v1",
            "Issuer",
            "spec",
            json!({"acme": {"solvers": [{"dns01": {"webhook": {"config": {"a": "hunter2"}}}}]}}),
        ),
        (
            "gateway.networking.k8s.io/v1",
            "HTTPRoute",
            "spec",
            json!({"rules": [{"matches": [{"headers": [{"name": "a", "value": "hunter2"}]}]}]}),
        ),
        ("v1", "Pod", "status", ended),
    ] {
        objects.push(json!({"apiVersion": version, "kind": kind, "metadata": {"name": "planted", "namespace": "a"}, part: content}));
    }
    let server = ApiServer::start(objects, logs);
    let live = server.explain("--save cluster.json").exits(1).says("error[missing-port]");
    assert_eq!(server.folder.lblab("explain --file cluster.json").exits(1).out, live.out);
    server.folder.lblab("check cluster.json").exits(1).says("error[missing-port]");
    let saved = server.folder.read("cluster.json");
    assert!(!saved.contains("hunter2") && saved.matches("planted").count() == 8, "{saved}");
    server
        .folder
        .write("cut.json", saved.lines().take(9).collect::<Vec<_>>().join("\n"))
        .lblab("explain --file cut.json")
        .exits(2);
}

fn a_host_is_named_as_people_write_it() {
    let server = ApiServer::start(cluster(), logs);
    let path = server.explain("https://Shop.example.test/cart").exits(0).says("shop.example.test: sound");
    assert!(path.out.lines().count() <= 16, "{}", path.out);
    server.explain("shpo.example.test").exits(4).says("did you mean shop.example.test?");
    server.explain("--namespace edge").exits(4).says("in the namespace edge that names a host");
    assert_eq!(server.explain("--format json").exits(0).json()["hosts"][0]["hops"][13]["hop"], "challenge");
}

fn a_dump_never_passes() {
    let folder = crate::common::Folder::new();
    folder.write("dump.json", json!({"apiVersion": "v1", "kind": "List", "items": cluster()}).to_string());
    folder.lblab("explain --file dump.json").exits(4).says("it may lack kinds");
}
