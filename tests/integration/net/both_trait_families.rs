//! With the `futures-io` feature, a stream serves code written for either family of IO traits.

use std::io::{IoSlice, IoSliceMut};

use filch::io::{AsyncReadExt as _, AsyncWriteExt as _};
use filch::net::TcpStream;
use futures::{AsyncReadExt as _, AsyncWriteExt as _};

use super::{connection, run};

#[test]
fn no_call_is_ambiguous_when_both_are_imported() {
    run(1, async {
        let (mut client, server) = connection().await?;
        let (mut reader, _writer) = server.into_split();
        assert_eq!(client.write(b"a").await?, 1);
        assert_eq!(client.write_vectored(&[IoSlice::new(b"b")]).await?, 1);
        TcpStream::split(&mut client).1.write_all(b"cd").await?;
        client.flush().await?;
        // Each of these is in one family only, which shows that both are in scope.
        client.write_u8(b'e').await?;
        client.close().await?;

        assert_eq!(reader.read(&mut [0]).await?, 1);
        assert_eq!(reader.read_exact(&mut [0]).await?, 1);
        assert_eq!(reader.read_u8().await?, b'c');
        let mut byte = [0];
        let slices = &mut [IoSliceMut::new(&mut byte)];
        assert_eq!(reader.read_vectored(slices).await?, 1);
        let mut rest = String::new();
        reader.read_to_string(&mut rest).await?;
        assert_eq!(rest, "e");
        assert_eq!(reader.read_to_end(&mut Vec::new()).await?, 0);
        assert_eq!(reader.take(3).limit(), 3);
        Ok(())
    });
}

#[test]
fn code_written_for_futures_io_copies_and_half_closes() {
    run(1, async {
        let (mut client, mut server) = connection().await?;
        let slices = [IoSlice::new(b"two "), IoSlice::new(b"slices")];
        let written = futures::AsyncWriteExt::write_vectored(&mut client, &slices).await?;
        assert_eq!(written, 10);
        client.close().await?;

        let (reader, mut writer) = TcpStream::split(&mut server);
        assert_eq!(futures::io::copy(reader, &mut writer).await?, 10);
        writer.close().await?;
        let mut echoed = Vec::new();
        futures::io::copy(client, &mut echoed).await?;
        assert_eq!(echoed, b"two slices");
        Ok(())
    });
}
