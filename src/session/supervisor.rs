//! Looks after a launched job's launcher: passes its output on, and reports or brings about its end.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::events::{JobEvent, JobEvents};
use super::handle::Notices;
use crate::job::{Launcher, LauncherOutput, Spoken};
use crate::model::{Event, Output, Stream};

const LAST_LINES: usize = 30;

pub struct Supervisor {
    /// Set once the launcher has ended and all its output is passed on.
    pub status: Option<i32>,
    last_words: Arc<Mutex<VecDeque<String>>>,
    silenced: CancellationToken,
    doomed: CancellationToken,
    task: Option<JoinHandle<()>>,
}

impl Supervisor {
    pub fn new(mut launcher: Launcher, mut output: LauncherOutput, events: JobEvents, notices: Notices) -> Self {
        let (silenced, doomed) = (CancellationToken::new(), CancellationToken::new());
        let relay = Relay { events, notices, last_words: Arc::default(), silenced: silenced.clone() };
        let (last_words, doom) = (relay.last_words.clone(), doomed.clone());
        let task = tokio::spawn(async move {
            let gone = CancellationToken::new();
            let ending = async {
                let status = match doom.run_until_cancelled(launcher.wait()).await {
                    Some(status) => status,
                    None => launcher.end().await,
                };
                gone.cancel();
                status
            };
            let (status, ()) = tokio::join!(ending, relay.pass_on(&mut output, &gone));
            if !relay.silenced.is_cancelled() {
                relay.notices.event(Event::Exit { launcher_status: status });
            }
            let _ = relay.events.send(JobEvent::LauncherEnded(status));
        });
        Self { status: None, last_words, silenced, doomed, task: Some(task) }
    }

    /// What the launcher said lately, and what ranks wrote to standard error.
    pub fn last_words(&self) -> Vec<String> {
        self.last_words.lock().map(|words| words.iter().cloned().collect()).unwrap_or_default()
    }

    /// pdbg is about to kill the ranks. The launcher's complaints about that are no events.
    pub fn silence(&mut self) {
        if self.status.is_none() {
            self.silenced.cancel();
        }
    }

    /// The status of a launcher that ended by itself.
    pub fn own_status(&self) -> Option<i32> {
        self.status.filter(|_| !self.silenced.is_cancelled())
    }

    pub async fn end(&mut self) {
        self.doomed.cancel();
        if let Some(task) = self.task.take() {
            let _ = task.await;
        }
    }
}

struct Relay {
    events: JobEvents,
    notices: Notices,
    last_words: Arc<Mutex<VecDeque<String>>>,
    silenced: CancellationToken,
}

impl Relay {
    async fn pass_on(&self, output: &mut LauncherOutput, gone: &CancellationToken) {
        loop {
            let spoken = match gone.run_until_cancelled(output.next()).await {
                Some(spoken) => spoken,
                // A daemon that the job left behind may hold the pipes open for ever.
                None => timeout(Duration::from_millis(200), output.next()).await.ok().flatten(),
            };
            match spoken {
                None => return,
                Some(Spoken::Waiting(host)) => drop(self.events.send(JobEvent::ShimWaits(host))),
                Some(Spoken::Output(output)) => {
                    self.remember(&output);
                    self.silenced.run_until_cancelled(self.notices.output(output)).await;
                }
            }
        }
    }

    fn remember(&self, output: &Output) {
        let text = output.text.trim_end();
        if let (true, Ok(mut words)) =
            (output.rank.is_none() || output.stream == Stream::Stderr, self.last_words.lock())
            && !text.is_empty()
            && !words.iter().any(|line| line == text)
        {
            if words.len() == LAST_LINES {
                words.pop_front();
            }
            words.push_back(text.to_owned());
        }
    }
}
