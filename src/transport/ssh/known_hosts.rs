//! Checks a host's key against known_hosts, with all that sshd(8) allows there. russh's own check
//! lacks wildcards, markers and the system's file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use hmac::{Hmac, KeyInit, Mac};
use russh::keys::ssh_key::certificate::CertType;
use russh::keys::ssh_key::known_hosts::{Entry, HostPatterns, Marker};
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKeyOrCertificate};

use super::config::Config;
use crate::transport::{Refusal, RefusalKind};

/// Each file is read once, however many nodes there are.
#[derive(Default)]
pub struct KnownHosts(Mutex<HashMap<PathBuf, Arc<[Entry]>>>);

/// What the files say of one host.
pub struct KnownKeys {
    name: String,
    /// The name that a host certificate must hold.
    principal: String,
    entries: Vec<(PathBuf, Entry)>,
    accepts_new_keys: bool,
}

impl KnownHosts {
    pub fn keys_for(&self, config: &Config) -> KnownKeys {
        let name = config.key_name.to_ascii_lowercase();
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let mut entries = Vec::new();
        for path in &config.known_hosts_files {
            let file = files.entry(path.clone()).or_insert_with(|| read(path));
            entries.extend(
                file.iter()
                    .filter(|entry| names(entry.host_patterns(), &name))
                    .map(|entry| (path.clone(), entry.clone())),
            );
        }
        let principal = if name.starts_with('[') { config.host_name.clone() } else { name.clone() };
        KnownKeys { name, principal, entries, accepts_new_keys: config.accepts_new_keys }
    }
}

/// Like ssh, passes over lines that it cannot read, and takes any white space between fields.
fn read(path: &Path) -> Arc<[Entry]> {
    let bytes = std::fs::read(path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.parse().ok()).collect()
}

fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            Hmac::<sha1::Sha1>::new_from_slice(salt).is_ok_and(|mac| mac.chain_update(name).verify_slice(hash).is_ok())
        }
        HostPatterns::Patterns(patterns) => {
            let fits = |pattern: &str| wildmatch::WildMatch::new_case_insensitive(pattern).matches(name);
            patterns.iter().any(|pattern| fits(pattern))
                && !patterns.iter().any(|pattern| pattern.strip_prefix('!').is_some_and(fits))
        }
    }
}

impl KnownKeys {
    fn marked(&self, marker: Option<Marker>) -> impl Iterator<Item = (&Path, &KeyData)> {
        let entries = self.entries.iter().filter(move |(_, entry)| entry.marker() == marker.as_ref());
        entries.map(|(path, entry)| (path.as_path(), entry.public_key().key_data()))
    }

    pub fn has(&self, algorithm: &Algorithm) -> bool {
        self.marked(None).any(|(_, key)| key.algorithm() == *algorithm || (key.is_rsa() && algorithm.clone().is_rsa()))
    }

    pub fn has_authority(&self) -> bool {
        self.marked(Some(Marker::CertAuthority)).next().is_some()
    }

    fn vouches_for(&self, certificate: &Certificate) -> bool {
        let authorities: Vec<_> =
            self.marked(Some(Marker::CertAuthority)).map(|(_, key)| key.fingerprint(HashAlg::Sha256)).collect();
        let principals = certificate.valid_principals();
        certificate.cert_type() == CertType::Host
            && certificate.validate(&authorities).is_ok()
            && certificate.critical_options().is_empty()
            && (principals.is_empty()
                || principals.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(&self.principal)))
    }

    /// Accepts the key or refuses it. Gives the host's name and the fingerprint if it is accepted unknown.
    pub fn check(&self, offered: &PublicKeyOrCertificate) -> Result<Option<(String, String)>, Refusal> {
        let (key, certificate) = match offered {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        let (name, fingerprint) = (&self.name, key.fingerprint(HashAlg::Sha256));
        let wrong = |text: String| Err(Refusal { text, kind: RefusalKind::WrongKey });
        let is_offered = |known: &KeyData| {
            known == key || certificate.is_some_and(|certificate| certificate.signature_key() == known)
        };
        if let Some((file, _)) = self.marked(Some(Marker::Revoked)).find(|(_, revoked)| is_offered(revoked)) {
            return wrong(format!(
                "the host key of {name} is revoked in {}; tell the cluster's administrator",
                file.display()
            ));
        }
        if certificate.is_some_and(|certificate| self.vouches_for(certificate))
            || self.marked(None).any(|(_, known)| known == key)
        {
            return Ok(None);
        }
        if let Some((file, _)) = self.marked(None).next() {
            return wrong(format!(
                "the host key of {name} has changed: {fingerprint} is not the one in {}. If the administrator \
                 confirms it, remove the old one with `ssh-keygen -R {name}`",
                file.display()
            ));
        }
        if self.accepts_new_keys {
            return Ok(Some((name.clone(), fingerprint.to_string())));
        }
        Err(Refusal::new(format!(
            "the host key of {name} ({fingerprint}) is not in known_hosts; run `ssh {name} true` once to check and add it"
        )))
    }
}
