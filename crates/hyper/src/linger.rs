//! Closing a connection without destroying its last response.
//!
//! Input that meets a closed socket is answered with a reset. That discards what the OS has not yet
//! delivered, and fails a client that is still sending before it has read anything. So once the
//! server has ended its own stream, it discards input until the client ends its stream too.

use std::time::Duration;

use filch::io::{AsyncRead, AsyncReadExt};
use filch::time::{Instant, timeout};

use crate::link::State;

/// An upload is drained for as long as the time-out, but within these bounds, and until it has been
/// silent for the first of them. nginx's defaults are the same two figures.
const SHORTEST: Duration = Duration::from_secs(5);
const LONGEST: Duration = Duration::from_secs(30);

/// An HTTP/2 client acknowledges what it reads. This much input is taken for that, and so for
/// progress, however late it comes.
const ACKNOWLEDGEMENTS: usize = 64 << 10;

/// How often the OS is asked about delivery.
const STEP: Duration = Duration::from_millis(100);

/// `was_refused` says that the client sent something that hyper did not understand.
pub(crate) async fn linger<Io: AsyncRead + Unpin>(
    mut link: State<Io>,
    limit: Duration,
    was_refused: bool,
) {
    let began = Instant::now();
    let draining_ends = began + limit.clamp(SHORTEST, LONGEST);
    let mut expects_input = was_refused || link.may_be_in_body || link.has_unread_input;
    let (mut last_input, mut drained, mut step) = (began, 0, Duration::ZERO);
    let mut buf = vec![0; 16 << 10];
    loop {
        match timeout(step, link.io().read(&mut buf)).await {
            Ok(Ok(0) | Err(_)) => return,
            Ok(Ok(count)) => {
                drained = count.saturating_add(drained);
                expects_input = true;
                let now = Instant::now();
                if now < draining_ends || (link.is_http2() && drained <= ACKNOWLEDGEMENTS) {
                    last_input = now;
                    continue;
                }
            }
            Err(_) => step = STEP.min(limit),
        }
        let patience = if link.check_delivery() > 0 || link.is_http2() {
            limit
        } else if expects_input {
            limit.min(SHORTEST)
        } else {
            return;
        };
        if last_input.max(link.last_output).elapsed() >= patience {
            return;
        }
    }
}
