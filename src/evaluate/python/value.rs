//! What an expression gives: an object of the rank's, or something that pdbg has worked out.

use super::arrays::Array;
use crate::evaluate::layout::Layout;
use crate::evaluate::number::Number;
use crate::evaluate::questions::Slice;
use crate::python::Object;
use crate::target::Memory;

#[derive(Clone)]
pub enum Value<'a> {
    Object(Object<'a>),
    Array(Array, &'a dyn Memory),
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    Tuple(Vec<Self>),
    List(Vec<Self>),
    /// Its start, its end and its step.
    Range([Option<i64>; 3]),
    /// Shown as it is, such as the type of an array's elements.
    Name(String),
}

impl<'a> Value<'a> {
    pub fn of(object: Object<'a>) -> Self {
        Array::of(object).map_or(Self::Object(object), |array| Self::Array(array, object.memory))
    }

    /// A number, a string, `None` or a tuple in pdbg's own form. Anything else stays as it is.
    pub fn plain(&self) -> Self {
        const LONGEST_TUPLE: u64 = 64;
        let plain = match self {
            Self::Object(object) if object.is_none() => Some(Self::None),
            Self::Object(object) if object.is_a("bool") => object.integer().map(|number| Self::Bool(number != 0)),
            Self::Object(object) if object.is_a("tuple") && object.length() <= Some(LONGEST_TUPLE) => {
                Some(Self::Tuple(object.items().map(Self::of).collect()))
            }
            Self::Object(object) => object
                .integer()
                .map(Self::Int)
                .or_else(|| object.text().map(Self::Text))
                .or_else(|| object.float().map(Self::Float)),
            Self::Array(array, memory) if array.axes.is_empty() => match array.element_in(*memory) {
                Some(Number::Logical(truth)) => Some(Self::Bool(truth)),
                Some(Number::Real { value, .. }) => Some(Self::Float(value)),
                Some(Number::Integer { value, .. }) => value.try_into().ok().map(Self::Int),
                _ => None,
            },
            _ => None,
        };
        plain.unwrap_or_else(|| self.clone())
    }

    pub fn integer(&self) -> Option<i64> {
        match self.plain() {
            Self::Int(number) => Some(number),
            Self::Bool(truth) => Some(truth.into()),
            _ => None,
        }
    }

    pub fn real(&self) -> Option<f64> {
        if let Self::Float(number) = self.plain() { Some(number) } else { Some(self.integer()? as f64) }
    }

    pub fn object(&self) -> Option<Object<'a>> {
        if let Self::Object(object) = self { Some(*object) } else { None }
    }

    /// Of a string, or of a `pathlib` path.
    pub fn path(&self) -> Option<String> {
        if let Self::Text(text) = self.plain() {
            return Some(text);
        }
        let object = self.object().filter(|object| object.is_a("PurePath"))?;
        let parts = object.attribute("_raw_paths").or_else(|| object.attribute("_parts"))?;
        let path: std::path::PathBuf = parts.items().take(256).map_while(Object::text).collect();
        Some(path.to_string_lossy().into_owned())
    }

    /// What `len` gives.
    pub fn length(&self) -> Option<u64> {
        match self {
            Self::Object(object) if object.is_set() => object.word(24),
            Self::Object(object) => {
                let has_one =
                    object.is_sequence() || object.is_dict() || object.text().is_some() || object.bytes(0).is_some();
                object.length().filter(|_| has_one)
            }
            Self::Array(array, _) => array.shape().next(),
            Self::Text(text) => Some(text.chars().count() as u64),
            Self::Tuple(items) | Self::List(items) => Some(items.len() as u64),
            _ => None,
        }
    }

    pub fn type_name(&self) -> String {
        match self {
            Self::Object(object) => return object.class_name(),
            Self::Array(array, _) if array.is_tensor => "torch.Tensor",
            Self::Array(array, _) if array.axes.is_empty() => return format!("numpy.{}", array.element),
            Self::Array(..) => "numpy.ndarray",
            Self::None => "NoneType",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Float(_) => "float",
            Self::Text(_) | Self::Name(_) => "str",
            Self::Tuple(_) => "tuple",
            Self::List(_) => "list",
            Self::Range(_) => "slice",
        }
        .to_owned()
    }

    fn array(&self, text: &str) -> Result<&Array, String> {
        match self {
            Self::Array(array, _) => Ok(array),
            _ => Err(format!("{text} is no number, NumPy array or tensor, but of type {}", self.type_name())),
        }
    }

    /// `text` is the expression, for what is said of it.
    pub fn layout(&self, text: &str) -> Result<Layout, String> {
        self.array(text)?.layout(text)
    }

    pub fn slice(&self, text: &str, positions: &[u64]) -> Result<Slice, String> {
        self.array(text)?.clone().slice(text, positions)
    }
}

impl Array {
    /// The first one.
    pub fn element_in(&self, memory: &dyn Memory) -> Option<Number> {
        self.encoding.and_then(|encoding| Some(encoding.decode(&memory.copy(self.address, encoding.size)?)))
    }
}
