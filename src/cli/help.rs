//! Every option is taken with every subcommand, but a subcommand's help shows only those that it heeds.

use clap::Command;

const FINDING: &[&str] = &["hosts", "cluster", "name"];
const REACHING: &[&str] = &["via", "remote_shell", "config", "log"];
const LOOKING: &[&str] = &["ranks", "user_code", "source_map", "timeout", "json"];
const BROWSING: &[&str] = &["commands", "scripts", "batch", "plain", "theme", "gdb", "hang_after"];
const DEBUGGING: &[&str] = &["trace_to", "trace_against", "tolerance", "no_memory_check"];

fn options_of(subcommand: &str) -> Vec<&'static str> {
    match subcommand {
        "run" => {
            [REACHING, LOOKING, BROWSING, DEBUGGING, &["cluster", "unattended", "save", "no_record", "stdin"]].concat()
        }
        "attach" => [FINDING, REACHING, LOOKING, BROWSING, DEBUGGING].concat(),
        "why" => [FINDING, REACHING, LOOKING, &["save", "hang_after"]].concat(),
        "stacks" | "profile" => [FINDING, REACHING, LOOKING, &["save"]].concat(),
        "ps" => [FINDING, REACHING, &["ranks", "json"]].concat(),
        "doctor" => [FINDING, REACHING, &["gdb", "json"]].concat(),
        "open" => [LOOKING, BROWSING, &["name", "config", "log"]].concat(),
        "dap" => {
            [REACHING, &["cluster", "gdb", "user_code", "source_map", "hang_after", "no_record", "no_memory_check"]]
                .concat()
        }
        "learn" => vec!["gdb", "theme", "plain", "hang_after", "config", "log"],
        "exec" => vec!["user_code"],
        _ => Vec::new(),
    }
}

/// For showing only.
pub fn for_help(mut command: Command) -> Command {
    command.build();
    command.mut_subcommands(|subcommand| {
        let own = options_of(subcommand.get_name());
        subcommand.mut_args(|argument| match argument.is_global_set() {
            true => argument.clone().hide(!own.contains(&argument.get_id().as_str())).help_heading(None),
            false => argument,
        })
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::super::arguments::Cli;

    #[test]
    fn each_option_is_in_some_subcommands_help_and_each_listed_one_exists() {
        let command = Cli::command();
        let listed: std::collections::BTreeSet<&str> =
            command.get_subcommands().flat_map(|own| super::options_of(own.get_name())).collect();
        assert_eq!(listed, command.get_arguments().map(|argument| argument.get_id().as_str()).collect());
        let help = super::for_help(Cli::command()).find_subcommand_mut("why").unwrap().render_help().to_string();
        assert!(help.contains("--hang-after") && !help.contains("--stdin"), "{help}");
    }
}
