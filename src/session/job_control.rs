//! The job as a whole: which program it is, its launcher, and its allocation.

use std::time::{Duration, Instant};

use super::allocation::Allocation;
use super::events::{JobEvent, JobEvents};
use super::handle::Notices;
use super::options::LaunchRequest;
use super::supervisor::Supervisor;
use crate::job::{Launcher, LauncherOutput, slurm};
use crate::model::{JobSummary, Program, Snapshot};

pub struct JobControl {
    events: JobEvents,
    notices: Notices,
    program: Option<Program>,
    summary: Option<JobSummary>,
    request: Option<LaunchRequest>,
    launcher: Option<Supervisor>,
    allocation: Option<Allocation>,
    /// Hosts on which shims have spoken since anyone looked.
    shim_hosts: Vec<String>,
    /// An unattended job as it was shortly before its time limit, and when that was.
    pub last_look: Option<(Instant, Snapshot)>,
}

impl JobControl {
    pub fn new(events: JobEvents, notices: Notices) -> Self {
        let (program, summary, request, launcher, allocation, shim_hosts) = Default::default();
        Self { events, notices, program, summary, request, launcher, allocation, shim_hosts, last_look: None }
    }

    pub fn choose(&mut self, program: &Program) {
        self.program = Some(program.clone());
    }

    /// The agents' key for the program.
    pub fn key(&self) -> String {
        self.program.as_ref().map(|program| program.key.clone()).unwrap_or_default()
    }

    pub fn executable(&self) -> Option<std::path::PathBuf> {
        self.program.as_ref().map(|program| program.executable.clone())
    }

    pub fn is_python(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.is_python)
    }

    pub fn is_in_container(&self) -> bool {
        self.program.as_ref().is_some_and(|program| program.in_container)
    }

    /// `None` until the session is ready.
    pub fn summary(&self) -> Option<&JobSummary> {
        self.summary.as_ref()
    }

    pub fn announce(&mut self, summary: JobSummary) {
        self.summary = Some(summary.clone());
        self.notices.event(crate::model::Event::Ready(summary));
    }

    pub fn size(&self) -> u32 {
        self.summary().map_or(0, |summary| summary.size)
    }

    /// What `restart` does again.
    pub fn request(&self) -> Option<&LaunchRequest> {
        self.request.as_ref()
    }

    pub fn supervise(&mut self, request: LaunchRequest, launcher: Launcher, output: LauncherOutput) {
        self.request = Some(request);
        self.launcher = Some(Supervisor::new(launcher, output, self.events.clone(), self.notices.clone()));
    }

    pub fn launcher(&self) -> Option<&Supervisor> {
        self.launcher.as_ref()
    }

    pub fn launcher_runs(&self) -> bool {
        self.launcher().is_some_and(|launcher| launcher.status.is_none())
    }

    pub fn launcher_has_ended(&self) -> bool {
        self.launcher().is_some_and(|launcher| launcher.status.is_some())
    }

    pub fn watch_allocation(&mut self, job: slurm::Job) {
        self.allocation = Some(Allocation::watch(job, self.events.clone(), self.notices.clone()));
    }

    pub fn slurm_id(&self) -> Option<String> {
        self.allocation.as_ref().map(|allocation| allocation.id.clone())
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.allocation.as_ref()?.deadline
    }

    /// Slurm signals the ranks and the agents together, so this is all that can be said after it has.
    pub fn before_time_limit(&self) -> Option<&Snapshot> {
        Some(&self.last_look.as_ref()?.1)
    }

    /// When to take a `last_look`. Slurm ends a job up to a minute late.
    pub fn next_last_look(&self) -> Option<Instant> {
        const EARLY: Duration = Duration::from_secs(12);
        let first = self.deadline()?.checked_sub(EARLY)?;
        Some(self.last_look.as_ref().map_or(first, |(taken, _)| first.max(*taken + 2 * EARLY)))
    }

    /// At a sign that it may have ended.
    pub fn check_allocation(&mut self) {
        self.allocation.iter_mut().for_each(Allocation::check_now);
    }

    pub fn is_allocation_in_doubt(&self) -> bool {
        self.allocation.as_ref().is_some_and(|allocation| allocation.in_doubt)
    }

    pub fn note_shim(&mut self, host: String) {
        self.shim_hosts.push(host);
    }

    pub fn has_shim_hosts(&self) -> bool {
        !self.shim_hosts.is_empty()
    }

    pub fn take_shim_hosts(&mut self) -> Vec<String> {
        std::mem::take(&mut self.shim_hosts)
    }

    pub fn note(&mut self, event: &JobEvent) {
        match event {
            JobEvent::ShimWaits(host) => self.note_shim(host.clone()),
            JobEvent::LauncherEnded(status) => {
                self.launcher.iter_mut().for_each(|launcher| launcher.status = Some(*status))
            }
            JobEvent::TimeLeft(left) => {
                self.allocation.iter_mut().for_each(|allocation| allocation.set_time_left(*left))
            }
            JobEvent::AllocationEnded(_) => self.allocation = None,
            JobEvent::TracesShown(_) => {}
        }
    }

    /// What Slurm says from now on is no news, nor, with `is_killed`, what the launcher says.
    pub fn stop_listening(&mut self, is_killed: bool) {
        self.allocation = None;
        self.launcher.iter_mut().filter(|_| is_killed).for_each(Supervisor::silence);
    }

    pub async fn end_launcher(&mut self) {
        if let Some(launcher) = &mut self.launcher {
            launcher.end().await;
        }
    }

    pub fn forget_launcher(&mut self) {
        self.launcher = None;
    }
}
