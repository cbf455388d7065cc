-- `bytes` is an LZ4 block, after its unpacked size in four little-endian bytes.
CREATE TABLE objects (
    id    BLOB NOT NULL UNIQUE,
    bytes BLOB NOT NULL
);

-- An object is kept while some root leads to it.
CREATE TABLE roots (
    conversation TEXT NOT NULL,
    id           BLOB NOT NULL,
    PRIMARY KEY (conversation, id)
) WITHOUT ROWID;

-- For each directory, what spares the next conversation there from reading every file. Any row may be deleted.
CREATE TABLE indexes (
    directory    TEXT NOT NULL PRIMARY KEY,
    conversation TEXT NOT NULL,
    root         BLOB NOT NULL,
    bytes        BLOB NOT NULL
);
