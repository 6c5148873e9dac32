//! Pairs each request with the type of its answer, so that neither end can mistake one for another.

/// From `Name { fields } => Answer;` lines: a struct for each, the enums that carry them, and the trait's impls.
macro_rules! requests {
    ($trait:ident, $query:ident, $answers:ident: #[derive($($derived:ident),*)]
     $($(#[$doc:meta])* $name:ident { $($field:ident: $kind:ty),* } => $answer:ty;)*) => {
        pub trait $trait: Into<$query> {
            type Answer;

            /// As it travels.
            fn pack(&self, answer: Self::Answer) -> $answers;
            /// `None` for the answer to another request.
            fn unpack(answer: $answers) -> Option<Self::Answer>;
        }

        #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
        pub enum $query { $($name($name)),* }

        #[derive(Clone, Debug, $($derived,)* serde::Serialize, serde::Deserialize)]
        pub enum $answers { $($name($answer)),* }

        $(
            $(#[$doc])*
            #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
            pub struct $name { $(pub $field: $kind),* }

            impl From<$name> for $query {
                fn from(request: $name) -> Self {
                    Self::$name(request)
                }
            }

            impl $trait for $name {
                type Answer = $answer;

                fn pack(&self, answer: $answer) -> $answers {
                    $answers::$name(answer)
                }

                fn unpack(answer: $answers) -> Option<$answer> {
                    if let $answers::$name(answer) = answer { Some(answer) } else { None }
                }
            }
        )*
    };
    }

pub(super) use requests;
