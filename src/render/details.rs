//! A finding as plain lines, for the formats that other programs show.

use crate::audit::Finding;

/// All that follows a finding's message.
pub fn details(finding: &Finding) -> Vec<String> {
    let mut lines = finding.evidence.clone();
    lines.extend(
        finding
            .caused_by
            .iter()
            .map(|cause| format!("caused by {} of {}", cause.code.name, cause.subject.in_full())),
    );
    if let Some(remedy) = &finding.repair {
        lines.push(format!("repair ({}): {}", remedy.grade(), remedy.summary));
        lines.extend(remedy.steps.iter().cloned().chain(remedy.commands.iter().map(ToString::to_string)));
    }
    lines
}
