//! What an area gives the core, and the list of all of them.

use std::any::Any;
use std::collections::BTreeSet;
use std::fmt::Debug;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, OptionFuture};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::snapshot::parse_facts;
use super::{
    CheckInfo, Code, CollectContext, Filter, Findings, Groundwork, Judged, Need, Preview, Scope,
    SubjectFilter, Table, TableContext,
};
use crate::model::Problem;

/// One system that the tool audits.
#[expect(async_fn_in_trait, reason = "all runs on one thread")]
pub trait Area: 'static {
    /// The prefix of its codes, and its key in a snapshot.
    const NAME: &'static str;
    /// What it looks at, in a word or two, for a report's summary.
    const COVERS: &'static str;
    const REACH: Reach = Reach::Namespaced;
    /// The reads that all of its checks need.
    const NEEDS: &'static [Need] = &[];
    /// What `manifest rbac` grants for it, beyond the reads of the groundwork.
    const PERMISSIONS: &'static [Permission] = &[];

    /// The kinds of objects that its `preview` reads. Of others, only the names are kept.
    const MANIFEST_KINDS: &'static [&'static str] = &[];

    /// Plain data with no secret in it. It is a stored format.
    type Facts: Serialize + DeserializeOwned + Debug;

    /// Its checks, in the order in which their findings are repaired.
    fn checks() -> Vec<CheckInfo>;

    /// The first look. It waits for no evidence.
    async fn collect(context: CollectContext<'_>) -> Self::Facts;

    /// Takes out what `collect` would not have read, so that a fixture shows whether a check declares all its needs.
    #[cfg(test)]
    fn forget_unneeded(_facts: &mut Self::Facts, _needs: &super::Needs) {}

    fn is_undecided(_context: CollectContext<'_>, _facts: &Self::Facts) -> bool {
        false
    }

    /// Watches what the first look has left undecided.
    async fn observe(_context: CollectContext<'_>, _facts: &mut Self::Facts) {}

    /// Runs the checks. It gets all clusters at once, since a fault may span two.
    fn judge(clusters: Vec<Judged<'_, Self::Facts>>, scope: &Scope);

    /// The tables that it adds to a report. It is called even with no cluster, since a report always has every table's key.
    fn tables(_clusters: &[(&str, &Self::Facts)], _context: &TableContext<'_>) -> Vec<Table> {
        Vec::new()
    }

    /// Whether `--subject` may name one of its objects, given that the kind fits.
    fn may_have(_subject: &SubjectFilter) -> bool {
        true
    }

    /// Whether to keep a cluster-wide area in an audit that fell back to one namespace.
    fn matters_when_confined(_facts: &Self::Facts) -> bool {
        false
    }

    /// Judges manifests that are yet to be applied. Fails only for bad input.
    async fn preview(_preview: &Preview<'_>, _scope: &Scope, _out: &mut Findings) -> Result<(), Problem> {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Namespaced,
    /// `-n` leaves it out, unless `--only` names it or `--subject` is in one of these namespaces.
    ClusterWide(&'static [&'static str]),
}

/// An RBAC rule. Resources, verbs and names are space-separated lists.
#[derive(Clone, Copy, Debug)]
pub struct Permission {
    /// Only the safe repairs need it, not an audit.
    pub is_for_repair: bool,
    pub group: &'static str,
    pub resources: &'static str,
    pub verbs: &'static str,
    pub names: &'static str,
}

impl Permission {
    pub const fn audit(group: &'static str, resources: &'static str, verbs: &'static str) -> Self {
        Self { is_for_repair: false, group, resources, verbs, names: "" }
    }

    pub const fn repair(group: &'static str, resources: &'static str, verbs: &'static str) -> Self {
        Self { is_for_repair: true, ..Self::audit(group, resources, verbs) }
    }

    pub const fn named(self, names: &'static str) -> Self {
        Self { names, ..self }
    }
}

/// Any area's facts.
pub trait AnyFacts: Any + Debug + erased_serde::Serialize {}

impl<T: Any + Debug + Serialize> AnyFacts for T {}

erased_serde::serialize_trait_object!(AnyFacts);

/// An [`Area`] with its types erased, so that all fit in one list.
pub trait AnyArea: Sync {
    fn name(&self) -> &'static str;
    fn covers(&self) -> &'static str;
    fn reach(&self) -> Reach;
    fn needs(&self) -> &'static [Need];
    fn permissions(&self) -> &'static [Permission];
    fn manifest_kinds(&self) -> &'static [&'static str];
    fn checks(&self) -> Vec<CheckInfo>;
    fn may_have(&self, subject: &SubjectFilter) -> bool;
    fn matters_when_confined(&self, facts: &dyn AnyFacts) -> bool;
    fn collect<'a>(&self, context: CollectContext<'a>) -> LocalBoxFuture<'a, Box<dyn AnyFacts>>;
    #[cfg(test)]
    fn forget_unneeded(&self, facts: &mut dyn AnyFacts, needs: &super::Needs);
    fn is_undecided(&self, context: CollectContext<'_>, facts: &dyn AnyFacts) -> bool;
    fn observe<'a>(&self, context: CollectContext<'a>, facts: &'a mut dyn AnyFacts)
    -> LocalBoxFuture<'a, ()>;
    /// Its facts in each cluster of a stored snapshot.
    fn parse(&self, snapshot: &str) -> serde_json::Result<Vec<Option<Box<dyn AnyFacts>>>>;
    fn judge(&self, clusters: Vec<Judged<'_, dyn AnyFacts>>, scope: &Scope);
    fn tables(&self, clusters: &[(&str, &dyn AnyFacts)], context: &TableContext<'_>) -> Vec<Table>;
    fn preview<'a>(
        &self,
        preview: &'a Preview<'a>,
        scope: &'a Scope,
        out: &'a mut Findings,
    ) -> LocalBoxFuture<'a, Result<(), Problem>>;

    /// Its codes without duplicates, since several checks may share one.
    fn codes(&self) -> Vec<&'static Code> {
        let mut seen = BTreeSet::new();
        self.checks()
            .iter()
            .flat_map(|check| check.codes)
            .copied()
            .filter(|code| seen.insert(code.name))
            .collect()
    }
}

fn own<A: Area>(facts: &dyn AnyFacts) -> Option<&A::Facts> {
    (facts as &dyn Any).downcast_ref()
}

impl<A: Area + Sync> AnyArea for A {
    fn name(&self) -> &'static str {
        A::NAME
    }

    fn covers(&self) -> &'static str {
        A::COVERS
    }

    fn reach(&self) -> Reach {
        A::REACH
    }

    fn needs(&self) -> &'static [Need] {
        A::NEEDS
    }

    fn permissions(&self) -> &'static [Permission] {
        A::PERMISSIONS
    }

    fn manifest_kinds(&self) -> &'static [&'static str] {
        A::MANIFEST_KINDS
    }

    fn checks(&self) -> Vec<CheckInfo> {
        <A as Area>::checks()
    }

    fn may_have(&self, subject: &SubjectFilter) -> bool {
        <A as Area>::may_have(subject)
    }

    fn matters_when_confined(&self, facts: &dyn AnyFacts) -> bool {
        own::<A>(facts).is_some_and(<A as Area>::matters_when_confined)
    }

    fn collect<'a>(&self, context: CollectContext<'a>) -> LocalBoxFuture<'a, Box<dyn AnyFacts>> {
        <A as Area>::collect(context).map(|facts| Box::new(facts) as _).boxed_local()
    }

    #[cfg(test)]
    fn forget_unneeded(&self, facts: &mut dyn AnyFacts, needs: &super::Needs) {
        <A as Area>::forget_unneeded((facts as &mut dyn Any).downcast_mut().unwrap(), needs);
    }

    fn is_undecided(&self, context: CollectContext<'_>, facts: &dyn AnyFacts) -> bool {
        own::<A>(facts).is_some_and(|facts| <A as Area>::is_undecided(context, facts))
    }

    fn observe<'a>(
        &self,
        context: CollectContext<'a>,
        facts: &'a mut dyn AnyFacts,
    ) -> LocalBoxFuture<'a, ()> {
        let watch = (facts as &mut dyn Any).downcast_mut().map(|facts| <A as Area>::observe(context, facts));
        OptionFuture::from(watch).map(drop).boxed_local()
    }

    fn parse(&self, snapshot: &str) -> serde_json::Result<Vec<Option<Box<dyn AnyFacts>>>> {
        Ok(parse_facts::<A>(snapshot)?.into_iter().map(|facts| Some(Box::new(facts?) as _)).collect())
    }

    fn judge(&self, clusters: Vec<Judged<'_, dyn AnyFacts>>, scope: &Scope) {
        let typed = clusters.into_iter().filter_map(|Judged { context, facts, out }| {
            Some(Judged { context, facts: own::<A>(facts)?, out })
        });
        <A as Area>::judge(typed.collect(), scope);
    }

    fn tables(&self, clusters: &[(&str, &dyn AnyFacts)], context: &TableContext<'_>) -> Vec<Table> {
        let typed: Vec<_> =
            clusters.iter().filter_map(|(name, facts)| Some((*name, own::<A>(*facts)?))).collect();
        <A as Area>::tables(&typed, context)
    }

    fn preview<'a>(
        &self,
        preview: &'a Preview<'a>,
        scope: &'a Scope,
        out: &'a mut Findings,
    ) -> LocalBoxFuture<'a, Result<(), Problem>> {
        <A as Area>::preview(preview, scope, out).boxed_local()
    }
}

/// Every area, in the order of the report. `--only`, `--allow`, `explain` and `docs/checks.md` all come from it.
#[derive(Clone, Copy)]
pub struct Registry {
    pub areas: &'static [&'static dyn AnyArea],
    pub groundwork: &'static dyn Groundwork,
}

impl Registry {
    pub fn areas(self) -> impl Iterator<Item = &'static dyn AnyArea> + Clone {
        self.areas.iter().copied()
    }

    pub fn codes(self) -> impl Iterator<Item = &'static Code> {
        self.areas().flat_map(AnyArea::codes)
    }

    pub fn code(self, name: &str) -> Result<&'static Code, String> {
        self.codes()
            .find(|code| code.name == name)
            .ok_or_else(|| "no such code; `kubectl aclctl explain` lists them".into())
    }

    pub fn filter(self, text: &str) -> Result<Filter, String> {
        if let Some(area) = self.areas().find(|area| area.name() == text) {
            return Ok(Filter::Area(area.name()));
        }
        self.code(text).map(Filter::Code).map_err(|_| {
            let areas = self.areas().map(AnyArea::name).collect::<Vec<_>>().join(", ");
            format!("neither an area ({areas}) nor a code; `kubectl aclctl explain` lists the codes")
        })
    }

    pub fn is_cluster_wide(self, code: &Code) -> bool {
        self.areas().any(|area| area.name() == code.area() && area.reach() != Reach::Namespaced)
    }
}
