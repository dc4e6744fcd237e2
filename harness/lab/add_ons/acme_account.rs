//! As much of an ACME client (RFC 8555) as it takes to deactivate an account's authorizations.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::net::client::{Request, Response};
use crate::support::json::{strings, text};

pub struct AcmeAccount<Fetch> {
    fetch: Fetch,
    url: String,
    /// cert-manager takes no other kind of key for an account.
    key: RsaKeyPair,
    nonce: String,
}

/// An order for which the CA has issued a certificate.
pub struct ValidOrder {
    pub url: String,
    pub authorizations: Vec<String>,
}

impl<Fetch: AsyncFn(Request) -> Result<Response>> AcmeAccount<Fetch> {
    pub async fn open(fetch: Fetch, directory: &str, url: &str, key_pem: &[u8]) -> Result<Self> {
        let der = pem::parse(key_pem)?.into_contents();
        let key = RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der));
        let key = key.map_err(|cause| anyhow!("the account's key cannot be read: {cause}"))?;
        let directory = body(&fetch(request(directory)).await?)?;
        let nonce = nonce(&fetch(request(text(&directory["newNonce"]))).await?)?;
        Ok(Self { fetch, url: url.to_owned(), key, nonce })
    }

    /// The CA's own list, since cert-manager deletes the Orders of earlier revisions.
    pub async fn valid_orders(&mut self) -> Result<Vec<ValidOrder>> {
        let account = body(&self.post(&self.url.clone(), None).await?)?;
        let (mut next, mut valid) = (Some(text(&account["orders"]).to_owned()), Vec::new());
        while let Some(page) = next {
            let page = self.post(&page, None).await?;
            next = headers(&page, "link").find_map(next_page);
            for url in strings(&body(&page)?["orders"]) {
                let order = body(&self.post(url, None).await?)?;
                if order["status"] == "valid" {
                    let authorizations = strings(&order["authorizations"]).map(str::to_owned).collect();
                    valid.push(ValidOrder { url: url.to_owned(), authorizations });
                }
            }
        }
        Ok(valid)
    }

    /// RFC 8555 §7.5.2. The certificates that were issued on it stay valid.
    pub async fn deactivate(&mut self, authorization: &str) -> Result<()> {
        let answer = body(&self.post(authorization, Some(json!({"status": "deactivated"}))).await?)?;
        ensure!(answer["status"] == "deactivated", "{authorization} is {}", answer["status"]);
        Ok(())
    }

    /// Without a payload it only reads.
    async fn post(&mut self, url: &str, payload: Option<Value>) -> Result<Response> {
        let encode = |value: Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
        let protected = encode(json!({"alg": "RS256", "kid": self.url, "nonce": self.nonce, "url": url}));
        let (payload, mut signature) =
            (payload.map(encode).unwrap_or_default(), vec![0; self.key.public_modulus_len()]);
        let signed = format!("{protected}.{payload}");
        self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)?;
        let signature = BASE64_URL_SAFE_NO_PAD.encode(signature);

        let body = json!({"protected": protected, "payload": payload, "signature": signature}).to_string();
        let mut request = Request { method: "POST".to_owned(), body, ..request(url) };
        request.headers.push(("content-type".to_owned(), "application/jose+json".to_owned()));
        let response = (self.fetch)(request).await?;
        ensure!(response.status == 200, "{url} answers with status {}: {}", response.status, response.body.trim());
        self.nonce = nonce(&response)?;
        Ok(response)
    }
}

/// RFC 8555 §6.1 demands a user agent.
fn request(url: &str) -> Request {
    let headers = vec![("user-agent".to_owned(), "lblab".to_owned())];
    Request { headers, ..Request::get(url, Duration::from_secs(20)) }
}

fn body(response: &Response) -> Result<Value> {
    serde_json::from_str(&response.body).context("the CA's answer is no JSON")
}

fn nonce(response: &Response) -> Result<String> {
    Ok(headers(response, "replay-nonce").next().context("the CA's answer has no nonce")?.to_owned())
}

fn headers<'a>(response: &'a Response, name: &'a str) -> impl Iterator<Item = &'a str> {
    response.headers.iter().filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
}

fn next_page(link: &str) -> Option<String> {
    let (url, parameters) = link.strip_prefix('<')?.split_once('>')?;
    parameters.contains("rel=\"next\"").then(|| url.to_owned())
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};

    use super::*;

    #[tokio::test]
    async fn valid_orders_are_read_from_every_page_with_signed_requests_and_fresh_nonces() {
        let (key, nonces) = (rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).unwrap(), Cell::new(0));
        let ca = async |request: Request| {
            if request.method == "POST" {
                let jws: Value = serde_json::from_str(&request.body).unwrap();
                let decoded = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(text(&jws[part])).unwrap();
                let signed = format!("{}.{}", text(&jws["protected"]), text(&jws["payload"]));
                let public = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, key.public_key_raw());
                public.verify(signed.as_bytes(), &decoded("signature")).unwrap();
                let wanted =
                    json!({"alg": "RS256", "kid": "me", "nonce": nonces.get().to_string(), "url": request.url});
                assert_eq!(serde_json::from_slice::<Value>(&decoded("protected")).unwrap(), wanted);
            }
            nonces.set(nonces.get() + 1);
            let (link, body) = match request.url.as_str() {
                "me" => ("", json!({"orders": "first"})),
                "first" => ("<second>;rel=\"next\"", json!({"orders": ["pending"]})),
                "second" => ("<directory>;rel=\"index\"", json!({"orders": ["valid"]})),
                status => ("", json!({"newNonce": "nonce", "status": status, "authorizations": ["deactivated"]})),
            };
            let headers =
                vec![("Link".to_owned(), link.to_owned()), ("Replay-Nonce".to_owned(), nonces.get().to_string())];
            Ok(Response { status: 200, headers, body: body.to_string() })
        };
        let mut account = AcmeAccount::open(ca, "directory", "me", key.serialize_pem().as_bytes()).await.unwrap();
        let orders = account.valid_orders().await.unwrap();
        assert_eq!(orders.iter().map(|order| &order.url).collect::<Vec<_>>(), ["valid"]);
        account.deactivate(&orders[0].authorizations[0]).await.unwrap();
        assert_eq!(account.deactivate("valid").await.unwrap_err().to_string(), "valid is \"valid\"");
    }
}
