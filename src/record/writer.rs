//! Appends a run to a record. Each line is on the disk before the change that it announces is sent.

use std::cell::{Cell, RefCell};
use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::line::{Event, Line, VERSION};
use super::{ChangeOutcome, RecordedCluster, RunId};
use crate::client::Cluster;
use crate::model::{Change, ObjectRef, ObjectVersion, Progress, Status};

/// How every line starts.
pub(super) const OPENING: &str = r#"{"recordVersion""#;

/// A run that changes nothing leaves no line.
pub struct Recorder {
    id: RunId,
    undoes: Option<RunId>,
    /// `None` if the user has no home.
    path: Option<PathBuf>,
    progress: Arc<dyn Progress>,
    state: RefCell<State>,
    clusters: RefCell<Vec<RecordedCluster>>,
    repairs: Cell<usize>,
    lines: Cell<usize>,
}

enum State {
    Unopened,
    Open(File),
    /// The user has been warned.
    Failed,
}

/// One repair's part of a run.
pub struct RepairRecorder {
    run: Rc<Recorder>,
    repair: usize,
    /// The line that opens the repair, which is written only with its first change.
    heading: RefCell<Option<Event>>,
    is_final: Cell<bool>,
    status: Cell<Option<Status>>,
}

impl Recorder {
    pub fn new(path: Option<PathBuf>, undoes: Option<RunId>, progress: Arc<dyn Progress>) -> Rc<Self> {
        let (clusters, repairs, lines) = Default::default();
        let (id, state) = (RunId::new(Timestamp::now()), RefCell::new(State::Unopened));
        Rc::new(Self { id, undoes, path, progress, state, clusters, repairs, lines })
    }

    /// `None` unless all that the run has changed is on record.
    pub fn id(&self) -> Option<&RunId> {
        matches!(*self.state.borrow(), State::Open(_)).then_some(&self.id)
    }

    /// The user's name in that cluster, or else the local one.
    pub fn user_in(&self, context: &str) -> Option<String> {
        let clusters = self.clusters.borrow();
        let cluster = clusters.iter().find(|cluster| cluster.context == context);
        cluster.and_then(|cluster| cluster.user.clone()).or_else(local_user)
    }

    pub fn repair(self: &Rc<Self>, code: &str, context: &str, subject: &ObjectRef) -> RepairRecorder {
        let repair = self.repairs.replace(self.repairs.get() + 1);
        let heading = Event::Repair {
            repair,
            code: code.to_owned(),
            context: context.to_owned(),
            subject: subject.clone(),
        };
        let (is_final, status) = Default::default();
        RepairRecorder {
            run: Rc::clone(self),
            repair,
            heading: RefCell::new(Some(heading)),
            is_final,
            status,
        }
    }

    /// A failure is a warning: the cluster matters more than its record.
    fn append(&self, event: Event) {
        let appended = match self.state.replace(State::Failed) {
            State::Failed => return,
            State::Unopened => self.begin(),
            State::Open(file) => Ok(file),
        };
        match appended.and_then(|file| self.write(file, event)) {
            Ok(file) => drop(self.state.replace(State::Open(file))),
            Err(error) => self.progress.say(&format!(
                "warning: cannot write the record{}: {error}; this run goes on, and `undo` will not know all of it. \
                 Next time, name another file with --record",
                self.path.as_ref().map(|path| format!(" {}", path.display())).unwrap_or_default()
            )),
        }
    }

    fn begin(&self) -> io::Result<File> {
        let file = open(self.path.as_deref().ok_or_else(|| io::Error::other("there is no home folder"))?)?;
        let version = env!("CARGO_PKG_VERSION").to_owned();
        self.write(
            file,
            Event::Run {
                at: Timestamp::now(),
                local_user: local_user(),
                version,
                undoes: self.undoes.clone(),
            },
        )
    }

    /// One write for each line, so that those of two runs never mix.
    fn write(&self, mut file: File, event: Event) -> io::Result<File> {
        let line = Some(self.lines.replace(self.lines.get() + 1));
        let line =
            serde_json::to_string(&Line { record_version: VERSION, run: self.id.clone(), line, event })?
                + "\n";
        file.write_all(line.as_bytes())?;
        file.sync_data()?;
        Ok(file)
    }
}

impl RepairRecorder {
    /// Finds out which cluster this is, unless the run has changed it before.
    pub async fn enter(&self, cluster: &Cluster, changed: &ObjectRef) {
        if !self.run.clusters.borrow().iter().any(|known| known.context == cluster.context) {
            let recorded = RecordedCluster::of(cluster, changed).await;
            self.run.append(Event::Cluster(recorded.clone()));
            self.run.clusters.borrow_mut().push(recorded);
        }
    }

    pub fn announce(&self, step: usize, context: &str, at: Timestamp, change: &Change) {
        if let Some(heading) = self.heading.take() {
            self.run.append(heading);
            if self.is_final.get() {
                self.append(Event::Final { repair: self.repair });
            }
        }
        self.append(Event::Change {
            repair: self.repair,
            step,
            at,
            context: context.to_owned(),
            change: change.clone(),
        });
    }

    pub fn outcome(&self, step: usize, outcome: ChangeOutcome) {
        self.append(Event::Outcome { repair: self.repair, step, outcome });
    }

    pub fn version(&self, step: usize, version: ObjectVersion) {
        self.append(Event::Version { repair: self.repair, step, version });
    }

    pub fn is_final(&self) -> bool {
        self.is_final.get()
    }

    pub fn make_final(&self) {
        if !self.is_final.replace(true) {
            self.append(Event::Final { repair: self.repair });
        }
    }

    pub fn status(&self, status: Status) {
        if self.status.replace(Some(status)) != Some(status) {
            self.append(Event::Status { repair: self.repair, status });
        }
    }

    fn append(&self, event: Event) {
        if self.heading.borrow().is_none() {
            self.run.append(event);
        }
    }
}

fn local_user() -> Option<String> {
    ["USER", "USERNAME"].into_iter().find_map(|name| std::env::var(name).ok())
}

/// Opens the record for appending. A new one is readable by the user alone. It refuses a file that holds something else.
fn open(path: &Path) -> io::Result<File> {
    let (mut folder, mut options) = (DirBuilder::new(), OpenOptions::new());
    #[cfg(unix)]
    {
        use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
        folder.mode(0o700);
        options.mode(0o600);
    }
    path.parent().map_or(Ok(()), |parent| folder.recursive(true).create(parent))?;
    let mut file = options.read(true).append(true).create(true).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    let mut start = Vec::new();
    (&file).take(64).read_to_end(&mut start)?;
    let start = String::from_utf8_lossy(&start);
    let is_empty = start.is_empty();
    // A power cut can leave NUL bytes in the place of the first lines.
    let start = start.trim_start_matches(['\u{feff}', '\0']).trim();
    if !start.starts_with(OPENING) && !OPENING.starts_with(start) {
        return Err(io::Error::other("it holds something else, and was left as it is"));
    }
    // A full disk may have cut the last line short.
    let mut last = [b'\n'];
    if !is_empty {
        file.seek(io::SeekFrom::End(-1))?;
        file.read_exact(&mut last)?;
    }
    if last != *b"\n" {
        file.write_all(b"\n")?;
    }
    Ok(file)
}
