//! Denies the system calls that would get around Landlock.

use std::collections::BTreeMap;
use std::io;

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Which sockets may be opened.
#[derive(Clone, Copy)]
pub(super) struct Sockets {
    pub network: bool,
    pub unix: bool,
}

pub(super) fn restrict_thread(sockets: Sockets) -> io::Result<()> {
    seccompiler::apply_filter(&program(sockets).map_err(io::Error::other)?).map_err(io::Error::other)
}

fn program(sockets: Sockets) -> Result<BpfProgram, BackendError> {
    let argument =
        |index, test, value: u64| SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value);
    let when = |index, test, value| SeccompRule::new(vec![argument(index, test, value)?]);

    // An empty list of rules denies the call outright. io_uring can open sockets unseen by this filter.
    let outright = [libc::SYS_io_uring_setup, libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
    let mut denied: BTreeMap<_, _> = outright.into_iter().map(|call| (call, Vec::new())).collect();

    // These push keystrokes into a terminal, which could be the user's.
    let typing = [libc::TIOCSTI, libc::TIOCLINUX].map(|request| when(1, SeccompCmpOp::Eq, request as _));
    denied.insert(libc::SYS_ioctl, typing.into_iter().collect::<Result<_, _>>()?);

    let mut families = vec![libc::AF_NETLINK];
    families.extend(sockets.unix.then_some(libc::AF_UNIX));
    families.extend(sockets.network.then_some([libc::AF_INET, libc::AF_INET6]).into_iter().flatten());
    let none_of_them = families.into_iter().map(|family| argument(0, SeccompCmpOp::Ne, family as u64));
    denied.insert(libc::SYS_socket, vec![SeccompRule::new(none_of_them.collect::<Result<_, _>>()?)?]);
    if !sockets.unix {
        // Unlike a stream, one of a datagram pair can still send to any named socket. Raw means datagram here.
        const TYPE_BITS: u64 = 0xf;
        let datagrams = [libc::SOCK_DGRAM, libc::SOCK_RAW]
            .map(|kind| when(1, SeccompCmpOp::MaskedEq(TYPE_BITS), kind as u64));
        denied.insert(libc::SYS_socketpair, datagrams.into_iter().collect::<Result<_, _>>()?);
    }

    if cfg!(target_arch = "x86_64") {
        // The x32 ABI passes the architecture check, with other numbers for the same calls.
        const X32: i64 = 0x4000_0000;
        const X32_IOCTL: i64 = 514;
        let numbers: Vec<_> = denied.keys().copied().chain([X32_IOCTL]).collect();
        denied.extend(numbers.into_iter().map(|number| (number | X32, Vec::new())));
    }

    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(denied, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}

#[cfg(test)]
mod tests {
    use std::net::UdpSocket;
    use std::os::unix::net::{UnixDatagram, UnixStream};

    use super::*;

    /// Whether an IP socket, a Unix socket, a datagram pair and a stream pair can be opened.
    fn opens(sockets: Sockets) -> [bool; 4] {
        let confined = std::thread::spawn(move || {
            restrict_thread(sockets).unwrap();
            let ip = UdpSocket::bind("127.0.0.1:0").is_ok();
            [ip, UnixDatagram::unbound().is_ok(), UnixDatagram::pair().is_ok(), UnixStream::pair().is_ok()]
        });
        confined.join().unwrap()
    }

    #[test]
    fn sockets_open_only_where_allowed() {
        assert_eq!(opens(Sockets { network: true, unix: true }), [true, true, true, true]);
        assert_eq!(opens(Sockets { network: false, unix: true }), [false, true, true, true]);
        assert_eq!(opens(Sockets { network: true, unix: false }), [true, false, false, true]);
    }
}
