//! Holds what `lblab check` says of an ingress against the real program, on loopback.
//!
//! Traefik runs with the very settings that are checked. The controllers of nginx and HAProxy do not run here, so
//! those two get the directives that their controllers write for a key.

mod common;

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use common::{Folder, Running, findings, trial, until};
use serde_json::{Value, json};

fn main() -> ExitCode {
    fn missing(program: &str) -> Option<String> {
        [program, "openssl"]
            .into_iter()
            .find(|name| which::which(name).is_err())
            .map(|name| format!("{name} on the PATH"))
    }
    let trials = vec![
        trial("traefik_answers_probes_as_predicted", || missing("traefik"), traefik_answers_probes),
        trial("traefik_reads_the_header_as_predicted", || missing("traefik"), traefik_reads_the_header),
        trial("nginx_behaves_as_predicted", || missing("nginx"), nginx_behaves),
        trial("haproxy_behaves_as_predicted", || missing("haproxy"), haproxy_behaves),
    ];
    // One at a time, so that none takes the port which another has just chosen.
    let arguments = libtest_mimic::Arguments { test_threads: Some(1), ..libtest_mimic::Arguments::from_args() };
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// A program on a port, and the manifests that describe it.
struct Ingress {
    folder: Folder,
    port: u16,
    _program: Running,
}

impl Ingress {
    fn start(folder: Folder, port: u16, mut command: std::process::Command, container: Value, keys: Value) -> Self {
        let mut program = Running(command.stdout(Stdio::null()).spawn().unwrap());
        until("it listens", || {
            assert!(program.0.try_wait().unwrap().is_none(), "{command:?} has ended");
            TcpStream::connect(("127.0.0.1", port)).ok()
        });
        let volumes = json!([{"name": "files", "configMap": {"name": "edge"}}]);
        let pod =
            json!({"metadata": {"labels": {"app": "edge"}}, "spec": {"containers": [container], "volumes": volumes}});
        let workload = json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "edge"}, "spec": {"template": pod}});
        folder.write(
            "pods.json",
            format!("{workload}{}", json!({"kind": "ConfigMap", "metadata": {"name": "edge"}, "data": keys})),
        );
        Self { folder, port, _program: program }
    }

    /// The codes that `lblab check` gives for a Service with these annotations.
    fn predicted(&self, annotations: Value) -> Vec<String> {
        let spec = json!({"type": "LoadBalancer", "selector": {"app": "edge"}, "ports": [{"port": 8000, "targetPort": self.port}]});
        self.folder.write(
            "service.json",
            json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "edge", "annotations": annotations}, "spec": spec})
                .to_string(),
        );
        let report = self.folder.lblab("check service.json pods.json --node-subnet 127.0.0.0/24 --format json").json();
        let codes = findings(&report, &["code"]);
        assert!(!codes.iter().any(|code| code == "unknown-ingress" || code == "probe-not-judged"), "{report}");
        codes
    }

    /// Whether Azure's probe passes, which must be what was predicted.
    fn passes(&self, scheme: &str, path: &str) -> bool {
        let key = |name: &str| format!("service.beta.kubernetes.io/azure-load-balancer-health-probe-{name}");
        let is_predicted = !self
            .predicted(json!({key("protocol"): scheme, key("request-path"): path}))
            .contains(&"probe-will-fail".to_owned());
        let ran = self.folder.lblab(&format!("probe {scheme}://127.0.0.1:{}{path} --as azure", self.port));
        assert_eq!(
            ran.code == Some(0),
            is_predicted,
            "{scheme} {path}: {}\n{}",
            ran.out,
            self.folder.read("pods.json")
        );
        is_predicted
    }

    /// What becomes of a request with or without the header, which must be what was predicted.
    fn treats(&self, with_header: bool) -> &'static str {
        let answer = self.ask(with_header, "/client");
        let seen = match (answer.contains(" 200 "), answer.contains(CLIENT)) {
            (true, true) => "believed",
            (true, false) => "served",
            (false, _) => "failed",
        };
        let codes = self.predicted(json!({"load-balancer.hetzner.cloud/uses-proxyprotocol": with_header.to_string()}));
        let has = |code: &str| codes.contains(&code.to_owned());
        let is_refused = has("proxy-untrusted") && self.folder.read("pods.json").contains("haproxytech");
        let predicted = match with_header {
            _ if has("proxy-not-expected") || has("proxy-not-sent") || is_refused => "failed",
            true if !has("proxy-untrusted") => "believed",
            _ => "served",
        };
        assert_eq!(seen, predicted, "{codes:?}: {answer}\n{}", self.folder.read("pods.json"));
        seen
    }

    fn ask(&self, with_header: bool, path: &str) -> String {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
        let header = if with_header { format!("PROXY TCP4 {CLIENT} 192.0.2.1 40000 80\r\n") } else { String::new() };
        stream
            .write_all(format!("{header}GET {path} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n").as_bytes())
            .unwrap();
        let mut answer = Vec::new();
        // A reset is one of the ways to refuse.
        let _ = stream.read_to_end(&mut answer);
        String::from_utf8_lossy(&answer).into_owned()
    }
}

const CLIENT: &str = "203.0.113.7";

/// With a certificate and its key.
fn folder() -> Folder {
    let folder = Folder::new();
    let key = "ec -pkeyopt ec_paramgen_curve:P-256";
    folder
        .run("openssl", &format!("req -x509 -newkey {key} -nodes -keyout tls.key -out tls.crt -subj /CN=edge"))
        .exits(0);
    folder
}

fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|listener| listener.local_addr().unwrap().port())
}

/// `settings` is a file for its static configuration. It listens on loopback, where the manifests say all addresses.
fn traefik(flags: &str, variables: &[(&str, &str)], settings: &str, routes: &str) -> Ingress {
    let (folder, [port, ready]) = (folder(), free_ports());
    let here = folder.path("").display().to_string();
    let base = "--entryPoints.web.address=HOST:PORT --entryPoints.ready.address=HOST:READY --providers.file.filename=HERE/routes.yaml \
        --global.checkNewVersion=false --global.sendAnonymousUsage=false";
    let flags = flags.replace("BASE", base);
    let routes = format!(
        "{{http: {{routers: {{ready: {{rule: 'Path(`/ready`)', entryPoints: [ready], service: noop@internal}}, {routes}"
    );
    let fill = |text: &str, host: &str| {
        let with_ports = text.replace("PORT", &port.to_string()).replace(":READY", &format!(":{ready}"));
        with_ports.replace("HOST", host).replace("HERE/", &here)
    };
    folder.write("routes.yaml", &routes).write("traefik.toml", fill(settings, "127.0.0.1"));
    let mut command = folder.command("traefik", &fill(&flags, "127.0.0.1"));
    command.envs(variables.iter().map(|(name, value)| (name, fill(value, "127.0.0.1"))));
    if settings.is_empty() {
        std::fs::remove_file(folder.path("traefik.toml")).unwrap();
    }
    let container = json!({
        "image": "traefik", "args": fill(&flags, "").split_whitespace().collect::<Vec<_>>(),
        "env": variables.iter().map(|(name, value)| json!({"name": name, "value": fill(value, "")})).collect::<Vec<_>>(),
        "volumeMounts": [{"name": "files", "mountPath": here}],
    });
    let files = json!({"routes.yaml": routes, "traefik.toml": fill(settings, "")});
    let ingress = Ingress::start(folder, port, command, container, files);
    // Its own routes and those of the file arrive one after the other, and this route needs both.
    let has_routes =
        || ingress.folder.lblab(&format!("probe http://127.0.0.1:{ready}/ready")).out.contains("418").then_some(());
    until("Traefik has its routes", has_routes);
    ingress
}

fn traefik_answers_probes() {
    let (ping, tls) = ("BASE --ping.entryPoint=web", "BASE --ping.entryPoint=web --entryPoints.web.http.tls");
    let (manual, redirect) = ("BASE --ping.manualRouting", "--entryPoints.web.http.redirections.entryPoint.to=:443");
    let route = "ping: {rule: 'PathPrefix(`/ping`)', service: ping@internal}}}}";
    let options = |option: &str| format!("}}}}, tls: {{options: {{default: {{{option}}}}}}}}}");
    // Whether HTTP and HTTPS pass at /ping.
    for (flags, routes, expected) in [
        (ping, "}}}", [true, false]),
        (tls, "}}}", [false, true]),
        (manual, "}}}", [false, false]),
        (manual, route, [true, false]),
        (manual, &route.replace("service:", "tls: {}, service:"), [false, true]),
        (&format!("{manual} --entryPoints.ready.asDefault"), route, [false, false]),
        (&format!("{manual} {redirect}"), route, [false, false]),
        (&format!("{ping} {redirect}"), "}}}", [true, false]),
        (tls, &options("minVersion: VersionTLS13"), [false, false]),
        (tls, &options("sniStrict: true"), [false, false]),
        (tls, &options("clientAuth: {clientAuthType: RequireAnyClientCert}"), [false, false]),
        (tls, &options("clientAuth: {clientAuthType: RequestClientCert}"), [false, true]),
    ] {
        let traefik = traefik(flags, &[], "", routes);
        assert_eq!(["http", "https"].map(|scheme| traefik.passes(scheme, "/ping")), expected, "{flags} {routes}");
        assert!(!traefik.passes("http", "/"));
    }
}

fn traefik_reads_the_header() {
    let echo = TcpListener::bind("127.0.0.1:0").unwrap();
    let routes = format!(
        "echo: {{rule: 'Path(`/client`)', service: echo}}}}, services: {{echo: {{loadBalancer: {{servers: [{{url: 'http://{}'}}]}}}}}}}}}}",
        echo.local_addr().unwrap()
    );
    std::thread::spawn(move || {
        for mut stream in echo.incoming().flatten() {
            let mut request = [0; 4096];
            let length = stream.read(&mut request).unwrap();
            let _ = stream.write_all(&[b"HTTP/1.0 200 OK\r\n\r\n", &request[..length]].concat());
        }
    });
    let trust = "--entryPoints.web.proxyProtocol.trustedIPs";
    let file = |more: &str| {
        format!(
            "global = {{checkNewVersion = false}}\nproviders.file.filename = 'HERE/routes.yaml'\nentryPoints.ready.address = 'HOST:READY'\n\
             [entryPoints.web]\naddress = 'HOST:PORT'\n{more}"
        )
    };
    let variables = [
        ("TRAEFIK_GLOBAL_CHECKNEWVERSION", "false"),
        ("TRAEFIK_PROVIDERS_FILE_FILENAME", "HERE/routes.yaml"),
        ("TRAEFIK_ENTRYPOINTS_READY_ADDRESS", "HOST:READY"),
        ("TRAEFIK_ENTRYPOINTS_WEB_ADDRESS", "HOST:PORT"),
        ("TRAEFIK_ENTRYPOINTS_WEB_PROXYPROTOCOL_INSECURE", "true"),
    ];
    for (flags, variables, settings, expected) in [
        ("BASE".to_owned(), &[][..], String::new(), "failed"),
        (format!("BASE {trust}=127.0.0.0/8,10.0.0.0/8"), &[], String::new(), "believed"),
        (format!("BASE {trust}=10.0.0.0/8"), &[], String::new(), "served"),
        (String::new(), &variables, String::new(), "believed"),
        ("BASE".to_owned(), &variables, String::new(), "failed"),
        (format!("--configFile=HERE/traefik.toml {trust}=127.0.0.0/8"), &[], file(""), "failed"),
        ("--configFile=HERE/traefik.toml".to_owned(), &[], file("proxyProtocol.insecure = true"), "believed"),
    ] {
        let traefik = traefik(&flags, variables, &settings, &routes);
        assert_eq!([traefik.treats(true), traefik.treats(false)], [expected, "served"], "{flags} {settings}");
    }
}

fn nginx(flag: &str, keys: Value, listen: &str, directives: &str) -> Ingress {
    let (folder, [port]) = (folder(), free_ports());
    let paths =
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let server = format!(
        "listen 127.0.0.1:{port} {listen}; ssl_certificate tls.crt; ssl_certificate_key tls.key; {directives} \
         location /healthz {{ return 200; }} location /client {{ return 200 $remote_addr; }} location / {{ return 404; }}"
    );
    let config = format!(
        "daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {paths} server {{ {server} }} }}"
    );
    folder.write("nginx.conf", config);
    let command = folder.command("nginx", "-p . -e errors -c nginx.conf");
    let container =
        json!({"image": "ingress-nginx/controller", "args": ["--configmap=edge", format!("--{flag}={port}")]});
    Ingress::start(folder, port, command, container, keys)
}

fn nginx_behaves() {
    let plain = nginx("http-port", json!({}), "", "");
    assert_eq!([plain.treats(true), plain.treats(false)], ["failed", "served"]);
    assert_eq!(
        [("http", "/healthz"), ("http", "/"), ("https", "/healthz")].map(|(scheme, path)| plain.passes(scheme, path)),
        [true, false, false]
    );
    for (range, expected) in [("127.0.0.0/8", "believed"), ("10.0.0.0/8", "served")] {
        let keys = json!({"use-proxy-protocol": "true", "proxy-real-ip-cidr": range});
        let nginx = nginx(
            "http-port",
            keys,
            "proxy_protocol",
            &format!("real_ip_header proxy_protocol; set_real_ip_from {range};"),
        );
        assert_eq!([nginx.treats(true), nginx.treats(false)], [expected, "failed"]);
    }
    for (keys, directives, passes) in [
        (json!({}), "", true),
        (json!({"ssl-protocols": "TLSv1.3"}), "ssl_protocols TLSv1.3;", false),
        (json!({"ssl-reject-handshake": "true"}), "ssl_reject_handshake on;", false),
    ] {
        let nginx = nginx("https-port", keys, "ssl", directives);
        assert_eq!([nginx.passes("https", "/healthz"), nginx.passes("http", "/healthz")], [passes, false]);
    }
}

fn haproxy_behaves() {
    let from = |range: &str| format!("\n tcp-request connection expect-proxy layer4 if {{ src {range} }}");
    let (company, community) = ("haproxytech/kubernetes-ingress", "jcmoraisjr/haproxy-ingress");
    for (image, keys, directives, expected) in [
        (company, json!({}), String::new(), ["failed", "served"]),
        (company, json!({"proxy-protocol": "127.0.0.0/8"}), from("127.0.0.0/8"), ["believed", "failed"]),
        (company, json!({"proxy-protocol": "10.0.0.0/8"}), from("10.0.0.0/8"), ["failed", "served"]),
        (community, json!({"use-proxy-protocol": "true"}), "accept-proxy".to_owned(), ["believed", "failed"]),
    ] {
        let (folder, [port], mut keys) = (Folder::new(), free_ports(), keys);
        let config = format!(
            "global\n maxconn 16\ndefaults\n mode http\n timeout client 30s\nfrontend web\n bind 127.0.0.1:{port} {directives}\n \
             http-request return status 200 content-type text/plain lf-string %[src]\n"
        );
        let command = folder.write("haproxy.cfg", config).command("haproxy", "-db -f haproxy.cfg");
        let own_port = (image == company).then(|| format!("--http-bind-port={port}"));
        keys["http-port"] = port.to_string().into();
        let haproxy = Ingress::start(
            folder,
            port,
            command,
            json!({"image": image, "args": ["--configmap=edge", own_port]}),
            keys,
        );
        assert_eq!([haproxy.treats(true), haproxy.treats(false)], expected);
    }
}
