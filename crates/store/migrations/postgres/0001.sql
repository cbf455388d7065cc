-- Everything in this table but `id` and `last_event` is a summary of the events, kept for listing.
CREATE TABLE conversations (
    key        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         text COLLATE "C" NOT NULL UNIQUE,
    last_event bigint NOT NULL,
    directory  text   NOT NULL,
    copy_of    text,
    title      text,
    parent     text,
    status     text   NOT NULL,
    steps      bigint NOT NULL,
    cost       double precision,
    updated_ms bigint NOT NULL
);

CREATE INDEX conversations_by_parent ON conversations (parent) WHERE parent IS NOT NULL;
CREATE INDEX conversations_by_project ON conversations ((coalesce(copy_of, directory) COLLATE "C"));

-- A record is JSON, kept as bytes because text and jsonb would refuse or respell some.
CREATE TABLE events (
    conversation bigint NOT NULL REFERENCES conversations ON DELETE CASCADE,
    id           bigint NOT NULL,
    record       bytea  NOT NULL,
    PRIMARY KEY (conversation, id)
);

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'the log is append-only';
END $$;

CREATE TRIGGER events_never_change BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION refuse_change();

CREATE TRIGGER events_go_only_with_their_conversation BEFORE DELETE ON events
FOR EACH ROW WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_change();

-- Here and in `objects`, bytes that are null are in the bucket.
CREATE TABLE blobs (
    conversation text NOT NULL,
    id           text COLLATE "C" NOT NULL,
    bytes        bytea,
    PRIMARY KEY (conversation, id)
);

CREATE TABLE notes (
    conversation text  NOT NULL,
    name         text COLLATE "C" NOT NULL,
    bytes        bytea NOT NULL,
    written      bigint GENERATED ALWAYS AS IDENTITY,
    PRIMARY KEY (conversation, name)
);

CREATE INDEX notes_by_name ON notes (name);

-- `bytes` is an LZ4 block, after its unpacked size in four little-endian bytes.
CREATE TABLE objects (
    id    bytea PRIMARY KEY,
    bytes bytea
);

-- An object is kept while some root leads to it.
CREATE TABLE roots (
    conversation text  NOT NULL,
    id           bytea NOT NULL,
    PRIMARY KEY (conversation, id)
);

-- For each directory, what spares the next conversation there from reading every file. Any row may be deleted.
CREATE TABLE indexes (
    directory    text  PRIMARY KEY,
    conversation text  NOT NULL,
    root         bytea NOT NULL,
    bytes        bytea NOT NULL
);

-- The processes that hold leases. One that is dead is deleted by another, and so loses all its leases at once.
CREATE TABLE holders (
    id      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name    text        NOT NULL,
    address text,
    renewed timestamptz NOT NULL,
    lasts   interval    NOT NULL
);

CREATE TABLE leases (
    name   text COLLATE "C" PRIMARY KEY,
    holder integer NOT NULL REFERENCES holders ON DELETE CASCADE,
    -- Tells one lease of a holder's from its next of the same name.
    serial bigint  NOT NULL
);

CREATE INDEX leases_by_holder ON leases (holder);

-- The time shows a process that has stalled. Its advisory lock shows at once that it has ended.
-- A restart of the database frees every lock, so all then get their full time to come back.
CREATE FUNCTION is_alive(holder holders) RETURNS boolean LANGUAGE sql AS $$
    SELECT greatest(holder.renewed, pg_postmaster_start_time()) + holder.lasts > clock_timestamp()
       AND (holder.renewed < pg_postmaster_start_time() OR EXISTS (
               SELECT FROM pg_locks
               WHERE locktype = 'advisory' AND classid = 'holders'::regclass AND objid = holder.id::oid
                 AND database = (SELECT oid FROM pg_database WHERE datname = current_database())))
$$;
