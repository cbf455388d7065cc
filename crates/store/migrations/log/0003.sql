-- US dollars so far. Null if that is not known.
ALTER TABLE conversations ADD COLUMN cost REAL;
-- The directory that `directory` is a copy of, and stands in for.
ALTER TABLE conversations ADD COLUMN copy_of TEXT;
