package store

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// sqliteConn is a connection that prepares each statement once.
type sqliteConn struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
}

// SQLite has one writer at a time, so it needs no row locks.
var withoutRowLocks = strings.NewReplacer(" FOR UPDATE", "", " FOR SHARE", "")

func (c *sqliteConn) prepare(ctx context.Context, query string) (statement *sql.Stmt, err error) {
	if statement = c.statements[query]; statement == nil {
		if statement, err = c.conn.PrepareContext(ctx, withoutRowLocks.Replace(query)); err == nil {
			c.statements[query] = statement
		}
	}
	return statement, err
}

func (c *sqliteConn) ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error) {
	statement, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(ctx, args...)
}

func (c *sqliteConn) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	statement, err := c.prepare(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (c *sqliteConn) transact(batch []sqliteWrite) error {
	ctx := context.Background()
	_, err := c.ExecContext(ctx, `BEGIN IMMEDIATE`)
	for i := 0; i < len(batch) && err == nil; i++ {
		err = runBody(ctx, c, batch[i].body)
	}
	if err == nil {
		_, err = c.ExecContext(ctx, `COMMIT`)
	}
	if err != nil {
		_, _ = c.ExecContext(ctx, `ROLLBACK`) // after some errors SQLite has already rolled back
	}
	return err
}

func (c *sqliteConn) close() (err error) {
	for _, statement := range c.statements {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.conn.Close())
}
