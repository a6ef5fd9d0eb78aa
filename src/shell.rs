//! Words as a shell must be given them, in the commands that we suggest.

use std::ffi::OsStr;
use std::path::Path;

pub fn quoted_word(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref();
    let marks = if cfg!(windows) { "-_./:\\" } else { "-_./:," };
    match word.to_str() {
        Some(text)
            if !text.is_empty() && text.chars().all(|letter| letter.is_alphanumeric() || marks.contains(letter)) =>
        {
            text.into()
        }
        // The only quotes that both cmd and PowerShell know. No path there can hold one.
        _ if cfg!(windows) => format!("\"{}\"", word.display()),
        Some(text) if !text.contains(char::is_control) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => format!("$'{}'", word.as_encoded_bytes().escape_ascii()),
    }
}

/// One that starts with a dash would pass for a flag.
pub fn quoted_path(path: &Path) -> String {
    let is_like_flag = path.as_os_str().as_encoded_bytes().starts_with(b"-");
    if is_like_flag { quoted_word(Path::new(".").join(path)) } else { quoted_word(path) }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn bash_reads_back_every_word() {
        for word in
            [&b"runs/0001-tail"[..], b"my runs", b"it's $HOME `x` *;", b"", b"a\nb'", b"caf\xe9\\", "é~".as_bytes()]
        {
            let line = format!("printf %s {}", quoted_word(OsStr::from_bytes(word)));
            assert_eq!(std::process::Command::new("bash").args(["-c", &line]).output().unwrap().stdout, word, "{line}");
        }
        assert_eq!(quoted_path(Path::new("-x")), "./-x");
    }
}
