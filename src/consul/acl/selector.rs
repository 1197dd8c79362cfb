//! A binding rule's selector, in Consul's filter language, as far as it is about an account's name and namespace.

use std::iter::Peekable;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::model::text::regex;

/// Far more than anyone writes. It bounds the recursion.
const MAX_TOKENS: usize = 200;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| regex(r#""[^"]*"|`[^`]*`|[=!]=|[^\s()=!"`]+|\S"#));

#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

/// `None` if the selector has something that this does not understand.
pub fn selects(selector: &str, account: Account<'_>) -> Option<bool> {
    let tokens = tokens(selector);
    if tokens.is_empty() || tokens.len() > MAX_TOKENS {
        return tokens.is_empty().then_some(true);
    }
    let mut parser = Parser { tokens: tokens.into_iter().peekable(), account };
    parser.any().filter(|_| parser.tokens.next().is_none())
}

/// The values that it compares a field with.
pub fn literals(selector: &str) -> impl Iterator<Item = &str> {
    let tokens = tokens(selector);
    let compared = tokens.windows(2).filter_map(|pair| match pair {
        ["==" | "contains", value] | [value, "in"] => literal(value),
        _ => None,
    });
    compared.collect::<Vec<_>>().into_iter()
}

fn tokens(selector: &str) -> Vec<&str> {
    TOKEN.find_iter(selector).map(|token| token.as_str()).collect()
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<&'a str>>,
    account: Account<'a>,
}

impl<'a> Parser<'a> {
    fn skip(&mut self, word: &str) -> bool {
        self.tokens.next_if_eq(&word).is_some()
    }

    fn any(&mut self) -> Option<bool> {
        let mut holds = self.all()?;
        while self.skip("or") {
            holds |= self.all()?;
        }
        Some(holds)
    }

    fn all(&mut self) -> Option<bool> {
        let mut holds = self.term()?;
        while self.skip("and") {
            holds &= self.term()?;
        }
        Some(holds)
    }

    fn term(&mut self) -> Option<bool> {
        if self.skip("not") {
            return self.term().map(|holds| !holds);
        }
        if self.skip("(") {
            return self.any().filter(|_| self.skip(")"));
        }
        let (left, is_negated, operator, right) =
            (self.tokens.next()?, self.skip("not"), self.tokens.next()?, self.tokens.next()?);
        let holds = match operator {
            "==" => self.field(left)? == literal(right)?,
            "!=" => self.field(left)? != literal(right)?,
            "contains" => self.field(left)?.contains(literal(right)?),
            "in" => self.field(right)?.contains(literal(left)?),
            "matches" => Regex::new(literal(right)?).ok()?.is_match(self.field(left)?),
            _ => return None,
        };
        Some(holds != is_negated)
    }

    fn field(&self, name: &str) -> Option<&'a str> {
        match name {
            "serviceaccount.name" => Some(self.account.name),
            "serviceaccount.namespace" => Some(self.account.namespace),
            _ => None,
        }
    }
}

/// Escapes are not interpreted.
fn literal(token: &str) -> Option<&str> {
    let raw = token.strip_prefix('`').and_then(|text| text.strip_suffix('`'));
    raw.or_else(|| Some(token.trim_matches('"')).filter(|text| !text.contains('\\')))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const WEB: Account<'_> = Account { namespace: "apps", name: "web" };

    #[test]
    fn selectors_are_evaluated_and_an_unknown_one_is_no_answer() {
        for (selector, expected) in [
            ("", Some(true)),
            ("serviceaccount.name!=default", Some(true)),
            ("serviceaccount.name!=web", Some(false)),
            (r#"serviceaccount.name=="web" and serviceaccount.namespace == "gateways""#, Some(false)),
            (
                r#"serviceaccount.name=="a" or serviceaccount.name=="web" and serviceaccount.namespace==apps"#,
                Some(true),
            ),
            ("not (serviceaccount.name==a or serviceaccount.name==web)", Some(false)),
            (r"serviceaccount.name matches `^w\w+$`", Some(true)),
            (r#""pp" not in serviceaccount.namespace"#, Some(false)),
            ("serviceaccount.uid==1", None),
            ("(serviceaccount.name==web", None),
        ] {
            assert_eq!(selects(selector, WEB), expected, "{selector}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn negating_any_text_never_gives_the_same_answer(text in r#"(serviceaccount\.name(==|!=| matches )(web|"a"|`\(`)| and | or |not |[("é])+"#) {
            if let Some(answer) = selects(&text, WEB) {
                prop_assert_ne!(selects(&format!("not ({text})"), WEB), Some(answer));
            }
        }
    }
}
