//! The session's side of its user: the tasks that wait, Ctrl-C, and the view.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};

use super::handle::{self, Handle, Input, Notice, Notices, Task};
use crate::model::{Reply, View};

pub struct FrontEnd {
    inputs: mpsc::UnboundedReceiver<Input>,
    notices: Notices,
    views: watch::Sender<Arc<View>>,
    queue: VecDeque<Task>,
    /// How many commands are being carried out: a second may be served while the first waits.
    commands_in_hand: usize,
    is_interrupted: bool,
    is_quitting: bool,
    epoch: u64,
}

impl FrontEnd {
    pub fn connect() -> (Self, Notices, Handle) {
        let (handle, inputs, notices, views) = handle::connect();
        let (queue, commands_in_hand, is_interrupted, is_quitting, epoch) = Default::default();
        (
            Self {
                inputs,
                notices: notices.clone(),
                views,
                queue,
                commands_in_hand,
                is_interrupted,
                is_quitting,
                epoch,
            },
            notices,
            handle,
        )
    }

    /// Takes in one input. Safe to cancel.
    pub async fn listen(&mut self) {
        if self.is_quitting {
            return std::future::pending().await;
        }
        match self.inputs.recv().await.unwrap_or(Input::Quit) {
            Input::Task(task) => self.queue.push_back(task),
            Input::Quit => self.quit(),
            Input::Interrupt => {
                self.is_interrupted = true;
                for task in self.queue.split_off(usize::from(self.commands_in_hand == 0).min(self.queue.len())) {
                    match task {
                        Task::Command { ticket, text, .. } => {
                            self.notices
                                .send(Notice::Reply(ticket, Reply::failure(&text, "interrupted".to_owned()).into()));
                        }
                        Task::Source(_) => self.queue.push_back(task),
                    }
                }
            }
        }
    }

    pub fn next_task(&self) -> Option<&Task> {
        self.queue.front()
    }

    pub fn take_task(&mut self) -> Option<Task> {
        self.queue.pop_front()
    }

    pub fn begin_command(&mut self) {
        self.commands_in_hand += 1;
    }

    /// Gives whether it was the last in hand.
    pub fn end_command(&mut self) -> bool {
        self.commands_in_hand -= 1;
        self.commands_in_hand == 0
    }

    pub fn is_interrupted(&self) -> bool {
        self.is_interrupted
    }

    pub fn forget_interrupt(&mut self) {
        self.is_interrupted = false;
    }

    pub fn is_quitting(&self) -> bool {
        self.is_quitting
    }

    pub fn quit(&mut self) {
        self.is_quitting = true;
    }

    /// Values that were read earlier may have changed.
    pub fn invalidate_values(&mut self) {
        self.epoch += 1;
    }

    /// `view` is made only for a front end that looks at it.
    pub fn publish(&self, view: impl FnOnce() -> View) {
        if self.views.is_closed() {
            return;
        }
        let view = View { epoch: self.epoch, ..view() };
        if **self.views.borrow() != view {
            self.views.send_replace(Arc::new(view));
        }
    }
}
