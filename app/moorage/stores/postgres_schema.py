"""The tables of a state in PostgreSQL, and the statements on them."""

LOCK = int.from_bytes(b"Moor")
"""The advisory lock that a replica has while it writes."""

# Entry n takes a database from version n to n + 1. Add to the list; never edit an entry.
MIGRATIONS = (
    """
    CREATE TABLE moorage_store (format integer NOT NULL, swept_at timestamptz NOT NULL);
    INSERT INTO moorage_store VALUES (0, '-infinity');
    CREATE TABLE moorage_objects (
        resource text NOT NULL,
        key text NOT NULL,
        manifest text NOT NULL,
        spec_hash text NOT NULL,
        lease_seconds double precision NOT NULL,
        PRIMARY KEY (resource, key)
    );
    CREATE TABLE moorage_leases (
        resource text NOT NULL,
        key text NOT NULL,
        seconds double precision NOT NULL,
        ends_at timestamptz,
        PRIMARY KEY (resource, key)
    );
    CREATE TABLE moorage_changes (
        revision bigint PRIMARY KEY,
        token bigint NOT NULL,
        change text NOT NULL
    );
    """,
)

HEAD = "SELECT revision, token FROM moorage_changes ORDER BY revision DESC LIMIT 1"
OBJECTS = "SELECT resource, key, manifest, spec_hash, lease_seconds FROM moorage_objects"
IS_NEW = """
    SELECT NOT EXISTS (SELECT FROM moorage_objects)
        AND NOT EXISTS (SELECT FROM moorage_changes WHERE change <> '')
"""
CHANGES = """
    SELECT revision, token, CASE WHEN revision > $1 THEN change END
    FROM moorage_changes WHERE revision >= $1 ORDER BY revision
"""
# The timeouts end the session of a replica that freezes while it has the lock.
TAKE_TURN = f"SELECT set_config('idle_session_timeout', $1, false), pg_advisory_lock({LOCK})"
LOCK_TRANSACTION = f"""
    SELECT set_config('idle_in_transaction_session_timeout', $1, true),
        pg_advisory_xact_lock({LOCK})
"""
IS_LOGGED = "SELECT EXISTS (SELECT FROM moorage_changes WHERE revision = $1 AND token = $2)"
IS_WANTED = f"""
    SELECT EXISTS (
        SELECT FROM pg_locks JOIN pg_database ON oid = database AND datname = current_database()
        WHERE locktype = 'advisory' AND objid = {LOCK} AND NOT granted
    )
"""

# One statement, so it is one transaction and one round trip. It does nothing unless the history
# still ends with the token $1.
WRITE = f"""
    WITH logged AS (
        INSERT INTO moorage_changes (revision, token, change)
        SELECT $2, $3, $4 FROM ({HEAD}) head WHERE token = $1
        RETURNING revision
    ), put AS (
        SELECT given.* FROM logged, unnest(
            $5::text[], $6::text[], $7::text[], $8::text[], $9::float8[], $10::bool[]
        ) AS given (resource, key, manifest, spec_hash, seconds, is_running)
    ), stored AS (
        INSERT INTO moorage_objects
        SELECT resource, key, manifest, spec_hash, seconds FROM put WHERE manifest IS NOT NULL
        ON CONFLICT (resource, key) DO UPDATE SET manifest = excluded.manifest,
            spec_hash = excluded.spec_hash, lease_seconds = excluded.lease_seconds
    ), deleted AS (
        DELETE FROM moorage_objects old USING put
        WHERE (old.resource, old.key) = (put.resource, put.key) AND put.manifest IS NULL
    ), started AS (
        INSERT INTO moorage_leases
        SELECT resource, key, seconds, now() + seconds * interval '1 s' FROM put WHERE is_running
        ON CONFLICT (resource, key) DO UPDATE
            SET seconds = excluded.seconds, ends_at = excluded.ends_at
    ), ended AS (
        DELETE FROM moorage_leases old USING put
        WHERE (old.resource, old.key) = (put.resource, put.key) AND NOT is_running
    )
    SELECT count(*) FROM logged
"""
PRUNE = """
    DELETE FROM moorage_changes WHERE revision < (
        SELECT revision FROM moorage_changes ORDER BY revision DESC OFFSET $1 LIMIT 1
    )
"""

# A lease that has lapsed has no `ends_at`.
RENEW = """
    UPDATE moorage_leases old SET ends_at = now() + seconds * interval '1 s'
    FROM unnest($1::text[], $2::text[]) AS asked (resource, key)
    WHERE (old.resource, old.key) = (asked.resource, asked.key) AND ends_at IS NOT NULL
    RETURNING old.resource, old.key, seconds
"""
# It waits for no row, so that it is in no deadlock with a write that ends several leases.
RENEW_UNLOCKED = """
    UPDATE moorage_leases old SET ends_at = now() + seconds * interval '1 s'
    FROM (
        SELECT resource, key
        FROM moorage_leases JOIN unnest($1::text[], $2::text[]) AS asked (resource, key)
            USING (resource, key)
        WHERE ends_at IS NOT NULL FOR UPDATE OF moorage_leases SKIP LOCKED
    ) free
    WHERE (old.resource, old.key) = (free.resource, free.key)
    RETURNING old.resource, old.key, seconds
"""
# Rows that a write or a renewal has are passed over, so that a sweep is in no deadlock.
# Without the LIMIT the planner expects thousands of rows in moorage_store.
SWEEP = """
    WITH store AS (
        SELECT swept_at < now() - $1 * interval '1 s' AS was_down
        FROM moorage_store LIMIT 1 FOR UPDATE
    ), noted AS (
        UPDATE moorage_store SET swept_at = greatest(swept_at, now()) FROM store
    ), due AS (
        SELECT resource, key, was_down FROM moorage_leases, store
        WHERE ends_at < now() OR (was_down AND ends_at IS NOT NULL)
        FOR UPDATE OF moorage_leases SKIP LOCKED
    ), swept AS (
        UPDATE moorage_leases old
        SET ends_at = CASE WHEN was_down THEN now() + seconds * interval '1 s' END
        FROM due WHERE (old.resource, old.key) = (due.resource, due.key)
        RETURNING old.resource, old.key, ends_at
    )
    SELECT resource, key FROM swept WHERE ends_at IS NULL
    UNION SELECT resource, key FROM moorage_leases WHERE ends_at IS NULL
"""
START_LEASES = """
    INSERT INTO moorage_leases
    SELECT resource, key, lease_seconds, now() + lease_seconds * interval '1 s'
    FROM moorage_objects WHERE lease_seconds > 0
"""
