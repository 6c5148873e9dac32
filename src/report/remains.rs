//! What a diagnosis of cores or dumps adds: how the job has ended, and what that can prove.

use crate::model::{Diagnosis, RankSet, Remains, Verdict, duration};

/// `time_of` gives the local time of some seconds since 1970.
pub fn conclude(diagnosis: &mut Diagnosis, remains: &Remains, time_of: impl Fn(i64) -> String) {
    let end = remains.signal.as_ref().map(|signal| {
        let reason = if signal == "SIGTERM" { ", as from the time limit, `scancel` or the launcher," } else { "" };
        format!("{signal}{reason} ended the job at {}.", time_of(remains.time))
    });
    let missing = &RankSet::below(remains.program.world_size()) - &remains.program.ranks;
    let judgement = match (diagnosis.verdict, diagnosis.seconds) {
        (Verdict::Crash | Verdict::Lost, _) => return,
        _ if remains.are_dumps && !missing.is_empty() => format!(
            "Unless a file is lost, {} {} killed before that, as for memory, and the launcher has ended the rest.",
            missing.named(),
            if missing.len() == 1 { "was" } else { "were" }
        ),
        (Verdict::Progressing, Some(0)) => "It was still moving, and needed more time.".to_owned(),
        (Verdict::Progressing, Some(seconds)) => {
            format!(
                "It had last moved {} before, which is no sign of a hang yet. Most likely it needed more time.",
                duration(seconds)
            )
        }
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
