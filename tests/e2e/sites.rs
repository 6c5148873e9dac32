//! What differs between real sites: logins, limits, and what a kernel forbids.

use crate::support::*;
use crate::ways::sleepers;
use crate::why::{await_verdict, explanation, verdict};

#[test]
fn a_queued_salloc_outlasts_the_timeout_although_slurm_has_another_name_for_this_host() {
    let site = Site::cluster();
    let program = site.build("steps.c", "openmpi");
    let blocker = site.job("-N4 --exclusive", "echo started; sleep 200", 1);
    assert_eq!(
        site.sh("squeue -h -O AllocNodes; hostname").split_whitespace().collect::<Vec<_>>(),
        ["gateway-ib", "login.cluster.test"]
    );
    let ran = site.run(&format!(
        "pdbg run --batch --timeout 4 -e status salloc -n2 srun {program} 2>queue.log & \
         until grep -q 'waiting in the Slurm queue' queue.log; do sleep 0.1; done; sleep 6; scancel {blocker}; wait $!"
    ));
    assert_has(&ran.stdout, &["0-1  stopped"]);
}

#[test]
fn a_login_that_lands_in_another_job_gives_way_to_srun() {
    let site = Site::cluster();
    let id = sleepers(&site);
    // What pam_slurm_adopt does to a login, where there are no control groups.
    let options = "-p 2223 -o SetEnv=SLURM_JOB_ID=999 -o PidFile=/run/adopting.pid";
    let start = format!(
        "/usr/sbin/sshd -f {} {options}; until [ -s /run/adopting.pid ]; do sleep 0.05; done",
        site.path("../../etc/sshd_config").display()
    );
    site.admin(&["on", "node1", "sh", "-c", &start]);
    let home = crate::ways::home(&site, r#"printf 'Host node1*\n Port 2223\n' >config && echo "* $key" >known_hosts"#);
    let (auto, by_ssh) =
        ["auto", "ssh"].map(|via| site.run(&format!("{home} pdbg attach --batch --json --via {via} {id}"))).into();
    site.admin(&["on", "node1", "pkill", "-F", "/run/adopting.pid"]);
    assert_has(&auto.stdout, &[r#""via":"ssh,srun""#]);
    assert_has(
        &by_ssh.stdout,
        &[r#""via":"ssh""#, "on node1, the login has become part of another job of yours (999)"],
    );
}

#[test]
fn the_agents_step_asks_for_no_gpus() {
    let site = Site::cluster();
    let id = sleepers(&site);
    site.sh(r#"mkdir spy && printf '#!/bin/sh\necho "$@" >>%s/words; exec /usr/bin/srun "$@"\n' $PWD >spy/srun && chmod +x spy/srun"#);
    assert_has(&site.sh(&format!("PATH=$PWD/spy:$PATH pdbg ps --via srun {id} && cat words")), &["--gres=none"]);
}

#[test]
fn gdbs_are_not_limited_by_the_soft_limit_on_descriptors() {
    let site = Site::cluster();
    let id = site.job("-N1 -n8", "srun sh -c \"echo started; exec sleep 200\"", 8);
    let output = site.sh(&format!("ulimit -Sn 32 && pdbg attach --via srun --batch -e 'print 5' {id}"));
    assert_has(&output, &["[0-7] 5"]);
}

#[test]
fn without_perf_counters_a_deadlock_is_still_found_and_a_loop_is_not_taken_for_one() {
    let site = Site::cluster();
    site.sh("cc -o no_perf no_perf.c");
    let forbidden = "--via command --remote-shell $PWD/hop";
    site.sh(r#"printf '#!/bin/sh\nexec ssh $1 %s/no_perf $2\n' $PWD >hop && chmod +x hop"#);
    let id = site.job("-N2 -n4", &format!("srun {}", site.build("hang.c", "openmpi")), 4);
    let reply = await_verdict(&site, &format!("{id} {forbidden}"), "deadlock source 2");
    assert_has(explanation(&reply), &["only samples show"]);
    assert_has(&site.sh(&format!("pdbg doctor {id} {forbidden}")), &["warning perf counters"]);
    let mut pdbg = Session::start(&site, &format!("attach {id} {forbidden}"));
    assert_eq!(verdict(&pdbg.ok("why")), "deadlock source 2");
    assert_eq!(pdbg.finish(), 0);
    site.sh(&format!("scancel {id}"));

    let id = site.job("-N2 -n4", &format!("srun {} never", site.build("ring.c", "openmpi")), 4);
    assert_has(&site.sh(&format!("pdbg why --json {id} {forbidden}")), &[r#""verdict":"progressing""#]);
}
