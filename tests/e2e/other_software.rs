//! Real Apptainer, and flang. `scripts/test-other-software` installs them and runs these.

use crate::containers::{examine_hang, launch_to_the_end};
use crate::support::*;
use crate::why::{await_verdict, explanation};

/// Makes an image with its own copy of Open MPI and the C library, and `source` built as /opt/app.
/// Gives the words that run it.
fn apptainer_image(site: &Site, source: &str) -> String {
    let folder = std::env::var("APPTAINER").expect("APPTAINER names the folder that has apptainer");
    site.sh(&format!(
        r#"mkdir -p root/opt root/usr/bin root/usr/lib root/usr/lib64 && ln -s usr/bin usr/lib usr/lib64 root && mv {source} root/opt &&
        (cd root/opt && mpicc.openmpi -g -O0 -fdebug-prefix-map=$PWD=/opt -o app {source}) && lib=/usr/lib/x86_64-linux-gnu &&
        cp -rL --parents $lib/openmpi/lib/openmpi3 $lib/pmix2/lib/pmix /usr/share/openmpi /etc/openmpi root && cp -L /bin/sh root/bin &&
        ldd root/opt/app $(find root$lib -name '*.so') | grep -o '\s/\S*' | sort -u | while read file; do cp -L --parents $file root; done &&
        PATH={folder}:$PATH apptainer -q build app.sif root && chmod -R u+w root && rm -rf root"#
    ));
    format!("env PATH={folder}:/usr/bin OMPI_MCA_btl=self,tcp apptainer exec")
}

#[test]
#[ignore = "needs Apptainer"]
fn a_program_in_apptainer_is_launched() {
    let site = Site::cluster();
    let exec = apptainer_image(&site, "steps.c");
    for options in ["", "--pid"] {
        launch_to_the_end(&site, &format!("{exec} {options} app.sif /opt/app"));
    }
}

#[test]
#[ignore = "needs Apptainer"]
fn a_hang_in_apptainer_is_explained_and_attached_to() {
    let site = Site::cluster();
    examine_hang(&site, &format!("{} app.sif /opt/app", apptainer_image(&site, "hang.c")));
}

#[test]
#[ignore = "needs flang"]
fn a_program_from_flang_has_its_own_names() {
    let site = Site::cluster();
    let at = |mark| line("plain.f90", mark);
    site.sh("OMPI_FC=flang-new-19 mpif90.openmpi -g -O0 -o app plain.f90");
    let mut pdbg = Session::start(&site, "run srun -N2 -n2 ./app");
    assert_eq!(groups(&pdbg.ok("status")), [format!("0-1 stopped MAIN:{}", at("start"))]);
    pdbg.moves(&format!("advance {}", at("filled")), "stopped");
    assert_eq!(values(&pdbg.ok("print cells(2)")), ["0=0", "1=1"]);
    let hung = [
        format!("0 waiting MPI_Recv work::fetch:{}", at("recv")),
        format!("1 waiting MPI_Barrier MAIN:{} diverged", at("barrier")),
    ];
    assert_eq!(pdbg.moves("continue", "deadlock"), hung);
    pdbg.finish();

    let id = site.job("-N2 -n2", "srun ./app", 2);
    assert_has(explanation(&await_verdict(&site, &id, "deadlock source 0")), &["from rank 1 with tag 7"]);
    assert_has(&site.sh(&format!("pdbg stacks {id}")), &["work::fetch", "MAIN "]);
}

#[test]
#[ignore = "needs HDF5"]
fn a_hang_in_hdf5_names_its_calls() {
    for prefix in ["pdbg exec", ""] {
        let site = Site::cluster();
        site.sh("h5pcc.openmpi -g -O0 -shlib -o app h5.c");
        let id = site.job("-N1 -n4", &format!("srun {prefix} ./app"), 4);
        eventually(|| {
            let why = site.run(&format!("pdbg why {id}")).stdout;
            (why.contains("Deadlock. Rank 3 waits in H5Fclose, which is collective")
                && why.contains("H5Fflush")
                && !why.contains("??"))
            .then_some(())
            .ok_or(why)
        });
    }
}

#[test]
#[ignore = "needs HDF5"]
fn a_correct_hdf5_job_runs_clean_under_the_checks() {
    let site = Site::cluster();
    site.sh("h5pcc.openmpi -g -O0 -shlib -o app checks/legal_hdf5.c");
    let ran = site.run("srun -N2 -n4 pdbg exec --check mpi,heap ./app");
    assert_eq!((ran.status, ran.stdout.trim(), ran.stderr.as_str()), (0, "total 120", ""));
}
