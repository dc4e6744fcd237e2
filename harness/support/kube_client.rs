//! The client of the API server, for the harness and the agent. kube's own keeps an idle connection for longer than
//! the server does, so now and then it sends a request just as the server hangs up, and has no setting for that.

use std::time::Duration;

use anyhow::Result;
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Builder;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::ConfigExt;
use kube::client::retry::RetryPolicy;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use tower::ServiceBuilder;

/// For a kubeconfig with a client certificate, as kind's are. It never goes through the user's proxy.
pub async fn connect(kubeconfig: Kubeconfig, read_timeout: Option<Duration>) -> Result<Client> {
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    let mut connector = TimeoutConnector::new(config.rustls_https_connector()?);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_read_timeout(read_timeout);
    // Or the time that a connection has been idle would count against the next answer.
    connector.set_reset_reader_on_write(true);

    let pool =
        Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).pool_idle_timeout(MOST_IDLE).build(connector);
    // As in kube's own client, a server that says it is busy is asked again.
    let service = ServiceBuilder::new().layer(config.base_uri_layer()).retry(RetryPolicy::server_retry());
    Ok(Client::new(service.map_err(tower::BoxError::from).service(pool), config.default_namespace))
}

/// The API server closes a connection after 90 s without a request, and after 32 s if it has never had one. The pool
/// holds such spares: it opens one for each request that has to wait, though another may come free first.
const MOST_IDLE: Duration = Duration::from_secs(15);

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
    use tokio::net::{TcpListener, TcpStream};
    use tokio::task::JoinHandle;

    use super::*;

    type Connection = BufReader<TcpStream>;

    /// A client whose pool holds one connection, and the server's end of that.
    async fn after_one_request() -> (Client, TcpListener, Connection) {
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let kubeconfig = serde_json::json!({
            "current-context": "lab",
            "contexts": [{"name": "lab", "context": {"cluster": "lab"}}],
            "clusters": [{"name": "lab", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
        });
        let client = connect(serde_json::from_value(kubeconfig).unwrap(), Some(Duration::from_secs(60))).await.unwrap();
        let asked = ask(&client);
        let mut connection = BufReader::new(listener.accept().await.unwrap().0);
        assert!(hears_a_request(&mut connection).await);
        answer(&mut connection).await;
        asked.await.unwrap().unwrap();
        (client, listener, connection)
    }

    fn ask(client: &Client) -> JoinHandle<kube::Result<String>> {
        let client = client.clone();
        tokio::spawn(async move { client.request_text(http::Request::get("/").body(Vec::new()).unwrap()).await })
    }

    async fn hears_a_request(connection: &mut Connection) -> bool {
        let mut lines = connection.lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            if line.is_empty() {
                return true;
            }
        }
        false
    }

    async fn answer(connection: &mut Connection) {
        connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await.unwrap();
    }

    async fn pass(seconds: u64) {
        tokio::time::pause();
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        tokio::time::resume();
    }

    #[tokio::test]
    async fn no_request_goes_on_a_connection_that_the_server_is_about_to_close() {
        let (client, listener, mut old) = after_one_request().await;
        pass(31).await;
        let asked = ask(&client);
        assert!(!hears_a_request(&mut old).await);

        let mut new = BufReader::new(listener.accept().await.unwrap().0);
        assert!(hears_a_request(&mut new).await);
        answer(&mut new).await;
        assert_eq!(asked.await.unwrap().unwrap(), "ok");
    }

    #[tokio::test]
    async fn the_time_for_an_answer_starts_with_the_request() {
        let (client, _listener, mut connection) = after_one_request().await;
        pass(10).await;
        let asked = ask(&client);
        assert!(hears_a_request(&mut connection).await);
        pass(55).await;
        answer(&mut connection).await;
        assert_eq!(asked.await.unwrap().unwrap(), "ok");
    }
}
