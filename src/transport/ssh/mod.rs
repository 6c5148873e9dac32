//! The built-in ssh client: one connection a node, with the user's own ssh settings.

mod config;
mod known_hosts;
mod login;
mod patience;

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, StreamExt};
use itertools::Itertools;
use russh::client::{self, Handle};
use russh::keys::PublicKeyOrCertificate;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::timeout;

use self::config::Config;
use self::known_hosts::{KnownHosts, KnownKeys};
use self::login::Keyring;
use self::patience::{HANDSHAKE_PATIENCE, within};
use super::process::REMOTE_COMMAND;
use super::{Channel, Contact, Refusal, RefusalKind};
use crate::model::host_list;
use crate::wire;

const CONNECT_PATIENCE: Duration = Duration::from_secs(4);
const JUMPS: usize = 8;

/// The hosts whose keys were accepted although they are unknown, and the keys' fingerprints.
type Accepted = Arc<std::sync::Mutex<Vec<(String, String)>>>;
type Connection = Arc<Handle<KeyCheck>>;
type JumpHost = Arc<OnceCell<Result<Connection, Refusal>>>;

pub struct Ssh {
    accepted: Accepted,
    known_hosts: KnownHosts,
    keyring: Keyring,
    /// One connection to a jump host serves every node: sshd drops logins past ten at once.
    jump_hosts: Mutex<HashMap<String, JumpHost>>,
}

struct KeyCheck {
    known: KnownKeys,
    accepted: Accepted,
}

impl From<russh::Error> for Refusal {
    fn from(error: russh::Error) -> Self {
        Self::new(error)
    }
}

impl client::Handler for KeyCheck {
    type Error = Refusal;

    async fn check_server_key(&mut self, key: &PublicKeyOrCertificate) -> Result<bool, Refusal> {
        let unknown = self.known.check(key)?;
        self.accepted.lock().unwrap_or_else(PoisonError::into_inner).extend(unknown);
        Ok(true)
    }
}

impl Ssh {
    pub fn new(contact: Arc<dyn Contact>) -> Self {
        Self {
            keyring: Keyring::new(contact),
            accepted: Accepted::default(),
            known_hosts: KnownHosts::default(),
            jump_hosts: Mutex::default(),
        }
    }

    /// One warning for all the unknown keys that were accepted since it was last asked for.
    pub fn take_warning(&self) -> Option<String> {
        let accepted = std::mem::take(&mut *self.accepted.lock().unwrap_or_else(PoisonError::into_inner));
        let keys = match accepted.iter().map(|(_, key)| key).unique().collect::<Vec<_>>()[..] {
            [] => return None,
            [only] => format!("key {only}"),
            _ => "keys".to_owned(),
        };
        let hosts = host_list::fold(accepted.iter().map(|(host, _)| host.as_str()).sorted());
        Some(format!("accepted the unknown host {keys} of {hosts}, as StrictHostKeyChecking allows"))
    }

    /// A shell on `host`. `may_ask` allows asking the user for a key's passphrase.
    pub async fn shell(&self, host: &str, may_ask: bool) -> Result<Channel, Refusal> {
        let connection = self.connect(Config::for_host(host).await?, may_ask, 0).await?;
        let channel = within(HANDSHAKE_PATIENCE, connection.channel_open_session()).await??;
        channel.exec(false, REMOTE_COMMAND).await?;
        let (output, input) = tokio::io::split(channel.into_stream());
        let close = async move {
            let _ =
                timeout(Duration::from_secs(1), connection.disconnect(russh::Disconnect::ByApplication, "", "")).await;
        };
        Ok(Channel {
            input: Box::new(input),
            output: wire::lines(output).map(Result::unwrap_or_default).boxed(),
            process: None,
            close: close.boxed(),
        })
    }

    fn connect(&self, config: Config, may_ask: bool, depth: usize) -> BoxFuture<'_, Result<Connection, Refusal>> {
        async move {
            let Some(jumps) = &config.proxy_jump else {
                let stream =
                    within(CONNECT_PATIENCE, TcpStream::connect((config.host_name.as_str(), config.port))).await?;
                let stream =
                    stream.map_err(|error| Refusal { text: error.to_string(), kind: RefusalKind::Unreachable })?;
                let _ = stream.set_nodelay(true);
                return self.log_in(stream, &config, may_ask).await;
            };
            if depth >= JUMPS {
                return Err(Refusal::new("ProxyJump in ~/.ssh/config goes round in a circle"));
            }
            let cell = self.jump_hosts.lock().await.entry(format!("{depth} {jumps}")).or_default().clone();
            let connect = || async { self.connect(Config::for_last_jump(jumps).await?, may_ask, depth + 1).await };
            let jump_host = cell.get_or_init(connect).await.clone();
            let jump_host =
                jump_host.map_err(|refusal| Refusal { text: format!("jump host {jumps}: {refusal}"), ..refusal })?;
            let tunnel =
                jump_host.channel_open_direct_tcpip(config.host_name.as_str(), config.port.into(), "127.0.0.1", 0);
            self.log_in(within(CONNECT_PATIENCE, tunnel).await??.into_stream(), &config, may_ask).await
        }
        .boxed()
    }

    async fn log_in(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        config: &Config,
        may_ask: bool,
    ) -> Result<Connection, Refusal> {
        let known = self.known_hosts.keys_for(config);
        let mut settings = client::Config::default();
        let preferred = &mut settings.preferred;
        // The post-quantum exchanges cost several times as much, on every node.
        preferred.kex.to_mut().sort_by_key(|name| *name != russh::kex::CURVE25519);
        // Ask for a kind of key that we can check.
        preferred.key.to_mut().sort_by_key(|algorithm| !known.has(algorithm));
        if known.has_authority() {
            preferred.host_key_certificates = Cow::Owned(preferred.key.to_vec());
        }
        let check = KeyCheck { known, accepted: self.accepted.clone() };
        let mut handle =
            within(HANDSHAKE_PATIENCE, client::connect_stream(Arc::new(settings), stream, check)).await??;
        self.keyring.log_in(&mut handle, config, may_ask).await?;
        Ok(Arc::new(handle))
    }
}
