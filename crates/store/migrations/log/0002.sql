-- What a server keeps about a conversation besides its log. A note can come before the first event.
CREATE TABLE notes (
    conversation TEXT NOT NULL,
    name         TEXT NOT NULL,
    bytes        BLOB NOT NULL,
    PRIMARY KEY (conversation, name)
);

CREATE INDEX notes_by_name ON notes (name);

CREATE TRIGGER notes_go_with_their_conversation AFTER DELETE ON conversations
BEGIN
    DELETE FROM notes WHERE conversation = OLD.id;
END;
