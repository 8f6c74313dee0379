package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

// formatVersion numbers the tables' layout. A store with a higher one is refused.
const formatVersion = 1

// schema serves both databases, once each has put in its own words for KEY_TEXT and BYTES.
const schema = `
CREATE TABLE models (
	id     KEY_TEXT PRIMARY KEY,
	state  TEXT NOT NULL,
	record BYTES NOT NULL
);
CREATE INDEX models_listed ON models (id) WHERE state = 'listed';

CREATE TABLE jobs (
	id          KEY_TEXT PRIMARY KEY,
	model_id    KEY_TEXT NOT NULL,
	status      TEXT NOT NULL,
	settled     BOOLEAN NOT NULL,               -- ended, with its tables stored
	cancel      BOOLEAN NOT NULL DEFAULT FALSE, -- a user has asked it to stop
	attempt     BIGINT NOT NULL DEFAULT 0,      -- only the latest attempt may write
	finished    BIGINT NOT NULL DEFAULT 0,      -- Unix milliseconds
	key_hash    BYTES,
	fingerprint BYTES,
	record      BYTES NOT NULL,
	request     BYTES NOT NULL
);
CREATE INDEX jobs_by_model ON jobs (model_id, id);
CREATE INDEX jobs_by_status ON jobs (status, id);
CREATE INDEX jobs_unsettled ON jobs (id) WHERE NOT settled;
CREATE UNIQUE INDEX jobs_by_key ON jobs (key_hash) WHERE key_hash IS NOT NULL;

-- The solutions that unsettled jobs read.
CREATE TABLE uses (used_id KEY_TEXT NOT NULL, job_id KEY_TEXT NOT NULL, PRIMARY KEY (used_id, job_id));

CREATE TABLE policies (
	name     KEY_TEXT PRIMARY KEY,
	job_id   KEY_TEXT NOT NULL,
	model_id KEY_TEXT NOT NULL,
	updated  BIGINT NOT NULL -- Unix nanoseconds
);
CREATE INDEX policies_by_job ON policies (job_id);

-- Models and solutions, by the model's or the job's id: in parts here, or else in a file.
CREATE TABLE blobs (id KEY_TEXT NOT NULL, part INTEGER NOT NULL, data BYTES NOT NULL, PRIMARY KEY (id, part));
CREATE TABLE files (id KEY_TEXT PRIMARY KEY, bytes BIGINT); -- NULL: half written or deleted
CREATE INDEX files_unused ON files (id) WHERE bytes IS NULL;
`

// database is SQLite or PostgreSQL. The two take the same SQL.
type database interface {
	// read runs body's statements one by one, outside a transaction.
	read(ctx context.Context, body func(*tx) error) error
	// write runs body in a transaction that is durable when it returns. Body may run more than once.
	write(ctx context.Context, body func(*tx) error) error
	// size returns the bytes stored.
	size(t *tx) int64
	close() error
}

type session interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// tx runs statements. After one fails the rest do nothing, and the transaction fails with that error
// whatever its body returns, so a body need not check each.
type tx struct {
	ctx     context.Context
	session session
	err     error

	changed     []key    // what caches must forget once this commits
	unusedFiles []string // and the files to remove then
}

func runBody(ctx context.Context, s session, body func(*tx) error) error {
	t := &tx{ctx: ctx, session: s}
	err := body(t)
	if t.err != nil {
		return t.err
	}
	return err
}

func (t *tx) note(kind kind, id string) { t.changed = append(t.changed, key{kind, id}) }

// exec returns the number of rows affected.
func (t *tx) exec(query string, args ...any) (rows int64) {
	if t.err != nil {
		return 0
	}
	var result sql.Result
	if result, t.err = t.session.ExecContext(t.ctx, query, args...); t.err == nil {
		rows, t.err = result.RowsAffected()
	}
	return rows
}

// query is a statement that is yet to be run.
type query struct {
	t    *tx
	text string
	args []any
}

func (t *tx) query(text string, args ...any) query { return query{t, text, args} }

// each scans every row into dest, for as long as next returns true.
func (q query) each(next func() bool, dest ...any) {
	if q.t.err != nil {
		return
	}
	rows, err := q.t.session.QueryContext(q.t.ctx, q.text, q.args...)
	if err != nil {
		q.t.err = err
		return
	}
	for rows.Next() {
		if err = rows.Scan(dest...); err != nil || !next() {
			break
		}
	}
	q.t.err = errors.Join(q.t.err, err, rows.Err(), rows.Close())
}

// one scans the first row into dest, and reports whether there was one.
func (q query) one(dest ...any) (found bool) {
	q.each(func() bool { found = true; return false }, dest...)
	return found
}

func (q query) exists() bool { return q.one(new(any)) }

func (q query) strings() (all []string) {
	var s string
	q.each(func() bool { all = append(all, s); return true }, &s)
	return all
}

// prepareSchema makes the tables if the database is new.
func prepareSchema(t *tx, where, statements string) error {
	t.exec(`CREATE TABLE IF NOT EXISTS store_format (version INTEGER NOT NULL)`)
	var version int
	if !t.query(`SELECT version FROM store_format`).one(&version) {
		t.exec(statements)
		t.exec(fmt.Sprintf(`INSERT INTO store_format VALUES (%d)`, formatVersion))
	}
	if version > formatVersion {
		return Errorf(ErrNewerFormat, "%s has format %d, but this version of inferplan reads only up to %d: use a newer version",
			where, version, formatVersion)
	}
	return nil
}
