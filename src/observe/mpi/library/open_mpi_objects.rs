//! Open MPI's objects describe themselves: the first word of each points to its class, which has a name, a parent and a size.

use std::cell::RefCell;
use std::rc::Rc;

use foldhash::HashMap;

use crate::observe::mpi::recorder_layout::text;
use crate::symbols::Symbols;
use crate::target::Memory;

const SIZE_AT: u64 = 56;
const DEEPEST: usize = 12;
const LARGEST: u64 = 1 << 16;
/// Past its class and its count of references: a list's own item, and an item's next one.
const FIRST_FIELD: u64 = 16;
const LONGEST_LIST: usize = 1 << 20;

/// A class and its ancestors, each with its size.
pub struct Class(Vec<(String, u64)>);

impl Class {
    pub fn size(&self) -> u64 {
        self.0[0].1
    }

    /// `None` unless it is or derives from that one.
    pub fn size_of(&self, name: &str) -> Option<u64> {
        self.0.iter().find(|(own, _)| own == name).map(|&(_, size)| size)
    }
}

pub struct Objects<'a> {
    symbols: &'a Symbols<'a>,
    classes: RefCell<HashMap<u64, Option<Rc<Class>>>>,
}

impl<'a> Objects<'a> {
    pub fn new(symbols: &'a Symbols<'a>) -> Self {
        Self { symbols, classes: RefCell::default() }
    }

    pub fn class_at(&self, address: u64) -> Option<Rc<Class>> {
        let memory = &self.symbols.memory;
        self.symbols.mappings().module_at(address).filter(|_| address.is_multiple_of(8))?;
        let read = || {
            let chain = std::iter::successors(Some(address), |class| {
                memory.word(class + 8).filter(|&parent| parent != 0 && parent >> 56 == 0)
            });
            let one = |class: u64| {
                Some((
                    text(memory, memory.word(class)?, 64)?,
                    memory.word(class + SIZE_AT).filter(|&size| size < LARGEST)?,
                ))
            };
            let class = Class(chain.take(DEEPEST).map(one).collect::<Option<_>>()?);
            class.size_of("opal_object_t").map(|_| Rc::new(class))
        };
        self.classes.borrow_mut().entry(address).or_insert_with(read).clone()
    }

    /// The class of the object at `address`, if that is or derives from `name`.
    pub fn class_of(&self, address: u64, name: &str) -> Option<Rc<Class>> {
        let is_address = address.is_multiple_of(8) && (1 << 16..1 << 56).contains(&address);
        self.class_at(self.symbols.memory.word(is_address.then_some(address)?)?)
            .filter(|class| class.size_of(name).is_some())
    }

    /// The words of such an object, each with its address.
    pub fn fields(&self, address: u64, name: &str) -> Vec<(u64, u64)> {
        let words = self
            .class_of(address, name)
            .and_then(|class| self.symbols.memory.words(address, class.size() as usize / 8));
        (address..).step_by(8).zip(words.unwrap_or_default()).collect()
    }

    /// The objects of class `wanted` that the object points to.
    pub fn pointed_to(&self, address: u64, name: &str, wanted: &str) -> Vec<u64> {
        self.fields(address, name)
            .into_iter()
            .map(|(_, word)| word)
            .filter(|&word| self.class_of(word, wanted).is_some())
            .collect()
    }

    /// The items of every list that lies inside the object.
    pub fn items_inside(&self, address: u64, name: &str) -> Vec<u64> {
        let lists =
            self.fields(address, name).into_iter().filter(|&(at, _)| self.class_of(at, "opal_list_t").is_some());
        let items = |end: u64| {
            let next =
                move |item: &u64| self.symbols.memory.word(item.checked_add(FIRST_FIELD)?).filter(|&next| next != end);
            std::iter::successors(next(&end), next).take(LONGEST_LIST)
        };
        lists.flat_map(|(at, _)| items(at + FIRST_FIELD)).collect()
    }

    /// Every object that a free list has ever made, in use or not. `None` unless their number is the list's own count.
    pub fn made_by(&self, list: u64) -> Option<Vec<u64>> {
        let (memory, fields) = (&self.symbols.memory, self.fields(list, "opal_free_list_t"));
        let is_items_class = |&(_, word): &(u64, u64)| {
            self.class_at(word).is_some_and(|class| class.size_of("ompi_request_t").is_some())
        };
        let at = fields.iter().position(is_items_class)?;
        let [(_, made), _, _, (_, size), (_, alignment), _, _, (_, class)] = *fields.get(at.checked_sub(7)?..=at)?
        else {
            return None;
        };
        let (made, head) = (
            usize::try_from(made).ok().filter(|&made| made <= LONGEST_LIST)?,
            self.class_at(class)?.size_of("opal_free_list_item_t")?,
        );
        let stride = size.checked_next_multiple_of(alignment).filter(|stride| (head..LARGEST).contains(stride))?;
        let in_block = |block: u64| {
            let first = block.checked_add(head).and_then(|start| start.checked_next_multiple_of(alignment));
            std::iter::successors(first, move |item| item.checked_add(stride))
                .take_while(|&item| memory.word(item) == Some(class))
        };
        let all: Vec<u64> =
            self.items_inside(list, "opal_free_list_t").into_iter().flat_map(in_block).take(made + 1).collect();
        (all.len() == made).then_some(all)
    }
}
