use super::missing_files::apart_from_references;
use super::report;
use crate::areas::ordering::facts::{Program, Set};
use crate::areas::ordering::faults;
use crate::audit::{Check, Code, Findings};
use crate::model::Problem;

pub const CHECK: Check<Set> = Check::new(&[&MISSING], super::SUBJECTS, run);

pub const MISSING: Code = Code {
    name: "ordering/file-missing",
    meaning: "The config of EMQX or of Consul's servers names a file that the pods do not get. Running pods may carry \
              on, and fail at their next start. It is `info` where a new EMQX config names a file that may be in the \
              image or on a claim. With `doctor -f`, any program's config counts where the old version provided the \
              file; that is a warning if nothing is mounted there any more, since the image may hold it.",
    symptom: "Error loading from /consul/userconfig/…: no such file or directory\nFailed to load cert/key pair\n\
              config: Open failed on\nbad_ssl_config",
    repair: "Manual: add the mount, the object or the key, or correct the path. No server is restarted until then.",
};

fn run(set: &Set, out: &mut Findings) -> Result<(), Problem> {
    if !matches!(set.program, Program::Consul(_) | Program::PlainEmqx { .. }) || set.replicas == 0 {
        return Ok(());
    }

    let gone = faults::required_references(&set.template.layout, &set.sources);
    let (faults, finding) = apart_from_references(&set.name, faults::files_of_set(set), &gone);
    report(out, &set.name, &faults, || finding)
}
