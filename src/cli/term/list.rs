//! The list in which repairs are ticked. It only selects: consent is a typed line.

use console::Term;
use dialoguer::MultiSelect;

/// The places of the ticked items. `None` after Esc, or if the terminal is gone.
pub async fn tick(items: Vec<(String, bool)>) -> Option<Vec<usize>> {
    let (_occupied, _restored) = (super::idle::Occupied::new(), Restored::new());
    super::show("Choose the repairs: Space ticks, Enter goes on, Esc leaves.\n");
    // An item may take two lines, and a list that is taller than the screen cannot be redrawn.
    let page = usize::from(Term::stderr().size().0.saturating_sub(4) / 2).max(1);
    let list = move || MultiSelect::new().items_checked(items).max_length(page).clear(false).interact_opt();
    match super::prompt::off_the_runtime(list).await? {
        // The library has raised the signal, which ends the run.
        Err(dialoguer::Error::IO(error)) if error.kind() == std::io::ErrorKind::Interrupted => {
            std::future::pending().await
        }
        ticked => ticked.ok()?,
    }
}

/// The list hides the cursor and reads in raw mode, and a signal ends the run before it has put either back.
struct Restored {
    #[cfg(unix)]
    mode: Option<rustix::termios::Termios>,
}

impl Restored {
    fn new() -> Self {
        Self {
            #[cfg(unix)]
            mode: rustix::termios::tcgetattr(std::io::stdin()).ok(),
        }
    }
}

impl Drop for Restored {
    fn drop(&mut self) {
        #[cfg(unix)]
        if let Some(mode) = &self.mode {
            let _ = rustix::termios::tcsetattr(std::io::stdin(), rustix::termios::OptionalActions::Now, mode);
        }
        let _ = Term::stderr().show_cursor();
    }
}
