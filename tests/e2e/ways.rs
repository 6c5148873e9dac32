//! The ways to the nodes, and `pdbg doctor`.

use crate::attach::attach_to_hang;
use crate::launch::debug_steps;
use crate::support::*;

pub fn sleepers(site: &Site) -> String {
    site.job("-w node[1-2] -N2 -n2", "srun sh -c \"echo started; exec sleep 200\"", 2)
}

/// A home of its own with the user's key, in which `setup` has run. Gives the prefix that uses it.
pub fn home(site: &Site, setup: &str) -> &'static str {
    site.sh(&format!(
        "rm -rf home && mkdir home && cp -r ~/.ssh home && cd home/.ssh && key=$(cut -d' ' -f2- known_hosts) && {setup}"
    ));
    "HOME=$PWD/home"
}

#[test]
fn launch_break_step_and_attach_work_over_each_way_with_each_mpi() {
    let site = Site::cluster();
    for (mpi, srun) in [("openmpi", "srun"), ("mpich", "srun --mpi=pmi2")] {
        for via in ["ssh", "command", "srun"] {
            let mut pdbg = Session::start_behind(
                &site,
                "salloc -N2 -n4",
                &format!("run --via {via} {}", site.build("steps.c", mpi)),
            );
            assert_eq!(pdbg.event("ready")["via"], via);
            debug_steps(&mut pdbg, 3);
            assert_eq!(pdbg.finish(), 0);
        }
        let id = site.job("-N2 -n4", &format!("{srun} {}", site.build("hang.c", mpi)), 4);
        for via in ["ssh", "command", "srun"] {
            let mut pdbg = attach_to_hang(&site, &format!("{id} --via {via}"), "0-1,3");
            assert_eq!(values(&pdbg.ok("on 2 print from")), ["2=0"]);
            assert_eq!(pdbg.finish(), 0);
            site.await_no_litter();
        }
        site.sh(&format!("scancel {id}"));
    }
}

#[test]
fn with_sshd_off_attach_just_works_and_doctor_says_why() {
    let site = Site::cluster();
    let id = site.job("-w node[1-2] -N2 -n4", &format!("srun {}", site.build("hang.c", "openmpi")), 4);
    site.admin(&["sshd", "off"]);
    let mut pdbg = attach_to_hang(&site, &id, "0-1,3");
    assert_eq!(pdbg.event("ready")["via"], "srun");
    pdbg.finish();
    site.run(&format!("pdbg ps --via ssh {id}")).fails(1, &["cannot reach node[1-2]", "refused", "--via"]);
    let report = site.sh(&format!("pdbg doctor {id}"));
    assert_has(
        &report,
        &[
            "warning way by ssh on node[1-2]",
            "remedy:",
            "ok      way by srun on node[1-2]",
            "ok      gdb on node[1-2]",
            "ok      ptrace",
            "ok      debug information",
        ],
    );
    let broken = site.run(&format!("pdbg doctor {id} --gdb /no/gdb --json"));
    assert_eq!(broken.status, 1);
    assert_has(&broken.stdout, &[r#""check":"gdb","status":"failed""#, "--gdb PATH"]);
}

#[test]
fn known_hosts_is_honoured_in_all_its_forms() {
    let site = Site::cluster();
    let id = sleepers(&site);
    let ps = |setup: &str| site.run(&format!("{} pdbg ps --via ssh {id}", home(&site, setup)));
    ps(r#"printf 'node1 %s\r\n\n  node2\t%s\n' "$key" "$key" >known_hosts"#).fails(0, &[]);
    ps(r#"printf 'node1 %s\nnode2 %s\n' "$key" "$key" >known_hosts && ssh-keygen -q -H -f known_hosts"#).fails(0, &[]);
    ps(r#"mv known_hosts system && echo "GlobalKnownHostsFile $PWD/system" >config"#).fails(0, &[]);
    ps(r#"echo "node?,!node2 $key" >known_hosts"#).fails(0, &["cannot reach node2", "not in known_hosts"]);
    ps("rm known_hosts").fails(1, &["not in known_hosts", "ssh node"]);
    let accepted = ps("rm known_hosts && echo StrictHostKeyChecking no >config");
    accepted.fails(0, &["accepted the unknown host key", "node[1-2]"]);
    assert_eq!(accepted.stderr.matches("accepted").count(), 1);
    ps(r#"echo "@revoked * $key" >>known_hosts"#).fails(1, &["revoked"]);
    let changed = r#"echo "node* $(cat id_ed25519.pub)" >known_hosts"#;
    ps(changed).fails(1, &["has changed", "ssh-keygen -R"]);
    site.run(&format!("{} pdbg ps {id}", home(&site, changed))).fails(0, &["has changed", "Using srun instead"]);
}

#[test]
fn keys_come_from_the_agent_from_files_and_from_behind_a_passphrase() {
    let site = Site::cluster();
    let id = sleepers(&site);
    let ps = format!("pdbg ps --via ssh {id}");
    site.run(&format!("{} {ps}", home(&site, "rm id_*; ssh-keygen -q -t ecdsa -N '' -f id_ecdsa")))
        .fails(1, &["login as hpc was refused", "authorized_keys"]);
    site.sh(&format!("{} ssh-agent sh -c 'ssh-add -q ~hpc/.ssh/id_ed25519 && {ps}'", home(&site, "rm id_*")));
    let encrypted = home(&site, "ssh-keygen -q -p -a 1 -N secret -f id_ed25519");
    site.run(&format!("{encrypted} setsid -w {ps}")).fails(1, &["passphrase", "ssh-add"]);
    let mut screen = Terminal::open(&site, 120, 24, &format!("{encrypted} pdbg attach --via ssh {id}"));
    screen.shows(&["Passphrase for"]);
    assert!(!screen.press("secret\r").shows(&["2 stopped"]).contains("secret"));
    screen.press("q");
    assert_eq!(screen.finish(), 0);
}

#[test]
fn ssh_config_certificates_jump_hosts_and_other_login_shells_work() {
    let site = Site::cluster();
    let id = sleepers(&site);
    // A second sshd on node1 that has a host certificate, takes only user certificates, greets, and runs tcsh.
    let home = home(
        &site,
        r#"rm id_* && for name in ca host user; do ssh-keygen -q -t ed25519 -N '' -f $name; done &&
        ssh-keygen -q -s ca -I h -h -n node1 host.pub && ssh-keygen -q -s ca -I u -n hpc user.pub &&
        echo "@cert-authority [node1]:2222 $(cat ca.pub)" >>known_hosts && cp ~/.ssh/id_ed25519 jump_key &&
        printf 'Include %s/more\nHost node3\n IdentityFile %s/jump_key\n' $PWD $PWD >config &&
        printf 'Host alias\n HostName node1\n User hpc\n Port 2222\n IdentityFile ~/.ssh/user\n ProxyJump node3\n' >more &&
        printf '#!/bin/sh\nprintf "Welcome!\\nno newline"\nexec tcsh -c "$SSH_ORIGINAL_COMMAND"\n' >shell && chmod +x shell"#,
    );
    let folder = site.path("home/.ssh").display().to_string();
    let options = format!(
        "-p 2222 -o HostCertificate={folder}/host-cert.pub -h {folder}/host -o TrustedUserCAKeys={folder}/ca.pub \
         -o AuthorizedKeysFile=none -o AllowUsers=hpc@10.77.0.3 -o ForceCommand={folder}/shell -o PidFile=/run/second.pid"
    );
    site.admin(&[
        "on",
        "node1",
        "sh",
        "-c",
        &format!("/usr/sbin/sshd -f /dev/null {options}; until [ -s /run/second.pid ]; do sleep 0.05; done"),
    ]);
    let ran = site.run(&format!("{home} pdbg ps --via ssh --hosts alias"));
    site.admin(&["on", "node1", "pkill", "-F", "/run/second.pid"]);
    assert_eq!(ran.status, 0, "{ran:?} (job {id})");
    assert_has(&ran.stdout, &["alias", "sleep"]);
}

#[test]
fn what_built_in_ssh_cannot_do_goes_to_the_systems() {
    let site = Site::cluster();
    let id = sleepers(&site);
    let home = home(&site, "printf 'Host node2\\n ProxyCommand false\\n' >config");
    let ready = site.run(&format!("{home} pdbg attach --batch --json {id}")).json().remove(0);
    assert_eq!(ready["via"], "ssh,command");
    site.sh(r#"printf '#!/bin/sh\necho "$1 $2" >>hops; shift; exec ssh "$@"\n' >hop && chmod +x hop && rm -f hops"#);
    site.sh(&format!("pdbg ps --via command --remote-shell './hop \"a b\"' {id}"));
    assert_eq!(site.sh("sort hops"), "a b node1\na b node2");
}

#[test]
fn a_binary_that_the_nodes_cannot_see_is_uploaded_even_past_a_noexec_tmp() {
    let site = Site::cluster();
    site.sh("mkdir -p /tmp/private && cp bin/pdbg /tmp/private");
    // Another user's file at the same path must never be run.
    site.admin(&["on", "node2", "sh", "-c", "mkdir -p /tmp/private && printf '#!/bin/sh\\ntouch /tmp/planted-ran\\n' >/tmp/private/pdbg && chmod 755 /tmp/private/pdbg"]);
    site.admin(&["on", "node1", "mount", "-o", "remount,noexec", "/tmp"]);
    for via in ["ssh", "srun"] {
        let arguments = format!("run --via {via} {}", site.build("steps.c", "openmpi"));
        let mut pdbg = Session::start_behind(&site, "salloc -N2 -n4 env PATH=/tmp/private:/usr/bin", &arguments);
        debug_steps(&mut pdbg, 3);
        assert_eq!(pdbg.finish(), 0);
        site.await_no_litter();
    }
    site.admin(&["on", "node1", "mount", "-o", "remount,exec", "/tmp"]);
    site.admin(&["on", "node2", "test", "!", "-e", "/tmp/planted-ran"]);
}

#[test]
fn a_node_whose_pdbg_is_another_build_or_does_not_run_gets_a_copy() {
    let site = Site::cluster();
    let id = sleepers(&site);
    site.sh(
        "mkdir -p /tmp/own && cp bin/pdbg /tmp/own && ssh node1 mkdir -p /tmp/own && scp -q bin/pdbg node1:/tmp/own",
    );
    for other in
        ["echo \"@pdbg $2 !node2\"; cat >/dev/null", "echo \"@pdbg $2 !node2 0 9.9\"; cat >/dev/null", "exit 127"]
    {
        site.sh(&format!("printf '#!/bin/sh\\n%s\\n' '{other}' | ssh node2 'mkdir -p /tmp/own && cat >/tmp/own/pdbg && chmod +x /tmp/own/pdbg'"));
        for via in ["ssh", "srun"] {
            let ran = site.run(&format!("/tmp/own/pdbg ps --via {via} {id}"));
            assert!(
                ran.stdout.contains("node1") && ran.stdout.contains("node2") && !ran.stderr.contains("warning"),
                "{other} {ran:?}"
            );
        }
    }
    site.await_no_litter();
}

#[test]
fn srun_starts_a_pdbg_of_the_users_home_itself_and_a_copy_where_that_home_is_not_shared() {
    let site = Site::cluster();
    let id = sleepers(&site);
    site.sh(r#"mkdir own spy && cp bin/pdbg own && printf '#!/bin/sh\necho "$*" >>%s/steps; exec /usr/bin/srun "$@"\n' $PWD >spy/srun && chmod +x spy/srun"#);
    // Whether each step has had a script.
    let steps = |program: &str| {
        let ran = site.run(&format!("rm -f steps; PATH=$PWD/spy:$PATH {program} ps --via srun {id}"));
        assert!(ran.stdout.contains("node1") && ran.stdout.contains("node2") && ran.stderr.is_empty(), "{ran:?}");
        site.sh("grep -e --nodelist steps").lines().map(|line| line.contains("/bin/sh")).collect::<Vec<_>>()
    };
    assert_eq!(steps("own/pdbg"), [false]);
    site.sh("chmod o+w own");
    assert_eq!(steps("own/pdbg"), [true]);
    site.sh("chmod o-w own && mkdir -p /tmp/home && cp bin/pdbg /tmp/home");
    assert_eq!(steps("HOME=/tmp/home /tmp/home/pdbg"), [true]);

    let folder = site.path("own").display().to_string();
    site.admin(&["on", "node2", "mount", "-t", "tmpfs", "tmpfs", &folder]);
    assert_eq!(steps("own/pdbg"), [false, true]);
    for other in ["echo '@pdbg 1 !node2 0 9.9'; cat >/dev/null", "exec sleep 100"] {
        site.admin(&[
            "on",
            "node2",
            "sh",
            "-c",
            r#"printf '#!/bin/sh\n%s\n' "$1" >$0/pdbg; chmod +x $0/pdbg"#,
            &folder,
            other,
        ]);
        assert_eq!(steps("own/pdbg"), [false, true], "{other}");
    }
    site.admin(&["on", "node2", "umount", "-l", &folder]);
    site.await_no_litter();
}

#[test]
fn srun_reaches_the_other_nodes_when_slurm_is_silent_on_one() {
    let site = Site::cluster();
    let id = sleepers(&site);
    let signal = |name: &str| site.admin(&["on", "node2", "pkill", name, "-x", "slurmd"]);
    signal("-STOP");
    let ran = site.run(&format!("pdbg ps --via srun {id}"));
    signal("-CONT");
    assert_has(&ran.stdout, &["node1"]);
    assert_has(&ran.stderr, &["cannot reach node2"]);
    assert!(!ran.stderr.contains("launching"), "{ran:?}");
    site.await_no_litter();
}

#[test]
fn a_node_name_need_not_be_an_address() {
    let site = Site::cluster();
    let id = sleepers(&site);
    let hosts = site.path("../../etc/hosts");
    let before = std::fs::read_to_string(&hosts).unwrap();
    site.admin(&["on", "login", "scontrol", "update", "NodeName=node2", "NodeAddr=10.77.0.2"]);
    std::fs::write(&hosts, before.replace(" node2\n", " elsewhere\n")).unwrap();
    let ran = site.run(&format!("{} pdbg ps --via ssh {id}", home(&site, r#"echo "10.77.0.2 $key" >>known_hosts"#)));
    std::fs::write(&hosts, before).unwrap();
    site.admin(&["on", "login", "scontrol", "update", "NodeName=node2", "NodeAddr=node2"]);
    assert_has(&ran.stdout, &["node1", "node2"]);
}
