//! How the command ends.

use std::io;

use ironhand_sdk::ErrorKind;

use crate::screen::{BAD, PLAIN, Screen};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Finished = 0,
    Failed = 1,
    Usage = 2,
    StoppedShort = 3,
    Interrupted = 130,
}

pub(crate) struct Failure {
    exit: Exit,
    message: Option<String>,
}

impl Failure {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { exit: Exit::Usage, message: Some(message.into()) }
    }

    pub(crate) fn interrupted() -> Self {
        Self { exit: Exit::Interrupted, message: None }
    }

    pub(crate) fn report(self) -> Exit {
        if let Some(message) = self.message {
            let mut screen = Screen::stderr();
            screen.write(BAD, "error: ");
            screen.write(PLAIN, &message);
            screen.end_line();
        }
        self.exit
    }
}

impl From<ironhand_sdk::Error> for Failure {
    fn from(error: ironhand_sdk::Error) -> Self {
        let is_usage = matches!(error.kind(), ErrorKind::Config | ErrorKind::NotFound | ErrorKind::Forbidden);
        Self { exit: if is_usage { Exit::Usage } else { Exit::Failed }, message: Some(error.to_string()) }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            // A reader such as `head` has seen all that it wants.
            io::ErrorKind::BrokenPipe => Self { exit: Exit::Finished, message: None },
            _ => Self { exit: Exit::Failed, message: Some(error.to_string()) },
        }
    }
}
