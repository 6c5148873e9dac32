//! A breakpoint's condition: who tests it at each pass, and how many passes there were.

use super::failure::Failure;
use super::inferior::Inferior;
use super::scope::Scope;
use super::{arrays, calls, evaluation, reading, respelling};
use crate::evaluate::{self, Form, GDB_KEYWORDS, Interpreter, NO_CALLS, Node, StackFrame};
use crate::gdbmi::MiCommand;
use crate::model::{Frame, Reduction, truth};
use crate::symbols::{Symbols, is_fortran};

pub struct Condition {
    pub text: String,
    /// gdb tests it, and stops only where it holds or cannot be evaluated.
    is_with_gdb: bool,
    /// It may count its evaluations, or need the frame that it was given in.
    is_gdbs_alone: bool,
    /// The passes that neither gdb nor the rank has counted.
    pub passes: u64,
}

/// The condition for gdb, if it is only about scalars that gdb cannot mistake.
fn fortran_for_gdb(symbols: &Symbols<'_>, address: u64, text: &str) -> evaluate::Outcome<Option<String>> {
    let frame = StackFrame::at(symbols, address, 0)
        .filter(|frame| !frame.scopes.is_empty())
        .ok_or(evaluate::Problem::Unsupported)?;
    let (interpreter, node) = (Interpreter::new(&frame, &|_| None, true), evaluate::parse(text, true)?);
    interpreter.check_fortran_names(&node)?;
    let is_risky = |form: &Form| match form {
        Form::Name(name) => GDB_KEYWORDS.contains(&&**name),
        form => matches!(form, Form::Member(..) | Form::Call(..) | Form::Text(_)),
    };
    let respelled = (!node.has(&is_risky)).then(|| interpreter.respelled(text)).transpose()?;
    Ok(respelled.map(|respelled| respelled.text))
}

impl Condition {
    /// `place` and `address` are those of the breakpoint's first location. A watchpoint has none, and is tested in `scope`.
    pub async fn set(
        inferior: &mut Inferior,
        scope: Scope,
        gdb_number: u32,
        (place, address): (Option<&Frame>, Option<u64>),
        (text, is_watch): (String, bool),
    ) -> Result<Self, Failure> {
        if Reduction::find(&text).is_some() {
            return Ok(Self { text, is_with_gdb: false, is_gdbs_alone: false, passes: 0 });
        }
        let is_fortran = place.and_then(|place| place.file.as_deref()).map_or(scope.is_fortran, is_fortran);
        let is_gdbs_alone = is_watch || ["$", "++", "--"].iter().any(|sign| text.contains(sign));
        let mut for_gdb = Some(text.clone());
        if is_fortran {
            let (address, own) = (address.unwrap_or(scope.instruction()), text.clone());
            let respelled = inferior.with_symbols(move |symbols| fortran_for_gdb(symbols, address, &own)).await;
            // A breakpoint that waits for a library has other names.
            let respelled = if place.is_none() && !is_watch { Ok(None) } else { respelled };
            let respelled = reading::verdict(respelled, Scope { is_fortran, ..scope }, &text)?;
            for_gdb = respelled.unwrap_or(for_gdb.clone()).or(for_gdb.filter(|_| text.contains('$')));
            for_gdb = for_gdb.map(|text| respelling::with_known_operators(inferior, &text));
        }
        let mut condition =
            Self { text, is_with_gdb: false, is_gdbs_alone: is_gdbs_alone && for_gdb.is_some(), passes: 0 };
        let Some(for_gdb) = for_gdb else { return Ok(condition) };
        let give = |text: &str| {
            MiCommand::console(&format!("condition {gdb_number} {text}")).in_frame(scope.thread, scope.level)
        };
        // gdb checks its names.
        inferior.run(&give(&for_gdb)).await?;
        let is_c = place.and_then(|place| place.file.as_deref()).is_none_or(|file| file.ends_with(".c"));
        let needs_own_evaluator = |node: Node| {
            node.has(&|form| {
                matches!(form, Form::Call(..) | Form::Text(_)) || (!is_c && matches!(form, Form::Index(..)))
            })
        };
        let is_ours =
            !is_fortran && !for_gdb.contains('$') && evaluate::parse(&for_gdb, false).is_ok_and(needs_own_evaluator);
        if is_ours || calls::may_hide_in(inferior, place, &for_gdb) {
            if condition.is_gdbs_alone && !is_ours {
                return Err(Failure::Refused(format!("{NO_CALLS}, and needs gdb 9 to rule one out here")));
            }
            condition.is_gdbs_alone = false;
            return inferior.run(&give("")).await.map(|_| condition);
        }
        condition.is_with_gdb = true;
        let counter = counter(gdb_number);
        inferior
            .run(&MiCommand::new("-data-evaluate-expression --language c").text(&format!("{counter} = 0L")))
            .await?;
        let counted = match is_fortran {
            true => format!("({counter} = {counter} + 1) .gt. 0 .and. ({for_gdb})"),
            false => format!("++{counter} && ({for_gdb})"),
        };
        if inferior.try_run(&give(&counted)).await?.is_none() {
            inferior.run(&give(&for_gdb)).await?;
        }
        Ok(condition)
    }

    pub fn may_be_patched(&self) -> bool {
        !self.is_gdbs_alone && Reduction::find(&self.text).is_none()
    }

    /// gdb answers this while the rank runs, too.
    pub async fn passes_by_gdb(&self, inferior: &mut Inferior, gdb_number: u32) -> Result<u64, Failure> {
        let read = MiCommand::new("-data-evaluate-expression --language c").text(&counter(gdb_number));
        let response = if self.is_with_gdb { inferior.try_run(&read).await? } else { None };
        Ok(response.and_then(|response| response.fields.text("value")?.parse().ok()).unwrap_or(0))
    }

    /// After a stop at its breakpoint: whether it holds, or why that is unknown. gdb stops without a word where it cannot tell.
    pub async fn holds(
        &mut self,
        inferior: &mut Inferior,
        scope: Scope,
        was_patched: bool,
    ) -> Result<Result<bool, String>, Failure> {
        self.passes += u64::from(!self.is_with_gdb && !was_patched);
        if self.is_gdbs_alone {
            return Ok(Ok(true));
        }
        // If the test could be made, another thread may have changed its result since.
        if self.is_with_gdb
            && !scope.is_fortran
            && Failure::tolerate(evaluation::by_gdb(inferior, scope, &self.text, None).await)?.is_ok()
        {
            return Ok(Ok(true));
        }
        let value = if Reduction::find(&self.text).is_some() {
            arrays::print(inferior, scope, &self.text, None).await?
        } else if let Ok(holds) = reading::ask(inferior, scope, &self.text, |frame, text| frame.holds(text)).await? {
            return Ok(Ok(holds));
        } else {
            Failure::tolerate(evaluation::evaluate(inferior, scope, &self.text, None).await)?
        };
        Ok(value.and_then(|text| truth(&text).ok_or(format!("its value is {text}"))))
    }
}

fn counter(gdb_number: u32) -> String {
    format!("$pdbg_passes{gdb_number}")
}
