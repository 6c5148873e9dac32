//! Why an expression has no value.

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    /// The variable is there and its data is not: `not allocated`, `not associated`.
    Absent(&'static str),
    /// A sentence for the user.
    Refused(String),
    /// No variable of this name is in scope.
    Undeclared(String),
    /// Beyond this evaluator, but perhaps not beyond gdb.
    Unsupported,
}

pub const NO_CALLS: &str = "pdbg never calls a function of the program to evaluate an expression; `call` does";

pub type Outcome<T> = Result<T, Problem>;

pub fn refuse<T>(sentence: impl Into<String>) -> Outcome<T> {
    Err(Problem::Refused(sentence.into()))
}

pub trait Supported<T> {
    /// `None` is `Problem::Unsupported`.
    fn supported(self) -> Outcome<T>;
}

impl<T> Supported<T> for Option<T> {
    fn supported(self) -> Outcome<T> {
        self.ok_or(Problem::Unsupported)
    }
}
