//! Sentences that name options. The names are data, so that each front end spells them as its users type them.

use std::fmt;
use std::ops::{Deref, Range};

macro_rules! option_names {
    (methods { $($method:ident = $method_text:literal,)+ } others { $($other:ident = $other_text:literal,)+ }) => {
        /// An option or argument that a [`Message`] can name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum OptionName {
            $($method,)+
            $($other,)+
        }

        impl OptionName {
            /// The name of the library's method, field or argument, such as `min_length`.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$method => $method_text,)+
                    $(Self::$other => $other_text,)+
                }
            }

            fn is_builder_method(self) -> bool {
                matches!(self, $(Self::$method)|+)
            }
        }
    };
}

option_names! {
    methods {
        Attribute = "attribute",
        Bandwidth = "bandwidth",
        Coefficients = "coefficients",
        CoreFramework = "core_framework",
        Depth = "depth",
        Device = "device",
        EdgeKernel = "edge_kernel",
        EdgeWeight = "edge_weight",
        Lambda = "lambda",
        Marginalized = "marginalized",
        Matching = "matching",
        Matrix = "matrix",
        MaxLength = "max_length",
        Memory = "memory",
        MinLength = "min_length",
        Normalize = "normalize",
        Product = "product",
        Series = "series",
        Shape = "shape",
        SkipRefused = "skip_refused",
        Solver = "solver",
        Start = "start",
        Stop = "stop",
        Threads = "threads",
        Tolerance = "tolerance",
        Verify = "verify",
        VertexKernel = "vertex_kernel",
    }
    others {
        AutomaticLambda = "automatic_lambda",
        Batch = "batch",
        ClassField = "class_field",
        Columns = "columns",
        Cs = "cs",
        Directed = "directed",
        DropHydrogens = "drop_hydrogens",
        Dtype = "dtype",
        EdgeAttributeFields = "edge_attribute_fields",
        EdgeLabelField = "edge_label_field",
        Elements = "elements",
        Error = "error",
        Fix = "fix",
        Folds = "folds",
        Format = "format",
        GraphField = "graph_field",
        Groups = "groups",
        KeepDiagonal = "keep_diagonal",
        LabelById = "label_by_id",
        Landmarks = "landmarks",
        MaxIterations = "max_iterations",
        MaxRank = "max_rank",
        Metric = "metric",
        MissingAsZero = "missing_as_zero",
        NameField = "name_field",
        NegativeWeights = "negative_weights",
        Output = "output",
        Pairs = "pairs",
        Parameters = "parameters",
        Perceive = "perceive",
        Quick = "quick",
        ReadAs = "read_as",
        Repeats = "repeats",
        Route = "route",
        Rows = "rows",
        Sample = "sample",
        Sigma = "sigma",
        SmilesField = "smiles_field",
        Splits = "splits",
        Symmetrize = "symmetrize",
        Task = "task",
        Weights = "weights",
        TestShare = "test_share",
        Threshold = "threshold",
        VertexAttributeFields = "vertex_attribute_fields",
        VertexLabelField = "vertex_label_field",
        VertexTable = "vertex_table",
        WeightField = "weight_field",
    }
}

impl OptionName {
    /// This option with a number, or with any value that is typed alike in every front end.
    pub fn set(self, number: impl fmt::Display) -> Mention {
        Mention { option: self, value: Some(OptionValue::Number(number.to_string())) }
    }

    /// This option switched on or off.
    pub fn switched(self, on: bool) -> Mention {
        Mention { option: self, value: Some(OptionValue::Switch(on)) }
    }

    /// This option with one of its named values.
    pub(crate) fn chosen(self, word: impl fmt::Display, rust: impl fmt::Display) -> Mention {
        Mention { option: self, value: Some(OptionValue::Choice { word: word.to_string(), rust: rust.to_string() }) }
    }
}

/// The value that a message gives an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionValue {
    /// A number.
    Number(String),
    /// On or off.
    Switch(bool),
    /// A named value.
    Choice {
        /// As text, such as `core`.
        word: String,
        /// As Rust, such as `Attribute::Core`.
        rust: String,
    },
}

/// An option as a message names it. `Display` spells it for a Rust caller.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mention {
    /// The option.
    pub option: OptionName,
    /// Its value, unless the option is meant as such.
    pub value: Option<OptionValue>,
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.option.as_str();
        let value: &dyn fmt::Display = match &self.value {
            None => return write!(f, "`{name}`"),
            Some(OptionValue::Number(text) | OptionValue::Choice { rust: text, .. }) => text,
            Some(OptionValue::Switch(on)) => on,
        };
        if self.option.is_builder_method() { write!(f, "`{name}({value})`") } else { write!(f, "`{name} = {value}`") }
    }
}

/// Text that knows where it names options. It displays as, and dereferences to, its spelling for a Rust caller.
///
/// ```
/// use susan_kernel::Kernel;
///
/// let message = Kernel::builder().min_length(3).max_length(2).build().unwrap_err().message();
/// assert!(message.starts_with("`min_length`: "));
/// let flags = message.spelled(|mention| format!("--{}", mention.option.as_str().replace('_', "-")));
/// assert!(flags.starts_with("--min-length: "));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message {
    text: String,
    /// Boxed, so that errors which hold a message stay small.
    mentions: Box<[(Range<usize>, Mention)]>,
}

impl Message {
    /// The text with each option as `spell` writes it.
    pub fn spelled(&self, spell: impl Fn(&Mention) -> String) -> String {
        let (mut spelled, mut done) = (String::new(), 0);
        for (place, mention) in &self.mentions {
            spelled += &self.text[done..place.start];
            spelled += &spell(mention);
            done = place.end;
        }
        spelled + &self.text[done..]
    }

    /// The options that it names, in order.
    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.mentions.iter().map(|(_, mention)| mention)
    }

    /// This message followed by more text, an option or another message.
    #[must_use]
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        let (more, offset) = (more.into(), self.text.len());
        self.text += &more.text;
        let moved = |(place, mention): (Range<usize>, Mention)| (place.start + offset..place.end + offset, mention);
        self.mentions = self.mentions.into_iter().chain(more.mentions.into_iter().map(moved)).collect();
        self
    }

    pub(crate) fn join(parts: impl IntoIterator<Item: Into<Self>>, separator: &str) -> Self {
        parts.into_iter().map(Into::into).reduce(|all, part| all.then(separator).then(part)).unwrap_or_default()
    }
}

impl From<String> for Message {
    fn from(text: String) -> Self {
        Self { text, mentions: Box::default() }
    }
}

impl From<&str> for Message {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Mention> for Message {
    fn from(mention: Mention) -> Self {
        let text = mention.to_string();
        Self { mentions: [(0..text.len(), mention)].into(), text }
    }
}

impl From<OptionName> for Message {
    fn from(option: OptionName) -> Self {
        Mention { option, value: None }.into()
    }
}

impl From<&Message> for Message {
    fn from(message: &Message) -> Self {
        message.clone()
    }
}

impl Deref for Message {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text)
    }
}

/// As its text.
#[cfg(feature = "serde")]
impl serde::Serialize for Message {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

/// Joins its parts into a [`Message`]. A literal is a format string; any other part is an option, a named value of
/// one, text or a message.
macro_rules! message {
    (@onto $all:expr; $(,)?) => { $all };
    (@onto $all:expr; $text:literal $(, $($rest:tt)*)?) => {
        $crate::message::message!(@onto $all.then(format!($text)); $($($rest)*)?)
    };
    (@onto $all:expr; $part:expr $(, $($rest:tt)*)?) => {
        $crate::message::message!(@onto $all.then($part); $($($rest)*)?)
    };
    ($($parts:tt)+) => { $crate::message::message!(@onto $crate::message::Message::default(); $($parts)+) };
}
pub(crate) use message;
