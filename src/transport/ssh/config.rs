//! The user's ssh settings for one host, as `ssh -G` works them out.

use std::path::PathBuf;
use std::process::Stdio;

use nix::unistd::{User, getuid};
use tokio::process::Command;

use crate::transport::Refusal;

#[derive(Debug)]
pub struct Config {
    pub host_name: String,
    pub port: u16,
    pub user: String,
    pub proxy_jump: Option<String>,
    pub identity_files: Vec<PathBuf>,
    pub certificate_files: Vec<PathBuf>,
    pub identities_only: bool,
    pub agent_socket: Option<PathBuf>,
    pub known_hosts_files: Vec<PathBuf>,
    /// The name under which known_hosts has the host.
    pub key_name: String,
    /// The user has turned `StrictHostKeyChecking` down.
    pub accepts_new_keys: bool,
}

impl Config {
    pub async fn for_host(host: &str) -> Result<Self, Refusal> {
        Self::read(&[], host).await
    }

    /// The last host of a `ProxyJump` list, to be reached through those before it.
    pub async fn for_last_jump(jumps: &str) -> Result<Self, Refusal> {
        let (earlier, last) = jumps.rsplit_once(',').map_or((None, jumps), |(earlier, last)| (Some(earlier), last));
        let options: Vec<&str> = earlier.into_iter().flat_map(|earlier| ["-J", earlier]).collect();
        Self::read(&options, &format!("ssh://{}", last.trim_start_matches("ssh://"))).await
    }

    async fn read(options: &[&str], destination: &str) -> Result<Self, Refusal> {
        let account =
            User::from_uid(getuid()).ok().flatten().ok_or_else(|| Refusal::new("this user has no account entry"))?;
        let home = std::env::home_dir().unwrap_or_else(|| account.dir.clone());
        let mut command = Command::new("ssh");
        if home != account.dir {
            // ssh takes `~` from the account entry; pdbg, like other programs, from $HOME.
            command
                .arg("-F")
                .arg(Some(home.join(".ssh/config")).filter(|path| path.exists()).unwrap_or("/dev/null".into()));
        }
        let settings = match command
            .args(options)
            .args(["-T", "-G", "--", destination])
            .stdin(Stdio::null())
            .output()
            .await
        {
            Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into_owned(),
            Ok(output) => return Err(Refusal::new(String::from_utf8_lossy(&output.stderr).trim())),
            // Without OpenSSH's client, its defaults hold.
            Err(_) => format!(
                "hostname {destination}\nuser {}\nuserknownhostsfile ~/.ssh/known_hosts\nglobalknownhostsfile /etc/ssh/ssh_known_hosts\n\
                 identityfile ~/.ssh/id_ed25519\nidentityfile ~/.ssh/id_ecdsa\nidentityfile ~/.ssh/id_rsa",
                account.name
            ),
        };

        let all =
            |name: &'static str| settings.lines().filter_map(move |line| line.strip_prefix(name)?.strip_prefix(' '));
        let one = |name: &'static str| all(name).next().filter(|value| *value != "none");
        if one("proxycommand").is_some() {
            return Err(Refusal::new("ProxyCommand needs the system's ssh; use --via command"));
        }
        let (host_name, user) = (one("hostname").unwrap_or(destination), one("user").unwrap_or(&account.name));
        let port = one("port").and_then(|port| port.parse().ok()).unwrap_or(22);
        let path = |text: &str| {
            let path = PathBuf::from(
                text.replace("%d", "~").replace("%h", host_name).replace("%r", user).replace("%u", &account.name),
            );
            let in_ssh_folder = path.strip_prefix(&account.dir).ok().filter(|rest| rest.starts_with(".ssh"));
            path.strip_prefix("~").ok().or(in_ssh_folder).map_or_else(|| path.clone(), |rest| home.join(rest))
        };
        let with_port = if port == 22 { host_name.to_owned() } else { format!("[{host_name}]:{port}") };
        Ok(Self {
            host_name: host_name.to_owned(),
            port,
            user: user.to_owned(),
            proxy_jump: one("proxyjump").map(str::to_owned),
            identity_files: all("identityfile").map(path).collect(),
            certificate_files: all("certificatefile").map(path).collect(),
            identities_only: one("identitiesonly") == Some("yes"),
            agent_socket: match all("identityagent").next() {
                Some("none") => None,
                None | Some("SSH_AUTH_SOCK") => std::env::var_os("SSH_AUTH_SOCK").map(Into::into),
                Some(socket) => Some(path(socket)),
            },
            known_hosts_files: all("userknownhostsfile")
                .chain(all("globalknownhostsfile"))
                .flat_map(str::split_whitespace)
                .map(path)
                .collect(),
            key_name: one("hostkeyalias").map_or(with_port, str::to_owned),
            accepts_new_keys: matches!(one("stricthostkeychecking"), Some("false" | "no" | "accept-new")),
        })
    }
}
