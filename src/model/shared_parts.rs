//! Serialises a long list with each repeated part once: 10,000 receives of one line have one file name.

use std::hash::Hash;

use indexmap::IndexSet;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub trait SharedParts {
    type Shared: Clone + Hash + Eq + Serialize + DeserializeOwned;
    type Own: Serialize + DeserializeOwned;

    fn split(&self) -> (Self::Shared, Self::Own);
    fn join(shared: Self::Shared, own: Self::Own) -> Self;
}

type Split<T> = (Vec<<T as SharedParts>::Shared>, Vec<(usize, <T as SharedParts>::Own)>);

pub fn serialize<T: SharedParts, S: Serializer>(items: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    let mut distinct = IndexSet::<_, foldhash::fast::RandomState>::default();
    let own = items.iter().map(T::split).map(|(shared, own)| (distinct.insert_full(shared).0, own)).collect();
    let split: Split<T> = (distinct.into_iter().collect(), own);
    split.serialize(serializer)
}

pub fn deserialize<'de, T: SharedParts, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let (distinct, own) = Split::<T>::deserialize(deserializer)?;
    let items = own.into_iter().map(|(index, own)| Some(T::join(distinct.get(index)?.clone(), own)));
    items.collect::<Option<_>>().ok_or_else(|| D::Error::custom("a shared part is missing"))
}
