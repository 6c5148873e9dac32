//! The shell scripts that start this very build of pdbg on a node.
//!
//! They run in /bin/sh, never in the login shell, which may be csh. A file at pdbg's own path is
//! trusted only if it is the user's, has the same owner or lies in the user's home, and is the same build; else the
//! build is uploaded.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base64::Engine;

use crate::system::{self, OWN_FILE};
use crate::wire::{AGENT_VARIABLE, Greeting, PER_TASK_FLAG, Token};

/// A file that takes longer to run is of no use.
pub const START_PATIENCE: Duration = Duration::from_secs(10);
const UPLOAD_LINE_BYTES: usize = 720;

/// Where a node is to take the agent from.
#[derive(Clone, Copy, PartialEq)]
pub enum AgentSource {
    /// An upload only where that has no file to trust. The agent's greeting tells whether it is this build.
    OwnPath,
    Upload,
}

pub struct Build {
    path: PathBuf,
    owner: u32,
    pub id: String,
    bytes: memmap2::Mmap,
}

impl Build {
    pub fn own() -> io::Result<Self> {
        let (path, owner) = (std::env::current_exe()?, std::fs::metadata(OWN_FILE)?.uid());
        Ok(Self { path, owner, id: system::build_id()?, bytes: system::own_bytes()? })
    }

    /// The words that start the agents of a job step without a script, if no node can have another user's file at this path.
    pub fn trusted_step_words(&self) -> Option<[&OsStr; 4]> {
        let home = std::env::home_dir()?.canonicalize().ok()?;
        is_in_own_home(&self.path, &home)
            .then(|| [self.path.as_os_str(), "agent".as_ref(), "0".as_ref(), PER_TASK_FLAG.as_ref()])
    }

    /// Succeeds if `$p` may be run.
    fn trust_test(&self) -> String {
        format!(r#"[ -x "$p" ] && {{ [ -O "$p" ] || [ "$(stat -Lc %u "$p")" = {} ]; }}"#, self.owner)
    }

    /// Succeeds if `$p` is this build. A file that is slow to run may not be interruptible, so the test is left behind.
    fn build_test(&self) -> String {
        let (name, seconds) = (format!(r#"{} && exec "$p" build-id"#, self.trust_test()), START_PATIENCE.as_secs());
        format!(r#"[ "$({{ {{ {name}; }} </dev/null 2>/dev/null & }} | timeout {seconds} head -n1)" = {} ]"#, self.id)
    }

    /// Starts the agent whose address the shell word `address` gives.
    pub fn agent_script(&self, address: &str, source: AgentSource) -> String {
        let path = self.path.to_string_lossy();
        let path = shlex::try_quote(&path).unwrap_or_default();
        let host = || "$SLURMD_NODENAME".to_owned();
        let say = |greeting: Greeting| format!(r#"printf '\n%s\n' "{}""#, greeting.line(address));
        let (starting, ask) = (say(Greeting::Starting { host: host() }), say(Greeting::Upload { host: host() }));
        let start_own = match source {
            AgentSource::OwnPath => format!(r#"{starting}; {} && exec "$p" agent {address}"#, self.trust_test()),
            AgentSource::Upload => String::new(),
        };
        let length = self.bytes.chunks(UPLOAD_LINE_BYTES).map(|chunk| chunk.len().div_ceil(3) * 4 + 1).sum::<usize>();
        // The braces make the shell read all of the script before it runs any. The copy is
        // unlinked before its first byte arrives, so it can be neither replaced nor left behind.
        format!(
            r#"{{
exec 2>&1
export {AGENT_VARIABLE}=1
p={path} copy=/proc/self/fd/9
{start_own}
for base in "$XDG_RUNTIME_DIR" "$TMPDIR" /tmp /dev/shm /var/tmp "$HOME"; do
  [ -d "$base" ] && f=$(mktemp "$base/pdbg.XXXXXXXX" 2>/dev/null) || continue
  exec 9<"$f"
  rm -f "$f"
  echo '#!/bin/sh' >$copy && chmod 700 $copy && $copy 2>/dev/null || continue
  {ask}
  head -c {length} | base64 -d >$copy || exit 1
  exec $copy agent {address}
done
echo "this build of pdbg does not run from $p there, and no folder allows running a copy; put pdbg on a shared file system"
exit 1
}}
"#
        )
    }

    /// What the agent script reads after it asks for an upload. Agents that already run pass over it.
    pub fn upload_lines(&self) -> impl Iterator<Item = String> + '_ {
        self.bytes.chunks(UPLOAD_LINE_BYTES).map(|chunk| base64::engine::general_purpose::STANDARD.encode(chunk) + "\n")
    }

    /// The words that go before a program in a launch line.
    ///
    /// On a node that lacks this build they ask for an agent, and take the shim from its copy.
    pub fn shim_words(&self, token: Token, tagged: bool, flags: &[String]) -> Vec<OsString> {
        let (test, agent) = (self.build_test(), token.agent_name());
        let (flag, announce) =
            if tagged { ("", format!(r#"echo "@pdbg:{token} on $(uname -n);""#)) } else { (" --untagged", ":".into()) };
        let flag = format!("{flag} {}", shlex::try_join(flags.iter().map(String::as_str)).unwrap_or_default());
        let script = format!(
            r#"p=$0; {test} && exec "$p" shim{flag} {token} -- "$@"; {announce}; for _ in $(seq 1500); do for p in $(grep -lsx {agent} /proc/[0-9]*/comm); do [ -O "$p" ] && exec "${{p%comm}}exe" shim{flag} {token} -- "$@"; done; sleep 0.2; done; echo "no debugger reached $(uname -n)" >&2; exit 1"#
        );
        vec!["/bin/sh".into(), "-c".into(), script.into(), self.path.clone().into()]
    }
}

/// A node has either this home folder or another of the user's. Anyone could make one under /tmp.
fn is_in_own_home(path: &Path, home: &Path) -> bool {
    let is_closed = |part: &Path| part.metadata().is_ok_and(|about| about.mode() & libc::S_IWOTH == 0);
    let is_own = home.metadata().is_ok_and(|about| about.uid() == nix::unistd::getuid().as_raw());
    is_own && path.starts_with(home) && path.ancestors().all(is_closed)
}
