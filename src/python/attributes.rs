//! An object's attributes, as far as they are stored and need no code to run.

use super::object::Object;

const HAS_INLINE_VALUES: u32 = 2;
const HAS_MANAGED_DICT: u32 = 4;
const IS_CLASS: u32 = 31;
const CLASS_DICT: u64 = 264;

impl<'a> Object<'a> {
    pub fn is_class(self) -> bool {
        self.has_class_flag(IS_CLASS)
    }

    /// What `__dict__` would hold. From 3.11 on, most instances have only the values until it is asked for.
    fn own_entries(self) -> Option<Box<dyn Iterator<Item = (Self, Self)> + 'a>> {
        let (minor, class) = (self.layout.minor, self.class()?);
        if minor < 11 || !self.has_class_flag(HAS_MANAGED_DICT) {
            let (basic_size, item_size) = (class.word(32)?, class.word(40)?);
            let offset = match class.word(288)?.cast_signed() {
                0 => return None,
                offset @ 1.. => offset.cast_unsigned(),
                from_end => {
                    let items = item_size.checked_mul(self.length()?.cast_signed().unsigned_abs())?;
                    basic_size.checked_add(items)?.checked_next_multiple_of(8)?.wrapping_add_signed(from_end)
                }
            };
            return Some(Box::new(self.field(offset)?.entries()));
        }
        let before = |bytes: u64| self.word(bytes.wrapping_neg());
        let values = match (minor, before(24)?) {
            (12, marked) if marked & 1 == 1 => marked.wrapping_add(1),
            (11, 0) => before(32)?,
            (_, 0) if minor >= 13 && self.has_class_flag(HAS_INLINE_VALUES) => {
                self.address.wrapping_add(class.word(32)?)
            }
            (_, dict) => return Some(Box::new(self.at(dict)?.entries())),
        };
        let keys = class.field(if minor == 11 { 872 } else { 880 })?;
        Some(Box::new(keys.entries_of_keys(Some(self.at(values)?))))
    }

    /// Those of a class and of all its bases.
    fn class_entries(self) -> impl Iterator<Item = (Self, Self)> + use<'a> {
        let order = self.field(344).into_iter().flat_map(Self::items);
        order.take(64).filter_map(|class| class.field(CLASS_DICT)).flat_map(Self::entries)
    }

    /// What a member of its class stands for in this object, if that is one of `__slots__` or of a named tuple.
    fn slot(self, member: Self) -> Option<Self> {
        const HOLDS_OBJECT: [u32; 2] = [6, 16];
        match &*member.class_name() {
            "member_descriptor" => {
                let definition = member.field(40)?;
                definition.half_word(8).filter(|kind| HOLDS_OBJECT.contains(kind))?;
                self.field(definition.word(16)?)
            }
            "_collections._tuplegetter" | "collections._tuplegetter" => self.item(member.word(16)?),
            _ => None,
        }
    }

    /// It may be one of its class's, such as a method or a property.
    pub fn attribute(self, name: &str) -> Option<Self> {
        let is_named = |(key, _): &(Self, Self)| key.is_text(name);
        if self.is_class() {
            return Some(self.class_entries().find(is_named)?.1);
        }
        let own = self.own_entries().and_then(|mut entries| entries.find(is_named)).map(|(_, value)| value);
        own.or_else(|| {
            let (_, member) = self.class()?.class_entries().find(is_named)?;
            if member.class_name() == "member_descriptor" {
                self.slot(member)
            } else {
                self.slot(member).or(Some(member))
            }
        })
    }

    /// Without those of its class.
    pub fn attributes(self) -> impl Iterator<Item = (String, Self)> + use<'a> {
        let members = self.class().into_iter().flat_map(Self::class_entries);
        let slots = members.filter_map(move |(name, member)| Some((name, self.slot(member)?)));
        slots.chain(self.own_entries().into_iter().flatten()).filter_map(|(name, value)| Some((name.text()?, value)))
    }
}
