//! `catch fpe`: has the processor trap where a NaN or an infinity is made. For x86-64.
//!
//! Each thread has the masks in its own MXCSR, and a new thread inherits them. gdb keeps the SIGFPE from the program.
//! To get past a trap, the thread runs masked: for one instruction, or until a library has returned.

use super::failure::Failure;
use super::float_operation::FloatOperation;
use super::inferior::Inferior;
use crate::gdbmi::MiCommand;
use crate::symbols::{Backtrace, RawFrame};
use crate::target::Module;

/// Invalid operation, division by zero and overflow.
const MASKS: u32 = 0x680;
/// A mask lies this far above the flag of its exception.
const FLAG_TO_MASK: u32 = 7;
const FLAGS: u32 = 0x3f;

#[derive(Default)]
pub struct FloatTraps {
    /// The masks that were set before. `None` until it was first turned on.
    masks: Option<u32>,
    is_on: bool,
    /// The threads that stand before an instruction that traps.
    trapped: Vec<u32>,
    /// Those that run masked inside a library.
    in_libraries: Vec<u32>,
}

pub enum FloatTrap {
    /// An integer division, or a trap that the program has asked for.
    Programs,
    /// What is being made, in words.
    Made(String),
    /// The user's code compares a NaN, or converts it.
    Used,
    /// With the address at which the library returns to the user's code.
    InLibrary(Option<u64>),
    /// It came just before the traps were turned off.
    Late,
}

async fn change(inferior: &mut Inferior, thread: u32, operation: &str) -> Result<Option<u32>, Failure> {
    inferior.number(thread, 0, &format!("(unsigned) ($mxcsr = (unsigned) $mxcsr {operation})")).await
}

impl FloatTraps {
    /// The rank must be stopped.
    pub async fn turn(&mut self, inferior: &mut Inferior, on: bool) -> Result<(), Failure> {
        if on && !self.is_on() && !inferior.can_step_alone().await {
            return Err(Failure::Refused(
                "`catch fpe` needs a gdb that can step one thread alone; name another with --gdb".to_owned(),
            ));
        }
        if on == self.is_on {
            return Ok(());
        }
        if self.masks.is_none() {
            let first = inferior.threads().first().copied().unwrap_or(Inferior::MAIN_THREAD);
            let control = if inferior.is_remote { None } else { change(inferior, first, "").await? };
            let refusal = "catch fpe needs an x86-64 processor, and a program that does not run under valgrind";
            let masks = control.ok_or(Failure::Refused(refusal.to_owned()))? & MASKS;
            inferior.guard_float_traps(masks).await?;
            self.masks = Some(masks);
        }
        let masks = self.masks.unwrap_or(0);
        inferior.run(&MiCommand::console("handle SIGFPE nopass")).await?;
        for thread in inferior.threads() {
            change(inferior, thread, &if on { format!("& ~{masks}") } else { format!("| {masks}") }).await?;
        }
        (self.is_on, self.trapped, self.in_libraries) = (on, Vec::new(), Vec::new());
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// After a SIGFPE of this thread.
    pub async fn judge(
        &mut self,
        inferior: &mut Inferior,
        thread: u32,
        stack: &Backtrace,
    ) -> Result<FloatTrap, Failure> {
        const FIRST_FLOAT_CODE: i32 = 3;
        let Some(masks) = self.masks else { return Ok(FloatTrap::Programs) };
        let code = inferior.number::<i32>(thread, 0, "$_siginfo.si_code").await?.unwrap_or(0);
        let control = inferior.number::<u32>(thread, 0, "(unsigned) $mxcsr").await?.unwrap_or(0);
        let unmasked = control & FLAGS & !(control >> FLAG_TO_MASK);
        if code < FIRST_FLOAT_CODE
            || unmasked & !(masks >> FLAG_TO_MASK) != 0
            || (self.is_on && unmasked == 0 && !self.in_libraries.contains(&thread))
        {
            return inferior.run(&MiCommand::console("handle SIGFPE pass")).await.map(|_| FloatTrap::Programs);
        }
        if !self.is_on {
            return change(inferior, thread, &format!("| {masks}")).await.map(|_| FloatTrap::Late);
        }
        let target = inferior.target().share();
        let module = |raw: &RawFrame| target.mappings().module_at(raw.address);
        let is_math = |raw: &RawFrame| module(raw).is_some_and(Module::is_math_library);
        let user = stack.user_levels.first().map(|&level| (&stack.frames[..level], &stack.frames[level]));
        // Templates are the user's, and so is what the user asks of `log`.
        let is_users = |(inner, own): &(&[RawFrame], &RawFrame)| {
            !own.frame.is_python
                && inner
                    .iter()
                    .all(|raw| is_math(raw) || module(raw).map(|one| one.file_id) == module(own).map(|one| one.file_id))
        };
        let Some((inner, _)) = user.filter(is_users) else {
            self.in_libraries.push(thread);
            change(inferior, thread, &format!("| {masks}")).await?;
            return Ok(FloatTrap::InLibrary(user.map(|(_, own)| own.address)));
        };
        self.trapped.push(thread);
        let operation = FloatOperation::at(&*target, stack.frames[0].address);
        if !operation.makes_number() {
            return Ok(FloatTrap::Used);
        }
        let text = operation.describe(inferior, thread).await?;
        let Some(level) = inner.iter().rposition(is_math) else { return Ok(FloatTrap::Made(text)) };
        // The library works its result out from other numbers than it was given.
        let caller = stack.frames[level + 1].address;
        let called = inferior.with_symbols(move |symbols| symbols.symbol_at(symbols.call_target(caller)?)).await;
        let name =
            called.unwrap_or(&inner[level].frame.function).trim_start_matches('_').trim_start_matches("ieee754_");
        let name = name.split(['_', '@']).next().and_then(|name| name.split("f64").next()?.split("f32").next());
        let result = text.rsplit(' ').next().unwrap_or_default();
        Ok(FloatTrap::Made(format!(
            "{} makes {result}",
            name.filter(|name| !name.is_empty() && *name != "??").unwrap_or("a function of libm")
        )))
    }

    /// Takes each thread past its trap, before the rank is resumed. Gives whether any has moved.
    pub async fn pass(&mut self, inferior: &mut Inferior) -> Result<bool, Failure> {
        let (masks, trapped) = (self.masks.unwrap_or(0), std::mem::take(&mut self.trapped));
        for &thread in &trapped {
            change(inferior, thread, &format!("| {masks}")).await?;
            let start = inferior.registers(thread, 0).await?.map(|registers| registers.program_counter);
            // A pause that was on its way comes before the step.
            for _ in 0..3 {
                inferior.step_alone(thread).await?;
                if inferior.registers(thread, 0).await?.map(|registers| registers.program_counter) != start {
                    break;
                }
            }
            change(inferior, thread, &format!("& ~{masks}")).await?;
        }
        Ok(!trapped.is_empty())
    }

    /// A library has returned. A thread that is still in one traps again.
    pub async fn note_return(&mut self, inferior: &mut Inferior) -> Result<(), Failure> {
        for thread in std::mem::take(&mut self.in_libraries) {
            change(inferior, thread, &format!("& ~{}", self.masks.unwrap_or(0))).await?;
        }
        Ok(())
    }
}
