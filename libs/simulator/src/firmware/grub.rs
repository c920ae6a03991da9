//! As much of GRUB's script language as decides what the kernel is told.

pub(super) struct Entry {
    /// The kernel and the ramdisks.
    pub files: Vec<String>,
    pub arguments: Vec<String>,
}

/// The first `linux` command, and the `initrd` after it.
pub(super) fn first_entry(menu: &str) -> Result<Entry, String> {
    let mut commands = commands(menu).ok_or("The GRUB menu has an unclosed quote")?.into_iter();
    let mut next = |names: [&str; 3]| {
        let found = commands.find(|words| words.len() > 1 && names.contains(&words[0].as_str()));
        let mut words = found.ok_or(format!("The GRUB menu has no {} command", names[0]))?;
        Ok::<_, String>(words.split_off(1))
    };
    let mut kernel = next(["linux", "linuxefi", "linux16"])?;
    let ramdisks = next(["initrd", "initrdefi", "initrd16"])?;
    let arguments = kernel.split_off(1);
    // A path may begin with a device, as in `($root)/vmlinuz`.
    let on_cd = |path: &String| path.split_once(')').map_or(path.as_str(), |(_, rest)| rest).into();
    Ok(Entry { files: kernel.iter().chain(&ramdisks).map(on_cd).collect(), arguments })
}

/// Splits a script into commands and those into words. Every variable is empty.
fn commands(script: &str) -> Option<Vec<Vec<String>>> {
    let (mut commands, mut words) = (Vec::new(), Vec::new());
    let (mut word, mut quote) = (None::<String>, None);
    let mut rest = script.chars().chain(['\n']).peekable();
    while let Some(c) = rest.next() {
        let literal = match (quote, c) {
            (Some(open), _) if c == open => {
                quote = None;
                None
            }
            (Some('\''), _) => Some(c),
            (_, '$') => {
                let braced = rest.next_if_eq(&'{').is_some();
                while rest.next_if(|c| c.is_ascii_alphanumeric() || *c == '_').is_some() {}
                rest.next_if(|c| braced && *c == '}');
                None
            }
            (Some(_), '\\') => match rest.next_if(|c| matches!(c, '$' | '"' | '\\' | '\n')) {
                Some('\n') => None,
                escaped => escaped.or(Some('\\')),
            },
            (Some(_), _) => Some(c),
            (None, '\\') => rest.next().filter(|c| *c != '\n'),
            (None, '\'' | '"') => {
                quote = Some(c);
                word.get_or_insert_default();
                None
            }
            (None, '#') if word.is_none() => {
                while rest.next_if(|c| *c != '\n').is_some() {}
                None
            }
            (None, ' ' | '\t' | '\r') => {
                words.extend(word.take());
                None
            }
            (None, '\n' | ';' | '{' | '}' | '&' | '|' | '<' | '>') => {
                words.extend(word.take());
                commands.push(std::mem::take(&mut words));
                None
            }
            (None, _) => Some(c),
        };
        if let Some(c) = literal {
            word.get_or_insert_default().push(c);
        }
    }
    quote.is_none().then_some(commands)
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::first_entry;

    #[test]
    fn reads_a_menu_as_grub_would() {
        let menu = "# linux /old\nmenuentry \"a b\" {\r\n linuxefi ($root)/k a='$x;' \"b=\\$y\\z\" \
                    c=${x}d\\;\\\n e=1;lost\n initrd /i /j }";
        let entry = first_entry(menu).unwrap();
        assert_eq!(entry.files, ["/k", "/i", "/j"]);
        assert_eq!(entry.arguments, ["a=$x;", "b=$y\\z", "c=d;", "e=1"]);
        assert!(first_entry("linux /k 'a\ninitrd /i").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn quoted_arguments_arrive_unchanged(arguments in vec("[ -~]{0,12}", 0..6)) {
            let quoted: Vec<_> =
                arguments.iter().map(|a| format!("'{}'", a.replace('\'', "'\\''"))).collect();
            let menu = format!("linux /k {}\ninitrd /i", quoted.join(" "));
            prop_assert_eq!(first_entry(&menu).unwrap().arguments, arguments);
        }
    }
}
