//! What a diagnosis of cores or dumps adds: how the job has ended, and what that can prove.

use crate::model::{Diagnosis, Remains, Verdict, duration};

/// `time_of` gives the local time of some seconds since 1970.
pub fn conclude(diagnosis: &mut Diagnosis, remains: &Remains, time_of: impl Fn(i64) -> String) {
    let end = remains.signal.as_ref().map(|signal| {
        let reason = if signal == "SIGTERM" { ", which Slurm sends at the time limit," } else { "" };
        format!("{signal}{reason} ended the job at {}.", time_of(remains.time))
    });
    let judgement = match (diagnosis.verdict, diagnosis.seconds) {
        (Verdict::Crash | Verdict::Lost, _) => return,
        (Verdict::Progressing, Some(_)) => "It was still moving, and needed more time.".to_owned(),
        (Verdict::Progressing, None) => "One look cannot tell whether it was still moving.".to_owned(),
        (verdict, Some(seconds)) => {
            let (since, span) = (time_of(remains.time - i64::from(seconds)), duration(seconds));
            match verdict {
                Verdict::Deadlock => {
                    format!("It had been hung since {since}, for {span}; more time would not have helped.")
                }
                _ => format!("It had been hung, or held up far longer than before, since {since}, for {span}."),
            }
        }
        (_, None) => format!(
            "A {} is one look at a rank, and one look cannot prove a deadlock: these calls may have been about to return.",
            remains.noun()
        ),
    };
    diagnosis.explanation += &format!("\n{}{judgement}", end.map(|end| end + " ").unwrap_or_default());
}
