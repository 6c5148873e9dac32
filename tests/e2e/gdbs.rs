//! Finding a gdb that works. The cluster's `PYTHONHOME` and `LD_LIBRARY_PATH` break the system's in every test.

use crate::support::*;
use crate::ways::sleepers;

/// Puts a script that is called gdb first on the user's PATH, and prints `$mine` on the nodes.
fn print_with_module(site: &Site, variables: &str, script: &str) -> Ran {
    let id = sleepers(site);
    std::fs::write(site.path("script"), format!("#!/bin/sh\n{script}\n")).unwrap();
    site.sh("mkdir -p module && install script module/gdb");
    site.run(&format!("PATH=$PWD/module:$PATH {variables} pdbg attach --via ssh --batch -e 'print $mine' {id}"))
}

const MARKED_GDB: &str = r#"exec /usr/bin/gdb -iex 'set $mine = 7' "$@""#;

#[test]
fn the_clusters_environment_breaks_gdb() {
    let site = Site::cluster();
    assert_ne!(site.run("/usr/bin/gdb -batch -ex 'print 1'").status, 0);
    assert_ne!(site.run("LD_LIBRARY_PATH= /usr/bin/gdb -batch -ex 'python print(1)'").status, 0);
}

#[test]
fn the_gdb_on_the_users_path_is_used_on_the_nodes() {
    let site = Site::cluster();
    assert_has(&print_with_module(&site, "", MARKED_GDB).stdout, &["[0-1] 7"]);
}

#[test]
fn a_modules_gdb_gets_the_modules_libraries_over_ssh() {
    let site = Site::cluster();
    site.sh(
        "mkdir lib && cc -shared -fPIC -o lib/libplug.so plug.c && cc -o needy spawn.c -Wl,--no-as-needed -Llib -lplug",
    );
    let script = MARKED_GDB.replace("exec ", &format!("{} true || exit; exec ", site.path("needy").display()));
    assert_has(&print_with_module(&site, "LD_LIBRARY_PATH=$PWD/lib", &script).stdout, &["[0-1] 7"]);
}

#[test]
fn after_a_gdb_that_does_not_start_the_next_is_tried() {
    let site = Site::cluster();
    assert_has(&print_with_module(&site, "", "echo no libfoo.so >&2; exit 127").stdout, &["[0-1] void"]);
}

#[test]
fn doctor_fails_a_gdb_that_starts_and_cannot_debug() {
    let site = Site::any();
    assert_has(&site.sh("pdbg doctor"), &["attaches, breaks, unwinds and prints"]);
    site.sh(
        r#"printf '#!/bin/sh\nexec /usr/bin/gdb -iex "set may-insert-breakpoints off" "$@"\n' >lame && chmod +x lame"#,
    );
    let ran = site.run("pdbg doctor --gdb $PWD/lame");
    assert_eq!(ran.status, 1);
    assert_has(&ran.stdout, &["cannot debug a program"]);
}

#[test]
fn libstdcxxs_printers_are_loaded_from_outside_gdbs_safe_path() {
    let site = Site::any();
    // As GCC installs them under a prefix of its own.
    site.sh(r#"mkdir -p gcc/lib64 && real=$(realpath $(g++ -print-file-name=libstdc++.so)) && cp $real gcc/lib64 &&
        ln -s ${real##*/} gcc/lib64/libstdc++.so.6 &&
        printf '%s\n' 'import sys, gdb' 'sys.path.insert(0, "/usr/share/gcc/python")' 'import libstdcxx.v6' \
          'libstdcxx.v6.register_libstdcxx_printers(gdb.current_objfile())' >gcc/lib64/${real##*/}-gdb.py &&
        mpicxx.mpich -g -O0 -o app data.cpp -Wl,-rpath,$PWD/gcc/lib64"#);
    let mut pdbg = Session::start(&site, "run mpirun.mpich -n 1 ./app");
    pdbg.moves(&format!("advance {}", line("data.cpp", "ready")), "stopped");
    assert_has(&pdbg.ok("gdb info auto-load python-scripts").to_string(), &["Yes", "/gcc/lib64/libstdc++"]);
    assert_has(&pdbg.ok("locals").to_string(), &["std::vector of length"]);
    pdbg.finish();
}

#[test]
fn a_rank_whose_folder_and_source_are_gone_gets_a_working_gdb() {
    let site = Site::cluster();
    site.sh("mkdir gone && cp hang.c gone && (cd gone && mpicc.openmpi -g -O0 -o ../app hang.c)");
    let id = site.job("-N1 -n3", "srun -D gone ../app", 3);
    site.sh("rm -r gone");
    assert_has(&site.sh(&format!("pdbg attach {id} --batch -e 'break receive' -e 'on 2 print from'")), &["[2] 0"]);
}
