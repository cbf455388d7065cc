//! Reads a secret from the terminal.

use std::io::{self, Read};

use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

const CTRL_C: u8 = 0x03;
const CTRL_D: u8 = 0x04;
const CTRL_U: u8 = 0x15;

/// Shows `prompt`, and reads a line from standard input, which is a terminal, without showing it. Ctrl-C gives `None`.
pub fn read_unseen(prompt: &str) -> io::Result<Option<Vec<u8>>> {
    let stdin = io::stdin();
    let usual = tcgetattr(&stdin)?;
    let mut raw = usual.clone();
    // Ctrl-C then comes as a byte, so nothing ends the process with the echo off.
    raw.make_raw();
    tcsetattr(&stdin, OptionalActions::Flush, &raw)?;
    eprint!("{prompt}");
    let line = read_line(stdin.lock());
    // Flushing keeps the rest of a paste from reaching the shell.
    tcsetattr(&stdin, OptionalActions::Flush, &usual)?;
    eprintln!();
    line
}

fn read_line(mut input: impl Read) -> io::Result<Option<Vec<u8>>> {
    let (mut line, mut buffer) = (Vec::new(), [0; 4096]);
    loop {
        let length = input.read(&mut buffer)?;
        if length == 0 {
            return Ok(None);
        }
        for (at, &byte) in buffer[..length].iter().enumerate() {
            match byte {
                CTRL_C => return Ok(None),
                b'\r' | b'\n' | CTRL_D if buffer[at + 1..length].trim_ascii().is_empty() => {
                    return Ok(Some(line));
                }
                b'\r' | b'\n' | CTRL_D => {
                    return Err(io::Error::other(
                        "that was several lines: give them from a file, with `< FILE`",
                    ));
                }
                CTRL_U => line.clear(),
                0x08 | 0x7f => while line.pop().is_some_and(|byte| byte & 0xc0 == 0x80) {},
                _ => line.push(byte),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::read_line;

    #[test]
    fn a_line_can_be_corrected_and_a_paste_of_several_is_refused() {
        assert_eq!(read_line("no\x15abé\x7fc\r".as_bytes()).unwrap(), Some(b"abc".to_vec()));
        assert_eq!(read_line(&b"abc\x03"[..]).unwrap(), None);
        assert!(read_line(&b"one\rtwo\r"[..]).is_err());
    }
}
