//! A command that the tool suggests, and never runs.

use std::fmt;

use super::ObjectRef;
use super::text::quote;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Kubectl,
    /// This plugin.
    Aclctl,
    Helm,
    Flux,
    Kubeadm,
    Vault,
}

/// It is shown, and serialised, as one line for a shell.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    pub program: Program,
    /// The flags that choose its cluster and user, ready for a shell. `None`: they are not chosen yet.
    pub connection: Option<Vec<String>>,
    /// The context that it is for, if that is not the one of its finding.
    pub context: Option<String>,
    arguments: Vec<String>,
    input: Option<String>,
    ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Ending {
    Stdin(String),
    Stdout(String),
    Pipe(Vec<String>),
    /// Another command of the same program, which gets the same connection.
    Into(Box<Command>),
    Comment(String),
}

impl Command {
    pub fn new(program: Program, arguments: &[&str]) -> Self {
        Self { program, connection: None, context: None, arguments: Vec::new(), input: None, ending: None }
            .args(arguments)
    }

    pub fn kubectl(arguments: &[&str]) -> Self {
        Self::new(Program::Kubectl, arguments)
    }

    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.arguments.extend(arguments.iter().map(|word| (*word).to_owned()));
        self
    }

    /// Adds `KIND/NAME -n NAMESPACE`.
    pub fn object(self, object: &ObjectRef) -> Self {
        let named = self.args(&[&object.to_string()]);
        object.namespace.iter().fold(named, |command, namespace| command.args(&["-n", namespace]))
    }

    pub fn in_context(self, context: Option<&str>) -> Self {
        Self { context: context.map(str::to_owned), ..self }
    }

    /// For a command that must not use the user's own credentials.
    pub fn with_kubeconfig(self, path: &str) -> Self {
        Self { connection: Some(vec!["--kubeconfig".to_owned(), quote(path)]), ..self }
    }

    /// The text must hold no secret.
    pub fn fed_with(self, text: String) -> Self {
        Self { input: Some(text), ..self }
    }

    pub fn stdin_from(self, file: &str) -> Self {
        Self { ending: Some(Ending::Stdin(file.to_owned())), ..self }
    }

    /// Only the user can read the file.
    pub fn stdout_to(self, file: &str) -> Self {
        Self { ending: Some(Ending::Stdout(file.to_owned())), ..self }
    }

    pub fn piped_to(self, words: &[&str]) -> Self {
        Self { ending: Some(Ending::Pipe(words.iter().map(|word| (*word).to_owned()).collect())), ..self }
    }

    pub fn piped_into(self, next: Self) -> Self {
        Self { ending: Some(Ending::Into(Box::new(next))), ..self }
    }

    pub fn comment(self, text: &str) -> Self {
        // A line break would end the comment.
        Self { ending: Some(Ending::Comment(text.replace('\n', r"\n"))), ..self }
    }
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Ending::Stdout(_)) = self.ending {
            f.write_str("(umask 077; ")?;
        }
        self.input.iter().try_for_each(|text| write!(f, "printf %s {} | ", quote(text)))?;
        f.write_str(match self.program {
            Program::Kubectl => "kubectl",
            // kubectl takes no flag before a plugin's name.
            Program::Aclctl => "kubectl aclctl",
            Program::Helm => "helm",
            Program::Flux => "flux",
            Program::Kubeadm => "kubeadm",
            Program::Vault => "vault",
        })?;
        self.connection.iter().flatten().try_for_each(|flag| write!(f, " {flag}"))?;
        let quoted = |words: &[String]| words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ");
        write!(f, " {}", quoted(&self.arguments))?;
        match &self.ending {
            None => Ok(()),
            Some(Ending::Stdin(file)) => write!(f, " < {}", quote(file)),
            Some(Ending::Stdout(file)) => write!(f, " > {})", quote(file)),
            Some(Ending::Pipe(words)) => write!(f, " | {}", quoted(words)),
            Some(Ending::Into(next)) => {
                write!(f, " | {}", Self { connection: self.connection.clone(), ..(**next).clone() })
            }
            Some(Ending::Comment(text)) => write!(f, "  # {text}"),
        }
    }
}

impl serde::Serialize for Command {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Kind;

    #[test]
    fn every_word_from_outside_is_quoted() {
        let get = Command::kubectl(&["get"]).object(&Kind::Secret.named("a b", "$(c)"));
        assert_eq!(
            get.clone().stdout_to("d;e").to_string(),
            "(umask 077; kubectl get 'secret/$(c)' -n 'a b' > 'd;e')"
        );
        assert_eq!(get.comment("f\ng").to_string(), r"kubectl get 'secret/$(c)' -n 'a b'  # f\ng");
    }
}
