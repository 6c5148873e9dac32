//! What one line of gdb's output means.

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// `^done`, `^running`, `^error`, `^exit`
    Result {
        token: Option<u64>,
        class: String,
        fields: Fields,
    },
    /// `*stopped`, `=thread-created`, `+download`
    Async {
        class: String,
        fields: Fields,
    },
    /// `~` and `@`: what a console command prints.
    Console(String),
    /// `&`: gdb's warnings.
    Log(String),
    Prompt,
    /// Not MI: the output of a `shell` command, or of a gdb that cannot start.
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Text(String),
    /// A tuple or a list. gdb does not keep the two apart, so neither do we.
    Fields(Fields),
}

impl Value {
    pub fn fields(&self) -> Option<&Fields> {
        match self {
            Self::Fields(fields) => Some(fields),
            Self::Text(_) => None,
        }
    }
}

/// Values in order. A name may repeat, and is empty for a bare value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, Value)>);

impl Fields {
    fn get(&self, name: &str) -> Option<&Value> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        match self.get(name)? {
            Value::Text(text) => Some(text),
            Value::Fields(_) => None,
        }
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }

    pub fn address(&self, name: &str) -> Option<u64> {
        u64::from_str_radix(self.text(name)?.strip_prefix("0x")?, 16).ok()
    }

    pub fn child(&self, name: &str) -> Option<&Self> {
        self.get(name)?.fields()
    }

    /// The tuples among these fields, named or not.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.0.iter().filter_map(|(_, value)| value.fields())
    }

    /// The tuples in the list `name`.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &Self> {
        self.child(name).into_iter().flat_map(Self::children)
    }
}
