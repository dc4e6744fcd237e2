//! rustls set up to serve any chain, and to leave the judging of one to us: webpki ignores key identifiers.

use std::fmt;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, ServerConfig, SignatureScheme,
    SupportedProtocolVersion,
};

use super::Chain;
use super::mint::Identity;

pub fn server(identity: &Identity) -> anyhow::Result<Arc<ServerConfig>> {
    let provider = provider();
    let chain = CertificateDer::pem_slice_iter(identity.chain_pem.as_bytes()).collect::<Result<_, _>>()?;
    let key = provider.key_provider.load_private_key(PrivateKeyDer::from_pem_slice(identity.key_pem.as_bytes())?)?;
    let resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.with_no_client_auth().with_cert_resolver(resolver)))
}

/// A client that goes on with the handshake if `accepts` the chain, and if the server holds the leaf's key.
pub fn client(
    versions: &[&'static SupportedProtocolVersion],
    accepts: impl Fn(&Chain) -> bool + Send + Sync + 'static,
) -> ClientConfig {
    ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(versions)
        .expect("aws-lc-rs has TLS 1.2 and 1.3")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier(Box::new(accepts))))
        .with_no_client_auth()
}

fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

struct Verifier(Box<dyn Fn(&Chain) -> bool + Send + Sync>);

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let sent = std::iter::once(leaf.as_ref()).chain(intermediates.iter().map(AsRef::as_ref));
        let chain = Chain::from_der(sent).map_err(|_| CertificateError::BadEncoding)?;
        match self.0(&chain) {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::ApplicationVerificationFailure.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        verify_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Signed {
        verify_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        provider().signature_verification_algorithms.supported_schemes()
    }
}

impl fmt::Debug for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Verifier")
    }
}

type Signed = Result<HandshakeSignatureValid, Error>;

/// rustls's own helper refuses version 1 certificates, which OpenSSL makes when it is given no extensions.
fn verify_signature(message: &[u8], leaf: &CertificateDer<'_>, signed: &DigitallySignedStruct) -> Signed {
    let key = Chain::from_der([leaf.as_ref()]).map_err(|_| CertificateError::BadEncoding)?.leaf().public_key();
    let schemes = provider().signature_verification_algorithms.mapping;
    let mut algorithms =
        schemes.iter().filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, algorithms)| *algorithms);
    match algorithms.any(|algorithm| algorithm.verify_signature(&key, message, signed.signature()).is_ok()) {
        true => Ok(HandshakeSignatureValid::assertion()),
        false => Err(CertificateError::BadSignature.into()),
    }
}
