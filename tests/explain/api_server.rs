//! An API server on loopback that lists objects, and can refuse or stay silent. It notes each request.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::common::{Folder, LBLAB, Ran, run};

pub enum Reply {
    AsUsual,
    Status(u16),
    Text(&'static str),
    Silence,
}

pub struct ApiServer {
    pub folder: Folder,
    /// Each as `METHOD TARGET`.
    pub requests: Arc<Mutex<Vec<String>>>,
}

impl ApiServer {
    /// It has the groups of these objects. `reply` gets the target of each request.
    pub fn start(objects: Vec<Value>, reply: fn(&str) -> Reply) -> Self {
        let (listener, requests) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default());
        let kubeconfig = json!({
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        let (objects, noted, folder) = (Arc::new(objects), requests.clone(), Folder::new());
        folder.write("kubeconfig", kubeconfig.to_string());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (objects, noted) = (objects.clone(), noted.clone());
                std::thread::spawn(move || answer(stream, &objects, reply, &noted));
            }
        });
        Self { folder, requests }
    }

    pub fn explain(&self, line: &str) -> Ran {
        let mut command = self.folder.command(LBLAB, &format!("explain {line}"));
        run(command.env("KUBECONFIG", "kubeconfig").env_remove("HTTPS_PROXY").env_remove("https_proxy"), "")
    }
}

fn answer(
    mut stream: TcpStream,
    objects: &[Value],
    reply: fn(&str) -> Reply,
    noted: &Mutex<Vec<String>>,
) -> Option<()> {
    let mut lines = BufReader::new(stream.try_clone().ok()?).lines().map_while(Result::ok);
    let head: Vec<String> = lines.by_ref().take_while(|line| !line.is_empty()).collect();
    let request = head.first()?.rsplit_once(' ')?.0;
    noted.lock().unwrap().push(request.to_owned());
    let target = request.split_once(' ')?.1;
    let (status, body) = match reply(target) {
        Reply::AsUsual => (200, list(target, objects).to_string()),
        Reply::Status(code) => {
            (code, json!({"kind": "Status", "status": "Failure", "code": code, "message": "no"}).to_string())
        }
        Reply::Text(text) => (200, text.to_owned()),
        Reply::Silence => return lines.next().map(drop),
    };
    write!(stream, "HTTP/1.1 {status} Any\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).ok()
}

fn list(target: &str, objects: &[Value]) -> Value {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if path == "/apis" {
        let versions = objects.iter().filter_map(|object| object["apiVersion"].as_str()?.split_once('/'));
        let groups = versions.collect::<std::collections::BTreeMap<_, _>>().into_iter();
        return json!({"groups": groups.map(|(name, version)| json!({"name": name, "versions": [{"version": version}]})).collect::<Value>()});
    }
    let namespace = path.split_once("/namespaces/").and_then(|(_, rest)| rest.split('/').next());
    let is_listed = |object: &&Value| {
        let kind = object["kind"].as_str().unwrap().to_lowercase();
        [format!("/{kind}s"), format!("/{kind}es")].iter().any(|end| path.ends_with(end))
            && namespace.is_none_or(|name| object["metadata"]["namespace"] == name)
    };
    let number = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.parse::<usize>().ok());
    let (all, start) = (objects.iter().filter(is_listed).collect::<Vec<_>>(), number("continue=").unwrap_or(0));
    let end = all.len().min(start + number("limit=").unwrap_or(all.len()));
    json!({"metadata": {"continue": (end < all.len()).then(|| end.to_string())}, "items": all[start..end]})
}
