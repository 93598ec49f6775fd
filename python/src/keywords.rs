//! The library's messages, with options as keyword arguments.

use susan_kernel::{Mention, Message, OptionName, OptionValue};

pub fn name(option: OptionName) -> &'static str {
    if option == OptionName::Lambda { "lam" } else { option.as_str() }
}

fn keyword(mention: &Mention) -> String {
    let name = name(mention.option);
    match &mention.value {
        None => name.into(),
        Some(OptionValue::Number(number)) => format!("{name}={number}"),
        Some(OptionValue::Switch(on)) => format!("{name}={}", if *on { "True" } else { "False" }),
        Some(OptionValue::Choice { word, .. }) => format!("{name}={word:?}"),
    }
}

pub fn spelled(message: &Message) -> String {
    message.spelled(keyword)
}
