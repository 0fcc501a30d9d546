//! The objects, and the kinds that CRDs among them define.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use serde_json::Value;
use tokio::time::Instant;

use super::changes::Changes;
use super::kinds::{Kind, Origin, Resource};
use super::refusal::Refusal;
use super::schema::decode;
use crate::clock::{self, Simulated};
use crate::json::{meta, text};
use crate::path::{ObjectId, Path};

pub(super) type Defined = BTreeMap<Resource, Vec<Kind>>;

#[derive(Clone)]
pub(crate) struct Store {
    pub(super) objects: BTreeMap<ObjectId, Arc<Value>>,
    pub(super) version: u64,
    pub(super) changes: Changes,
    /// For UIDs, generated names, addresses and ports.
    pub(super) rng: Rng,
    /// When each object that is being deleted started to be.
    pub(super) deleted_at: BTreeMap<ObjectId, Instant>,
    /// What each `continue` token stands for.
    pub(super) pages: Vec<Page>,
    /// A CRD that has been deleted leaves its kind with no versions.
    pub(super) defined: Arc<Defined>,
    /// For the managers' times, by which code may tell who wrote last. It compares others with the wall's.
    pub(super) clock: Simulated,
    /// The creation time of each kind's last object, and when that was.
    created: BTreeMap<Resource, (SystemTime, Instant)>,
    without_status: Vec<String>,
}

/// Each page of a list shows the collection as the first one found it.
#[derive(Clone)]
pub(super) struct Page {
    pub collection: ObjectId,
    pub objects: Arc<[(ObjectId, Arc<Value>)]>,
    pub version: u64,
    pub start: usize,
}

impl Store {
    /// Stores of one `seed` give out the same versions, UIDs and names, and others don't.
    pub(super) fn new(seed: u64) -> Self {
        Self {
            objects: BTreeMap::new(),
            version: 1000 * seed,
            changes: Changes::default(),
            rng: Rng::with_seed(seed),
            deleted_at: BTreeMap::new(),
            pages: Vec::new(),
            defined: Arc::default(),
            clock: Simulated::start(),
            created: BTreeMap::new(),
            without_status: Vec::new(),
        }
    }

    /// A copy whose next versions, UIDs and names follow from that seed too.
    pub(crate) fn reseeded(&self, seed: u64) -> Self {
        let rng = Rng::with_seed(self.rng.get_seed().wrapping_add(seed));
        Self {
            version: self.version + 1000 * seed,
            rng,
            clock: Simulated::start(),
            created: BTreeMap::new(),
            ..self.clone()
        }
    }

    pub(crate) fn without_status(&mut self, plural: &str) {
        self.without_status.push(plural.to_owned());
    }

    pub(super) fn kind(&self, path: &Path) -> Result<Kind, Refusal> {
        let mut kind = Kind::of(path, &self.defined)?;
        kind.has_status &= !self.without_status.contains(&path.id.plural);
        Ok(kind)
    }

    /// The object, in the version of `kind`.
    pub(super) fn find(&self, id: &ObjectId, kind: &Kind) -> Result<Option<Value>, Refusal> {
        self.objects.get(id).map(|it| in_version(Value::clone(it), kind)).transpose()
    }

    pub(super) fn get(&self, id: &ObjectId, kind: &Kind) -> Result<Value, Refusal> {
        self.find(id, kind)?.ok_or_else(|| Refusal::NotFound(id.clone()))
    }

    /// The object itself and no copy, if it is stored in the path's version.
    pub(crate) fn shared(&mut self, path: &Path) -> Option<Arc<Value>> {
        self.catch_up();
        let is_in_version =
            |it: &&Arc<Value>| text(&it["apiVersion"]).rsplit('/').next() == Some(&path.version);
        self.objects.get(&path.id).filter(is_in_version).cloned()
    }

    pub(super) fn each(&self) -> impl Iterator<Item = (&ObjectId, &Value)> {
        self.objects.iter().map(|(id, object)| (id, &**object))
    }

    /// Those of a collection, which spans all namespaces if it names none.
    pub(super) fn all(
        &self,
        collection: &ObjectId,
    ) -> impl Iterator<Item = (&ObjectId, &Arc<Value>)> {
        self.objects.iter().filter(move |(id, _)| {
            (&id.group, &id.plural) == (&collection.group, &collection.plural)
                && (collection.namespace.is_none() || id.namespace == collection.namespace)
        })
    }

    /// Gives it a new version.
    pub(super) fn save(&mut self, id: &ObjectId, mut object: Value) -> Value {
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        if meta(&object, "deletionTimestamp").is_some() {
            self.deleted_at.entry(id.clone()).or_insert_with(Instant::now);
        }
        if let Some(resource) = resource_defined_by(id, &object) {
            Arc::make_mut(&mut self.defined).insert(resource, Kind::defined_by(&object));
        }
        let after = Arc::new(object.clone());
        let before = self.objects.insert(id.clone(), Arc::clone(&after));
        self.changes.add(id, self.version, [before, Some(after)]);
        object
    }

    /// Has a lease taken and last renewed long ago. No manager comes to own that.
    pub(crate) fn expire_lease(&mut self, id: &ObjectId) {
        let Some(mut lease) = self.objects.get(id).map(|it| Value::clone(it)) else { return };
        for pointer in ["/spec/acquireTime", "/spec/renewTime"] {
            if let Some(time) = lease.pointer_mut(pointer) {
                *time = "2000-01-01T00:00:00.000000Z".into();
            }
        }
        self.save(id, lease);
    }

    /// The wall's, since code holds an age against that clock. But objects of one kind that are a second apart
    /// by tokio's keep their order, as code that looks for the oldest needs.
    pub(super) fn creation_time(&mut self, id: &ObjectId) -> SystemTime {
        let (kind, second) = ((id.group.clone(), id.plural.clone()), Duration::from_secs(1));
        let last = self.created.get(&kind);
        let earliest =
            last.map(|&(time, since)| if since.elapsed() >= second { time + second } else { time });
        let time = clock::now().max(earliest.unwrap_or(SystemTime::UNIX_EPOCH));
        self.created.insert(kind, (time, Instant::now()));
        time
    }

    pub(super) fn remove(&mut self, id: &ObjectId) {
        self.version += 1;
        self.deleted_at.remove(id);
        let Some(before) = self.objects.remove(id) else { return };
        if let Some(resource) = resource_defined_by(id, &before) {
            Arc::make_mut(&mut self.defined).insert(resource, Vec::new());
        }
        self.changes.add(id, self.version, [Some(before), None]);
    }
}

/// `None` unless `object` is a CRD.
pub(super) fn resource_defined_by(id: &ObjectId, object: &Value) -> Option<Resource> {
    let (is_crd, spec) = (id.group == "apiextensions.k8s.io", &object["spec"]);
    is_crd.then(|| (text(&spec["group"]).into(), text(&spec["names"]["plural"]).into()))
}

pub(super) fn in_version(mut object: Value, kind: &Kind) -> Result<Value, Refusal> {
    match kind.origin {
        _ if object["apiVersion"] == kind.api_version => {}
        Origin::Undefined => {}
        Origin::Defined { converts_by_webhook: false, .. } => {
            object["apiVersion"] = kind.api_version.as_str().into();
            decode(&mut object, &kind.schema);
        }
        Origin::Defined { .. } | Origin::BuiltIn(_) => {
            let (name, from, to) =
                (text(&object["kind"]), text(&object["apiVersion"]), &kind.api_version);
            return Err(Refusal::Unsupported(format!("converting a {name} from {from} to {to}")));
        }
    }
    Ok(object)
}

pub(super) fn next_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"]["generation"].as_u64() {
        object["metadata"]["generation"] = (generation + 1).into();
    }
}
