use crate::areas::ordering::checks::files::MISSING;
use crate::areas::ordering::checks::missing_files::missing;
use crate::areas::ordering::checks::report;
use crate::areas::ordering::emqx::facts::Emqx;
use crate::areas::ordering::emqx::faults;
use crate::areas::ordering::needs::EMQX_RESOURCES;
use crate::audit::{Check, Finding, Findings, Remedy, Severity};
use crate::model::{ObjectRef, Problem};

pub const CHECK: Check<Emqx> = Check::new(&[&MISSING], super::SUBJECTS, run).needs(&[EMQX_RESOURCES]);

pub fn unknown(subject: &ObjectRef) -> Finding {
    let message = "The config names a new file that is not mounted. Unless the image or a claim has it, it will be refused.";
    MISSING
        .at(Severity::Info, subject.clone(), message)
        .repair(Remedy::manual("if the file is not there, mount it first"))
}

fn run(emqx: &Emqx, out: &mut Findings) -> Result<(), Problem> {
    let faults = faults::files_of_emqx(emqx);
    if faults.objection().is_none() && emqx.pending_keys().is_ok_and(|keys| keys.is_some()) {
        return report(out, &emqx.name, &faults::unknown_files(emqx), || unknown(&emqx.name));
    }
    report(out, &emqx.name, &faults, || missing(&emqx.name).takes_away(super::ACCEPTABLE_CONFIG, &emqx.name))
}
