//! The thread that reads the ranks' files. Any of that can wait for a file system, and the agent's main thread
//! must stay free to let ranks go.

use std::io;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::preload;
use crate::symbols::{Binaries, Symbols, UserCode};
use crate::target::Target;
use crate::wire::AgentSettings;

type Job = Box<dyn FnOnce(&Binaries) + Send>;

pub struct SymbolThread {
    jobs: Sender<Job>,
    /// Of the job in hand.
    started: Arc<Mutex<Option<Instant>>>,
}

impl SymbolThread {
    pub fn spawn(settings: &AgentSettings) -> io::Result<Self> {
        let ((jobs, inbox), started) = (channel::<Job>(), Arc::new(Mutex::new(None)));
        let (user_code, map, clock) =
            (UserCode::new(&settings.user_code), settings.source_map.clone(), started.clone());
        std::thread::Builder::new().stack_size(8 << 20).spawn(move || {
            let binaries = Binaries::new(user_code, map, preload::LIBRARIES.into());
            for job in inbox {
                *clock.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
                job(&binaries);
                *clock.lock().unwrap_or_else(PoisonError::into_inner) = None;
            }
        })?;
        Ok(Self { jobs, started })
    }

    /// Jobs run in their order. One that nobody awaits any more is not begun.
    pub async fn run<T: Send + 'static>(&self, job: impl FnOnce(&Binaries) -> T + Send + 'static) -> T {
        let (sender, result) = oneshot::channel();
        let _ = self.jobs.send(Box::new(|binaries| {
            if !sender.is_closed() {
                let _ = sender.send(job(binaries));
            }
        }));
        match result.await {
            Ok(result) => result,
            // Only a panic drops a job, and that ends the agent.
            Err(_) => std::future::pending().await,
        }
    }

    pub async fn read<T: Send + 'static>(
        &self,
        target: &dyn Target,
        job: impl FnOnce(&Symbols<'_>) -> T + Send + 'static,
    ) -> T {
        let target = target.share();
        self.run(move |binaries| job(&Symbols::new(&*target, binaries))).await
    }

    /// Returns once a single job has lasted this long.
    pub async fn delayed_by(&self, patience: Duration) {
        loop {
            let spent = self
                .started
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .map_or(Duration::ZERO, |start| start.elapsed());
            match patience.checked_sub(spent) {
                Some(rest) => tokio::time::sleep(rest).await,
                None => return,
            }
        }
    }
}
