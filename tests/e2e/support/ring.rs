//! A job that notices any harm that is done to it.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Session, Site, line};

/// Four ranks of ring.c on node1 and node2.
pub struct Ring<'a> {
    site: &'a Site,
    pub id: String,
    stop_file: String,
}

impl<'a> Ring<'a> {
    pub fn start(site: &'a Site, options: &str) -> Self {
        static RINGS: AtomicU32 = AtomicU32::new(0);
        let stop_file = format!("stop-{}", RINGS.fetch_add(1, Ordering::Relaxed));
        let script = format!("srun {} {stop_file}", site.build("ring.c", "openmpi"));
        Self { site, id: site.job(&format!("-w node[1-2] -N2 --ntasks-per-node=2 {options}"), &script, 4), stop_file }
    }

    /// With the ranks stopped at a breakpoint, or running towards one.
    pub fn attach(&self, via: &str, running: bool) -> Session<'a> {
        let mut pdbg = Session::start(self.site, &format!("attach {} --via {via}", self.id));
        pdbg.ok(&format!("break ring.c:{}", line("ring.c", "end")));
        pdbg.ok(&format!("break ring.c:{}", line("ring.c", "round")));
        pdbg.ok("continue");
        if running {
            pdbg.ok("delete 2");
            pdbg.ok("continue &");
        }
        pdbg
    }

    #[track_caller]
    pub fn ends_unharmed(self) {
        self.site.await_no_litter();
        self.site.sh(&format!("touch {}", self.stop_file));
        self.site.await_output(&self.id, "checksum 4006\n", 1);
    }
}
