//! What a rank has been told to do, and what gdb must do next to get it there.
//!
//! The agent owns a step because gdb cannot: gdb forgets a `next` when the rank is paused, and from
//! inside a library it steps the library. So a goal remembers the user's frame and its line, and
//! after every stop the next action follows from the stack alone.

use crate::model::{Activity, Motion};
use crate::symbols::Backtrace;

#[derive(Clone, Debug)]
pub enum Goal {
    Continue,
    /// Run to gdb's breakpoint of this number: the start of the main program.
    Start(u32),
    /// Run to gdb's breakpoint of this number.
    Advance(u32),
    Step(Step),
    /// Stay in the MPI call or stop at its return. To the user the rank is stopped all along.
    Return,
    /// Whatever a `gdb` command began. Any stop ends it.
    Foreign,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub thread: u32,
    /// The frame, counted from the outermost: calls and returns inside it do not change that.
    height: usize,
    /// The addresses of the frames when it began, from the outermost. A stack that ends elsewhere was not fully unwound.
    addresses: Vec<u64>,
    /// In a deep stack, the frame with this stack pointer stands for the outermost.
    pub anchor: Option<u64>,
    /// The line to get off; `None` if arriving in the frame is enough.
    line: Option<u32>,
    into_calls: bool,
    instructions: u32,
    /// The address at which it began, and how often it has set out from there.
    start: u64,
    starts: u32,
    /// It began inside an OpenMP parallel region, whose other threads run the same lines.
    in_team: bool,
    /// For `until`: it runs to one of these addresses, or out of its frame.
    pub targets: Option<Targets>,
    /// The functions and files that it passes over.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Targets {
    pub addresses: Vec<u64>,
    /// They lie in another function, so a deeper frame counts too.
    pub are_elsewhere: bool,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    Arrived,
    Continue,
    Next,
    Step,
    /// Run until the frame of this level returns.
    Finish(usize),
    Instruction,
    /// An OpenMP worker has left its region, so the step goes on in the main thread.
    Rejoin,
}

impl Goal {
    pub fn activity(&self) -> Activity {
        match self {
            Self::Continue | Self::Foreign => Activity::Continuing,
            Self::Return => Activity::Idle,
            Self::Start(_) => Activity::Starting,
            Self::Advance(_) | Self::Step(_) => Activity::Stepping,
        }
    }

    pub fn breakpoint(&self) -> Option<u32> {
        match *self {
            Self::Start(number) | Self::Advance(number) => Some(number),
            _ => None,
        }
    }
}

impl Step {
    /// How far to single-step for a stack that can be unwound, after a pause in hand-written assembly.
    const INSTRUCTIONS: u32 = 200;

    /// `next`, `step` or `finish` in the user's frame of number `selected`.
    pub fn new(motion: &Motion, thread: u32, stack: &Backtrace, selected: usize) -> Result<Self, String> {
        let (mut level, frame) = stack.user_frame(selected).ok_or("it is not in your code; use continue")?;
        let mut line = None;
        if *motion != Motion::Finish {
            let advice = "its code has no line information; compile it with -g, or use finish and continue";
            line = Some(frame.line.ok_or(advice)?);
        } else if let Some((caller, _)) = stack.user_frame(selected + 1) {
            level = caller;
        } else if level == 0 && !frame.is_parallel_region() {
            return Err(format!("{} is the outermost function of your code; use continue", frame.function));
        }
        if *motion == Motion::Finish && frame.is_parallel_region() && stack.user_frame(selected + 1).is_none() {
            level += 1;
        }

        let height = stack.frames.len() - level;
        let in_team = stack.frames.iter().any(|raw| raw.frame.is_parallel_region());
        Ok(Self {
            thread,
            height,
            addresses: addresses(stack),
            anchor: None,
            line,
            into_calls: *motion == Motion::Step,
            instructions: 0,
            start: innermost(stack),
            starts: 0,
            in_team,
            targets: None,
            skipped: Vec::new(),
        })
    }

    /// To the frame of the main thread that opened the parallel region.
    pub fn after_region(thread: u32, stack: &Backtrace) -> Option<Self> {
        let region = stack.frames.iter().rposition(|raw| raw.frame.is_parallel_region());
        let level = *stack.user_levels.iter().find(|&&level| Some(level) > region)?;

        Some(Self {
            thread,
            height: stack.frames.len() - level,
            addresses: addresses(stack),
            anchor: None,
            line: None,
            into_calls: false,
            instructions: 0,
            start: innermost(stack),
            starts: 0,
            in_team: false,
            targets: None,
            skipped: Vec::new(),
        })
    }

    /// The addresses of the frames outside its own, from the outermost.
    pub fn callers(&self) -> &[u64] {
        &self.addresses[..self.height.saturating_sub(1).min(self.addresses.len())]
    }

    /// Whether a breakpoint's hit is none of the user's business. The other threads of a team come by
    /// the same one, and would take the step away. And if another thread's stop comes before this one has
    /// moved, gdb forgets that it has told of this one's hit.
    pub fn passes_hit(&self, thread: u32, stack: &Backtrace) -> bool {
        if thread == self.thread { self.starts > 1 && innermost(stack) == self.start } else { self.in_team }
    }

    /// Whether it has gone into a call.
    pub fn is_below(&self, stack: &Backtrace) -> bool {
        self.anchor.is_none() && stack.frames.len() > self.height
    }

    pub fn is_on_its_line(&self, stack: &Backtrace) -> bool {
        stack.frames.len() == self.height && stack.frames[0].frame.line == self.line
    }

    pub fn next_action(&mut self, stack: &Backtrace) -> Action {
        let has_set_out = self.starts > 0 || innermost(stack) != self.start;
        let target =
            self.targets.as_ref().filter(|targets| has_set_out && targets.addresses.contains(&innermost(stack)));
        if target.is_some_and(|targets| targets.are_elsewhere || stack.frames.len() <= self.height) {
            return Action::Arrived;
        }
        self.starts += u32::from(innermost(stack) == self.start);

        if stack.frames.last().is_none_or(|raw| Some(&raw.address) != self.addresses.first())
            && stack.frames.len() != self.height
        {
            self.instructions += 1;
            return if self.instructions < Self::INSTRUCTIONS { Action::Instruction } else { Action::Arrived };
        }
        self.instructions = 0;
        let level = match (stack.frames.len().checked_sub(self.height), stack.user_levels.first()) {
            (Some(level), _) if stack.is_user(level) || level > 0 => level,
            // The frame has returned, perhaps into a library that called it back.
            (_, Some(&level)) => {
                (self.height, self.line) = (stack.frames.len() - level, None);
                level
            }
            (_, None) if self.in_team => return Action::Rejoin,
            (_, None) => return Action::Continue,
        };
        if level > 0 {
            return leave_towards(stack, level);
        }
        if self.targets.is_some() && self.line.is_some() {
            return Action::Finish(0);
        }
        match self.line.filter(|&line| stack.frames[0].frame.line == Some(line)) {
            Some(_) if self.into_calls => Action::Step,
            Some(_) => Action::Next,
            None => Action::Arrived,
        }
    }
}

fn addresses(stack: &Backtrace) -> Vec<u64> {
    stack.frames.iter().rev().map(|raw| raw.address).collect()
}

fn innermost(stack: &Backtrace) -> u64 {
    stack.frames.first().map_or(0, |raw| raw.address)
}

/// gdb leaves an inlined frame by single steps, so real calls inside one are finished first.
fn leave_towards(stack: &Backtrace, level: usize) -> Action {
    let address = stack.frames[level].address;
    let innermost_real_call = (0..level).rfind(|&inner| stack.frames[inner].address != address);
    Action::Finish(innermost_real_call.unwrap_or(level - 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Frame;
    use crate::symbols::RawFrame;

    /// Frames from the innermost, as (address, line); those with a line are the user's.
    fn stack(frames: &[(u64, Option<u32>)]) -> Backtrace {
        let raw = |&(address, line): &(u64, Option<u32>)| RawFrame {
            address,
            frame: Frame { line, ..Frame::default() },
            ..RawFrame::default()
        };
        let user_levels = (0..frames.len()).filter(|&level| frames[level].1.is_some()).collect();
        Backtrace { frames: frames.iter().map(raw).collect(), user_levels, ..Backtrace::default() }
    }

    const START: (u64, Option<u32>) = (1, None);

    #[test]
    fn next_from_inside_a_library_first_returns_to_the_users_frame() {
        let inside = stack(&[(90, None), (80, None), (20, Some(7)), START]);
        let mut step = Step::new(&Motion::Next, 1, &inside, 0).unwrap();
        assert_eq!(step.next_action(&inside), Action::Finish(1));
        assert_eq!(step.next_action(&stack(&[(20, Some(7)), START])), Action::Next);
        assert_eq!(step.next_action(&stack(&[(20, Some(8)), START])), Action::Arrived);
    }

    #[test]
    fn a_pause_in_a_recursive_call_on_the_same_line_is_not_the_frame() {
        let mut step = Step::new(&Motion::Next, 1, &stack(&[(18, Some(7)), START]), 0).unwrap();
        assert_eq!(step.next_action(&stack(&[(18, Some(7)), (20, Some(7)), START])), Action::Finish(0));
    }

    #[test]
    fn a_step_off_the_end_of_main_runs_on() {
        let mut step = Step::new(&Motion::Next, 1, &stack(&[(20, Some(9)), (5, None), START]), 0).unwrap();
        assert_eq!(step.next_action(&stack(&[(5, None), START])), Action::Continue);
    }

    #[test]
    fn a_stack_that_cannot_be_unwound_is_not_taken_for_a_return() {
        let mut step = Step::new(&Motion::Next, 1, &stack(&[(20, Some(7)), (5, None), START]), 0).unwrap();
        assert_eq!(step.next_action(&stack(&[(99, None)])), Action::Instruction);
    }
}
