//! One line of `doctor`.

use serde::Serialize;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub ok: bool,
    pub message: String,
    /// The shell command that mends the fault. Most of them are for root.
    pub fix: Option<String>,
}

impl Check {
    pub fn ok(name: &'static str, message: String) -> Self {
        Self {
            name,
            ok: true,
            message,
            fix: None,
        }
    }

    pub fn fault(name: &'static str, message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            name,
            ok: false,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }
}
