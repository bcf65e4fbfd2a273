//! The operations on paths and directories do what their namesakes in `std` do.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use filch::fs;
use futures::FutureExt;
use tempfile::tempdir;

use crate::support::runtime;

#[filch::test]
async fn files_are_copied_linked_moved_and_removed() -> io::Result<()> {
    let dir = tempdir()?;
    let [first, copy, moved, hard, soft] =
        ["1", "2", "3", "4", "5"].map(|name| dir.path().join(name));
    fs::write(&first, "text").await?;
    assert_eq!(fs::copy(&first, &copy).await?, 4);
    fs::rename(&copy, &moved).await?;
    assert!(!fs::try_exists(&copy).await? && fs::try_exists(&moved).await?);
    fs::hard_link(&moved, &hard).await?;
    fs::symlink(&hard, &soft).await?;
    assert_eq!(fs::read_link(&soft).await?, hard);
    assert_eq!(fs::canonicalize(&soft).await?, hard.canonicalize()?);
    assert!(fs::symlink_metadata(&soft).await?.is_symlink());
    assert_eq!(fs::metadata(&soft).await?.nlink(), 2);
    fs::remove_file(&moved).await?;
    assert_eq!(fs::read_to_string(&soft).await?, "text");
    assert_eq!(
        fs::read(&moved).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    fs::set_permissions(&first, PermissionsExt::from_mode(0o400)).await?;
    assert_eq!(first.metadata()?.mode() & 0o777, 0o400);
    Ok(())
}

#[filch::test]
async fn directories_are_created_and_removed() -> io::Result<()> {
    let dir = tempdir()?;
    let [outer, inner] = ["a", "a/b"].map(|name| dir.path().join(name));
    assert_eq!(
        fs::create_dir(&inner).await.unwrap_err().kind(),
        ErrorKind::NotFound
    );
    fs::create_dir_all(&inner).await?;
    assert_eq!(
        fs::remove_dir(&outer).await.unwrap_err().kind(),
        ErrorKind::DirectoryNotEmpty
    );
    fs::remove_dir_all(&outer).await?;
    assert!(fs::DirBuilder::new().create(&inner).await.is_err());
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&inner)
        .await?;
    assert_eq!(inner.metadata()?.mode() & 0o777, 0o700);
    fs::remove_dir(&inner).await?;
    assert!(!inner.exists());
    Ok(())
}

#[filch::test]
async fn a_listing_has_each_entry_once_however_often_it_is_cancelled() -> io::Result<()> {
    let dir = tempdir()?;
    let mut created = 0;
    for count in [0, 1, 63, 64, 65, 128, 200] {
        for name in created..count {
            std::fs::write(dir.path().join(name.to_string()), "x")?;
        }
        created = count;
        let mut listing = fs::read_dir(&dir).await?;
        let mut names = BTreeSet::new();
        while let Some(entry) = match listing.next_entry().now_or_never() {
            Some(at_once) => at_once?,
            None => listing.next_entry().await?,
        } {
            assert!(entry.file_type().await?.is_file());
            assert_eq!(entry.metadata().await?.ino(), entry.ino());
            assert_eq!(entry.path(), dir.path().join(entry.file_name()));
            assert!(names.insert(entry.file_name()));
        }
        assert_eq!(names.len(), count);
    }
    Ok(())
}

#[test]
fn after_shutdown_an_operation_fails_and_says_why() {
    let handle = runtime(1).handle().clone();
    let _context = handle.enter();
    let error = futures::executor::block_on(fs::metadata(".")).unwrap_err();
    assert!(error.to_string().contains("shut down"), "{error}");
}
