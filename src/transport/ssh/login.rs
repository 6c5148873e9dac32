//! Logs in with the keys and certificates of the ssh agent and of the user's files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use russh::client::{Handle, Handler};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{self, Certificate, HashAlg, PrivateKey, PrivateKeyWithHashAlg, PublicKey};
use tokio::sync::Mutex;

use super::config::Config;
use super::patience::{HANDSHAKE_PATIENCE, within};
use crate::transport::{Contact, Refusal};

pub struct Keyring {
    contact: Arc<dyn Contact>,
    /// Encrypted keys that the user was asked about: once, not once a node.
    unlocked: Mutex<HashMap<PathBuf, Option<Arc<PrivateKey>>>>,
}

impl Keyring {
    pub fn new(contact: Arc<dyn Contact>) -> Self {
        Self { contact, unlocked: Mutex::default() }
    }

    pub async fn log_in(
        &self,
        server: &mut Handle<impl Handler>,
        config: &Config,
        may_ask: bool,
    ) -> Result<(), Refusal> {
        if within(HANDSHAKE_PATIENCE, with_agent(server, config)).await? == Some(true) {
            return Ok(());
        }
        let mut encrypted = Vec::new();
        for path in &config.identity_files {
            match keys::load_secret_key(path, None).map(Arc::new) {
                Ok(key) if with_key(server, config, path, key.clone()).await? => return Ok(()),
                Err(keys::Error::KeyIsEncrypted) => encrypted.push(path),
                _ => {}
            }
        }
        let mut advice = "check that one of your public keys is in ~/.ssh/authorized_keys".to_owned();
        for path in encrypted {
            match if may_ask { self.unlock(path).await } else { None } {
                Some(key) if with_key(server, config, path, key.clone()).await? => return Ok(()),
                Some(_) => {}
                None => advice = format!("{0} needs its passphrase, so run `ssh-add {0}` first", path.display()),
            }
        }
        Err(Refusal::new(format!("the login as {} was refused; {advice}", config.user)))
    }

    async fn unlock(&self, path: &Path) -> Option<Arc<PrivateKey>> {
        const TRIES: usize = 3;
        let mut unlocked = self.unlocked.lock().await;
        if !unlocked.contains_key(path) {
            let mut key = None;
            for _ in 0..TRIES {
                let Some(passphrase) = self.contact.passphrase(format!("Passphrase for {}: ", path.display())).await
                else {
                    break;
                };
                key = keys::load_secret_key(path, Some(&passphrase)).ok().map(Arc::new);
                if key.is_some() {
                    break;
                }
            }
            unlocked.insert(path.to_owned(), key);
        }
        unlocked.get(path)?.clone()
    }
}

fn beside(key: &Path, suffix: &str) -> PathBuf {
    let mut path = key.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The certificates on disk for `key`.
fn certificates<'a>(config: &Config, identities: impl Iterator<Item = &'a Path>, key: &PublicKey) -> Vec<Certificate> {
    let paths = config.certificate_files.iter().cloned().chain(identities.map(|path| beside(path, "-cert.pub")));
    let all = paths.filter_map(|path| keys::load_openssh_certificate(path).ok());
    all.filter(|certificate| certificate.public_key() == key.key_data()).collect()
}

async fn rsa_hash(server: &Handle<impl Handler>, key: &PublicKey) -> Option<HashAlg> {
    if key.algorithm().is_rsa() {
        server.best_supported_rsa_hash().await.ok()?.unwrap_or(Some(HashAlg::Sha256))
    } else {
        None
    }
}

async fn with_key(
    server: &mut Handle<impl Handler>,
    config: &Config,
    path: &Path,
    key: Arc<PrivateKey>,
) -> Result<bool, Refusal> {
    let attempts = async {
        let signer = PrivateKeyWithHashAlg::new(key.clone(), rsa_hash(server, key.public_key()).await);
        for certificate in certificates(config, [path].into_iter(), key.public_key()) {
            if server.authenticate_openssh_cert(&config.user, signer.clone(), certificate).await?.success() {
                return Ok(true);
            }
        }
        Ok(server.authenticate_publickey(&config.user, signer).await?.success())
    };
    within(HANDSHAKE_PATIENCE, attempts).await?
}

/// `None` without a working agent.
async fn with_agent(server: &mut Handle<impl Handler>, config: &Config) -> Option<bool> {
    let mut agent = AgentClient::connect_uds(config.agent_socket.as_ref()?).await.ok()?;
    let named: Vec<PublicKey> =
        config.identity_files.iter().filter_map(|path| keys::load_public_key(beside(path, ".pub")).ok()).collect();
    for identity in agent.request_identities().await.ok()? {
        let (key, certificate) = match identity {
            AgentIdentity::PublicKey { key, .. } => (key, None),
            AgentIdentity::Certificate { certificate, .. } => {
                (certificate.public_key().clone().into(), Some(certificate))
            }
        };
        if config.identities_only && !named.iter().any(|named| named.key_data() == key.key_data()) {
            continue;
        }
        let hash = rsa_hash(server, &key).await;
        let result = match certificate {
            Some(certificate) => {
                server.authenticate_certificate_with(&config.user, certificate, hash, &mut agent).await
            }
            None => server.authenticate_publickey_with(&config.user, key, hash, &mut agent).await,
        };
        if result.ok()?.success() {
            return Some(true);
        }
    }
    Some(false)
}
