//! A cache that threads share.

use std::borrow::Borrow;
use std::hash::Hash;
use std::sync::{Arc, PoisonError, RwLock};

use rustc_hash::FxHashMap;

pub(crate) struct Memo<K, V>(RwLock<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    /// No lock is held while `make` runs, so it may ask other questions. If two threads race,
    /// both get the first answer.
    pub(crate) fn get<Q>(&self, key: &Q, own: impl FnOnce() -> K, make: impl FnOnce() -> V) -> V
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ?Sized,
    {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(key) {
            return known.clone();
        }
        let answer = make();
        let mut map = self.0.write().unwrap_or_else(PoisonError::into_inner);
        map.entry(own()).or_insert(answer).clone()
    }

    pub(crate) fn retain(&mut self, keep: impl Fn(&V) -> bool) {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner).retain(|_, value| keep(value));
    }
}

impl<T: Hash + Eq> Memo<Arc<T>, Arc<T>> {
    /// The one copy of a value.
    pub(crate) fn intern(&self, value: T) -> Arc<T> {
        if let Some(known) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(&value) {
            return known.clone();
        }
        let value = Arc::new(value);
        self.get(&value, || value.clone(), || value.clone())
    }
}
