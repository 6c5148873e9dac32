//! `pdbg dap`, with clients that others have written. `tests/programs/editor.js` has the scenarios.

use crate::support::*;

fn client(site: &Site, arguments: &str) -> Ran {
    site.run(&format!("NODE_PATH={} {} editor.js {arguments}", env("DAP_CLIENT"), env("NODE")))
}

fn env(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("scripts/test sets {name}"))
}

#[track_caller]
fn passes(site: &Site, arguments: &str) {
    let ran = client(site, arguments);
    assert_eq!(ran.stdout, "passed\n", "{arguments}: {}", ran.stderr);
}

#[test]
fn an_editor_breaks_steps_and_reads_a_job_through_srun() {
    let site = Site::cluster();
    passes(&site, &format!("steps {} srun -N2 -n3", site.build("editor.cpp", "openmpi")));
    site.await_empty_queue();
    site.await_no_litter();
}

#[test]
fn a_deadlock_a_crash_and_a_dump_are_stops_in_whys_words() {
    let site = Site::cluster();
    site.sh("cp remains/fails.c .");
    let program = site.build("fails.c", "openmpi");
    passes(&site, &format!("trouble {program} hang"));
    passes(&site, &format!("trouble {program} segv"));
    site.run(&format!("mpirun.openmpi -n 2 pdbg exec --dump dumps {program} segv"));
    passes(&site, "dump dumps");
    passes(&site, "mistakes");
    site.await_no_litter();
}

#[test]
fn an_attached_job_outlives_a_disconnect_and_a_killed_editor() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    passes(&site, &format!("attach {}", ring.id));
    let ran = client(&site, &format!("attach {} killed", ring.id));
    assert!(ran.status != 1 && ran.stdout.is_empty(), "{ran:#?}");
    ring.ends_unharmed();
}

#[test]
#[ignore = "needs Helix; scripts/test-other-software runs it"]
fn helix_debugs_with_the_settings_of_the_manual() {
    let site = Site::cluster();
    let program = site.build("editor.cpp", "openmpi");
    let settings = include_str!("../../editors/helix.toml").replace("name = \"c\"", "name = \"cpp\"");
    site.sh("mkdir -p config/helix");
    std::fs::write(site.path("config/helix/languages.toml"), settings).unwrap();
    let mut screen =
        Terminal::open(&site, 120, 40, &format!("{} editor.cpp:{}", env("TEST_HELIX"), line("editor.cpp", "split")));
    screen.shows(&["MPI_Barrier"]);
    screen.press(" Gb").shows(&["◯", "Toggle breakpoint"]);
    screen.press("\x1b").until(|_, text| !text.contains("Toggle breakpoint"));
    screen.press(&format!(":debug-start launch {program} 2\r")).shows(&["Thread 1 stopped because of breakpoint"]);
    screen.press(" Gv").shows(&["rank = [0] 0; [1] 1"]);
    screen.press("\x1b").until(|_, text| !text.contains("rank = [0] 0"));
    screen.press("\x1b").until(|_, text| !text.contains("Toggle breakpoint"));
    screen.press(":q!\r");
    screen.finish();
    site.await_none_of("login", "editor-cpp");
}

/// A table stands in for the plugin, which calls the functions of a configuration and sends the result as it is.
#[test]
#[ignore = "needs Neovim; scripts/test-other-software runs it"]
fn neovim_makes_requests_that_work_of_the_settings_of_the_manual() {
    let site = Site::cluster();
    let ring = Ring::start(&site, "");
    let lua = format!(
        r#"package.loaded.dap = {{ adapters = {{}}, configurations = {{}} }}
        vim.fn.input = function(asked) return ({{ ["Program: "] = "{}", ["Ranks: "] = "2", ["Job: "] = "{}" }})[asked.prompt] end
        {}
        for _, one in ipairs(dap.configurations.c) do
          local adapter = dap.adapters[one.type]
          assert(adapter.command .. " " .. table.concat(adapter.args, " ") == "pdbg dap")
          io.write(vim.json.encode(vim.tbl_map(function(it) return type(it) == "function" and it() or it end, one)), "\n")
        end"#,
        site.build("ring.c", "openmpi"),
        ring.id,
        include_str!("../../editors/nvim-dap.lua")
    );
    std::fs::write(site.path("requests.lua"), lua).unwrap();
    let requests = site.sh(&format!("{} --clean -l requests.lua", env("TEST_NEOVIM")));
    assert_eq!(requests.lines().count(), 2);
    requests.lines().for_each(|request| passes(&site, &format!("configured '{request}'")));
    ring.ends_unharmed();
}
