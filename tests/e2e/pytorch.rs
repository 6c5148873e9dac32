//! PyTorch with gloo. `scripts/test-other-pythons` installs it, and runs these with its programs in `PYTORCH`.

use crate::python::{CLEAN, site, stacks};
use crate::support::*;
use crate::why::{await_verdict, explanation};

fn program(name: &str) -> String {
    format!("{}/{name}", std::env::var("PYTORCH").expect("PYTORCH names the folder that has torchrun"))
}

/// On node1 and node2.
fn job(site: &Site, tasks: u32, line: &str, ranks: usize) -> String {
    let environment = "OMP_NUM_THREADS=1 MASTER_ADDR=node1 MASTER_PORT=29500";
    site.job(&format!("-w node[1-2] -N2 -n{tasks}"), &format!("srun {CLEAN} {environment} {}", program(line)), ranks)
}

fn torchrun(site: &Site, ranks: usize, script: &str) -> String {
    let nodes = "--nnodes 2 --rdzv-backend c10d --rdzv-endpoint node1:29400";
    job(site, 2, &format!("torchrun {nodes} --nproc-per-node {} {script}", ranks / 2), ranks)
}

fn end(site: &Site, id: &str) {
    site.sh(&format!("scancel {id}"));
    site.await_empty_queue();
}

#[test]
#[ignore = "needs PyTorch"]
fn an_extra_batch_is_a_deadlock_in_backward() {
    let site = site();
    let id = torchrun(&site, 4, "torch_uneven.py");
    let reply = await_verdict(&site, &id, "deadlock stacks 1");
    assert_has(
        explanation(&reply),
        &[
            "Rank 1 waits in backward (torch_uneven.py:9)",
            "Ranks 0,2-3 wait in barrier (torch_uneven.py:10) for rank 1",
        ],
    );
    assert_eq!([&reply["waits"][0]["kind"], &reply["waits"][0]["call"]], ["collective", "barrier"]);
    let mut pdbg = Session::start(&site, &format!("attach {id} --gdb /no/gdb"));
    assert_eq!(stacks(&pdbg.ok("where")), ["0,2-3 barrier <module>:10py", "1 backward <module>:9py"]);
    assert_eq!(values(&pdbg.ok("print batch, model.module.weight.shape")), ["0,2-3=(2, (1, 4))", "1=(3, (1, 4))"]);
    assert_eq!(pdbg.ok("why")["verdict"], "deadlock");
}

#[test]
#[ignore = "needs PyTorch"]
fn a_rank_that_never_joins_and_a_stuck_loader_are_stragglers() {
    let site = site();
    let id = torchrun(&site, 4, "torch_never_joins.py");
    eventually(|| {
        let reply = await_verdict(&site, &id, "straggler stacks 2");
        assert_has(explanation(&reply), &["asleep in fetch_data"]);
        (reply["waits"][0]["kind"] == "rendezvous" && reply["waits"][0]["ranks"] == "0-1,3")
            .then_some(())
            .ok_or(reply.to_string())
    });
    end(&site, &id);
    let id = torchrun(&site, 2, "torch_loader.py");
    assert_has(
        explanation(&await_verdict(&site, &id, "straggler stacks 1")),
        &["a batch from its DataLoader", "waits in __getitem__ (torch_loader.py:15) for a lock", "fork copies"],
    );
    let rows = site.run(&format!("pdbg ps --json {id}")).json().pop().unwrap();
    assert_eq!(
        rows["processes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["children"].as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [1, 1]
    );
}

#[test]
#[ignore = "needs PyTorch"]
fn training_is_no_deadlock_until_its_ranks_disagree() {
    let site = site();
    let id = job(&site, 4, "python torch_training.py", 4);
    for _ in 0..5 {
        assert_has(&site.sh(&format!("pdbg why {id}")), &["Progressing"]);
    }
    let mut pdbg = Session::start(&site, &format!("attach {id}"));
    assert_eq!(
        values(&pdbg.ok("print weights[1:], halves, loss")),
        [
            "0-3=(tensor([[13.0, 17.0, 21.0], [14.0, 18.0, 22.0], [15.0, 19.0, 23.0]], shape=(3, 3), dtype=torch.float32), \
          tensor([1.5, -2.0], shape=(2,), dtype=torch.bfloat16), tensor(0.25, shape=(), dtype=torch.float16))"
        ]
    );
    assert_eq!(pdbg.ok("stats weights")["mean"], 17.5);
    assert_eq!(pdbg.ok("view weights")["rows"][3][2], 23.0);
    pdbg.finish();
    end(&site, &id);
    for (fault, verdict, words) in [
        ("checkpoint", "straggler stacks 0", "Rank 0 is asleep in save_checkpoint"),
        ("group", "deadlock stacks 0", "on the group of ranks 0-1 for rank 1"),
        (
            "forward",
            "deadlock stacks 1",
            "Rank 1 waits in forward (torch_training.py:25), where DDP broadcasts buffers",
        ),
    ] {
        let id = job(&site, 4, &format!("python torch_training.py {fault}"), 4);
        assert_has(explanation(&await_verdict(&site, &id, verdict)), &[words]);
        end(&site, &id);
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn a_rank_that_has_left_is_named() {
    let site = site();
    std::fs::write(site.path("leaves.py"), "import os, torch.distributed as d\nprint('started', flush=True)\nif os.environ['RANK'] != '1':\n  d.init_process_group('gloo')\n").unwrap();
    let id = torchrun(&site, 4, "leaves.py");
    assert_has(explanation(&await_verdict(&site, &id, "deadlock stacks 1")), &["Rank 1 has exited"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn spawned_workers_are_the_ranks() {
    let site = site();
    let id = job(&site, 2, "python torch_training.py spawn", 8);
    assert_has(explanation(&await_verdict(&site, &id, "straggler stacks 0")), &["Ranks 1-7 wait in barrier"]);
    end(&site, &id);
    let id =
        site.job("-w node1", &format!("{CLEAN} MASTER_ADDR=node1 {} torch_training.py spawn", program("python")), 4);
    assert_has(explanation(&await_verdict(&site, &id, "straggler stacks 0")), &["Ranks 1-3 wait in barrier"]);
}

#[test]
#[ignore = "needs PyTorch"]
fn torchrun_is_launched_unattended() {
    let site = site();
    let ran = site.run(&format!(
        "{CLEAN} pdbg run --unattended {} --standalone --nproc-per-node 2 torch_uneven.py",
        program("torchrun")
    ));
    assert_eq!(ran.status, 3, "{ran:?}");
    assert_has(&ran.stdout, &["Deadlock", "Rank 1 waits in backward (torch_uneven.py:9)"]);
    site.await_no_litter();
    site.await_none_of("login", "python|pt_");
}
