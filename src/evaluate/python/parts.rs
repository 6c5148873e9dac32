//! The variables of a frame, and the parts of a value, each with the expression that leads to it.

use super::value::Value;
use crate::evaluate::printing::ELEMENTS;
use crate::python::{Object, PythonFrame};

pub struct Part<'a> {
    pub name: String,
    pub expression: String,
    pub value: Value<'a>,
}

/// At the top of a module, what it has imported and defined is left out.
pub fn variables(frame: PythonFrame<'_>, only_arguments: bool) -> Vec<Part<'_>> {
    let parameters = frame.parameters();
    let is_data = |name: &str, value: Object<'_>| {
        let is_code =
            value.is_class() || ["module", "function", "builtin_function_or_method"].contains(&&*value.class_name());
        !(name.starts_with("__") || is_code && frame.globals().and_then(|globals| globals.get(name)).is_some())
    };
    let is_shown = |(name, value): &(String, Object<'_>)| {
        !name.starts_with('.') && (parameters.contains(name) || (!only_arguments && is_data(name, *value)))
    };
    let shown = frame.variables().into_iter().filter(is_shown);
    shown.map(|(name, value)| Part { expression: name.clone(), name, value: Value::of(value) }).collect()
}

impl<'a> Value<'a> {
    /// `whole` is its own expression.
    pub fn parts(&self, whole: &str) -> impl Iterator<Item = Part<'a>> {
        let part = move |(name, value): (String, Self)| Part {
            expression: format!("{whole}{name}"),
            name: name.trim_start_matches('.').to_owned(),
            value,
        };
        let all: Box<dyn Iterator<Item = (String, Self)>> = match self {
            Self::Object(dict) if dict.is_dict() => {
                Box::new(dict.entries().map(|(key, value)| (format!("[{}]", Self::of(key).text()), Self::of(value))))
            }
            Self::Object(object) if object.is_class() || object.is_a("function") => Box::new(std::iter::empty()),
            Self::Object(object) if !object.is_sequence() => {
                let registered =
                    ["_parameters", "_buffers", "_modules"].into_iter().filter_map(|table| object.attribute(table));
                let registered =
                    registered.flat_map(Object::entries).filter_map(|(name, value)| Some((name.text()?, value)));
                let all = registered.chain(object.attributes()).filter(|(name, _)| !name.starts_with("__"));
                Box::new(all.map(|(name, value)| (format!(".{name}"), Self::of(value))))
            }
            Self::Text(_) => Box::new(std::iter::empty()),
            _ => {
                Box::new((0..).map_while(|index| Some((format!("[{index}]"), self.subscript(&Self::Int(index)).ok()?))))
            }
        };
        all.take(ELEMENTS as usize).map(part)
    }

    /// The names that may follow a dot.
    pub fn member_names(&self) -> Vec<String> {
        match self {
            Self::Array(..) => ["shape", "ndim", "dtype", "device", "T"].map(str::to_owned).into(),
            _ => self.parts("").filter(|part| part.expression.starts_with('.')).map(|part| part.name).collect(),
        }
    }
}
