//! How connecting reaches the user.

use futures_util::future::BoxFuture;

pub trait Contact: Send + Sync {
    fn progress(&self, text: String);
    fn warn(&self, text: String);
    /// `None` if there is nobody to ask.
    fn passphrase(&self, prompt: String) -> BoxFuture<'static, Option<String>>;
}
