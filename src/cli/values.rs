//! The values that both an option and a setting can give.

use std::time::Duration;

pub fn glob(pattern: &str) -> Result<String, String> {
    globset::Glob::new(pattern).map(|_| pattern.to_owned()).map_err(|error| error.to_string())
}

pub fn remote_shell(line: &str) -> Result<Vec<String>, String> {
    shlex::split(line).filter(|words| !words.is_empty()).ok_or_else(|| "is empty, or has an open quote".to_owned())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    const YEAR: f64 = 365.0 * 86_400.0;
    let seconds = text.trim().parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= YEAR);
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "give a number of seconds above 0 and up to a year, such as 30 or 0.5".to_owned())
}
