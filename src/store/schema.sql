CREATE TABLE records (
    kind    TEXT    NOT NULL,
    id      BLOB    NOT NULL,
    expires INTEGER NOT NULL, -- milliseconds since 1970
    sealed  BLOB    NOT NULL,
    PRIMARY KEY (kind, id)
) STRICT;
CREATE INDEX by_expiry ON records (expires);
CREATE INDEX by_kind_and_expiry ON records (kind, expires);

-- So that a write checks its bounds without a scan. An update never changes a record's size.
CREATE TABLE totals (kind TEXT PRIMARY KEY, count INTEGER NOT NULL, bytes INTEGER NOT NULL) STRICT;
CREATE TRIGGER added AFTER INSERT ON records BEGIN
    INSERT INTO totals VALUES (new.kind, 1, length(new.sealed))
    ON CONFLICT (kind) DO UPDATE SET count = count + 1, bytes = bytes + excluded.bytes;
END;
CREATE TRIGGER removed AFTER DELETE ON records BEGIN
    UPDATE totals SET count = count - 1, bytes = bytes - length(old.sealed) WHERE kind = old.kind;
END;
