//! Under which key a field is stored, where that isn't the key that the type writes. A struct's field
//! may have an alias, and a map's key another spelling, as `FD00::1` for `fd00::1`.

use std::cell::OnceCell;
use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Place, reads_as, with_field};
use crate::json::fields;

/// The other names in one object. Nothing is asked of the type until it is needed.
pub struct Names<'a> {
    place: &'a Place<'a>,
    unshown: OnceCell<Vec<&'a str>>,
    bare: OnceCell<Option<Bare>>,
    spellings: OnceCell<HashMap<String, Vec<&'a str>>>,
}

/// An object that parses with none of the unshown keys.
struct Bare {
    held: Value,
    seen: Value,
}

impl<'a> Names<'a> {
    pub fn of(place: &'a Place<'a>) -> Self {
        let (unshown, bare, spellings) = Default::default();
        Self { place, unshown, bare, spellings }
    }

    /// The name under which `key` is stored, if not its own. `value` is one that it can take.
    pub fn other(&self, key: &str, value: &Value) -> Option<&'a str> {
        self.respelled(key).or_else(|| self.alias(key, value))
    }

    /// The spelling of `key` that the type's reading came from.
    pub fn respelled(&self, key: &str) -> Option<&'a str> {
        self.spellings(key).last().copied()
    }

    /// The other stored keys that each make `key` appear in a reading, as `key` itself would.
    pub fn spellings(&self, key: &str) -> &[&'a str] {
        if self.unshown().is_empty() {
            return &[];
        }
        let Some(bare) = self.bare().filter(|it| it.seen.get(key).is_none()) else { return &[] };
        self.spellings.get_or_init(|| self.all_spellings(bare)).get(key).map_or(&[], Vec::as_slice)
    }

    fn all_spellings(&self, bare: &Bare) -> HashMap<String, Vec<&'a str>> {
        let mut all = HashMap::<_, Vec<_>>::new();
        for &name in self.unshown() {
            let value = || Some(self.place.held[name].clone());
            let under = |key: &str| self.place.read(with_field(&bare.held, key, value())).ok();
            let Some(read) = under(name) else { continue };
            let mut added = fields(&read).map(|it| it.0).filter(|key| bare.seen.get(key).is_none());
            if let Some(key) = added.find(|key| reads_as(&read, || under(key))) {
                all.entry(key.to_owned()).or_default().push(name);
            }
        }
        all
    }

    /// serde refuses a field that is given twice. So `size` is `replicas` if `{"size": 1}` reads as
    /// `{"replicas": 1}` does, and the two don't parse together.
    fn alias(&self, key: &str, value: &Value) -> Option<&'a str> {
        let (place, unshown) = (self.place, self.unshown());
        if unshown.is_empty() {
            return None;
        }
        let mut all = with_field(place.least(), key, Some(value.clone()));
        for &name in unshown {
            all[name] = place.held[name].clone();
        }
        place.read(all).err()?;
        unshown.iter().copied().find(|&name| {
            let held = || Some(place.held[name].clone());
            let aliased = with_field(place.least(), name, held());
            let both = with_field(&aliased, key, held());
            let renamed = with_field(&both, name, None);
            place.read(both).is_err()
                && (place.read(aliased))
                    .is_ok_and(|it| reads_as(&it, || place.read(renamed.clone()).ok()))
        })
    }

    /// The stored keys that the type doesn't write back: unknown fields, skipped ones and other names.
    fn unshown(&self) -> &[&'a str] {
        let Place { held, seen, .. } = self.place;
        let keys = || fields(held).map(|it| it.0);
        self.unshown.get_or_init(|| keys().filter(|key| seen.get(key).is_none()).collect())
    }

    fn bare(&self) -> Option<&Bare> {
        let place = self.place;
        let bare = |held: Value| Some(Bare { seen: place.read(held.clone()).ok()?, held });
        let shown = || {
            let shown = fields(place.least()).filter(|it| place.seen.get(it.0).is_some());
            shown.map(|(key, it)| (key, it.clone())).collect()
        };
        self.bare.get_or_init(|| bare(json!({})).or_else(|| bare(shown()))).as_ref()
    }
}
