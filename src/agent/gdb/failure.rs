//! How a request to a gdb can fail.

use crate::gdbmi::GdbError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// This one request cannot be met.
    #[error("{0}")]
    Refused(String),
    /// The gdb is of no more use.
    #[error("{0}")]
    Broken(String),
}

impl From<GdbError> for Failure {
    fn from(error: GdbError) -> Self {
        match error {
            GdbError::Refused(text) => Self::Refused(text),
            ended @ GdbError::Ended(_) => Self::Broken(ended.to_string()),
        }
    }
}

impl Failure {
    /// Turns a refusal into data, and leaves a broken gdb an error.
    pub fn tolerate<T>(result: Result<T, Self>) -> Result<Result<T, String>, Self> {
        match result {
            Err(Self::Refused(text)) => Ok(Err(text)),
            other => other.map(Ok),
        }
    }
}
