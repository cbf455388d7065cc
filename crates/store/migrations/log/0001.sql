-- Everything in this table but `id` and `last_event` is a summary of the events, kept for listing.
CREATE TABLE conversations (
    key        INTEGER PRIMARY KEY,
    id         TEXT    NOT NULL UNIQUE,
    last_event INTEGER NOT NULL DEFAULT 0,
    directory  TEXT    NOT NULL DEFAULT '',
    title      TEXT,
    -- The conversation that a delegate works for.
    parent     TEXT,
    status     TEXT    NOT NULL DEFAULT '',
    steps      INTEGER NOT NULL DEFAULT 0,
    updated_ms INTEGER NOT NULL DEFAULT 0
);

CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;

CREATE TABLE events (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id           INTEGER NOT NULL,
    record       TEXT    NOT NULL,
    PRIMARY KEY (conversation, id)
);

CREATE TABLE blobs (
    conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id           TEXT    NOT NULL,
    bytes        BLOB    NOT NULL,
    PRIMARY KEY (conversation, id)
);

CREATE TRIGGER events_never_change BEFORE UPDATE ON events
BEGIN
    SELECT RAISE(ABORT, 'the log is append-only');
END;

CREATE TRIGGER events_go_only_with_their_conversation BEFORE DELETE ON events
WHEN EXISTS (SELECT 1 FROM conversations WHERE key = OLD.conversation)
BEGIN
    SELECT RAISE(ABORT, 'the log is append-only');
END;
