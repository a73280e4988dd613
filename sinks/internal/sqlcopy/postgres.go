package sqlcopy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
)

type postgres struct {
	conn    *pgx.Conn
	secrets redact.Secrets
	// copying yields the outcome of the COPY that is under way, if one is. It reads one buffer while the other is filled.
	copying chan error
	buffers [2][]byte
}

func postgresConfig(url string) (*pgx.ConnConfig, error) {
	if !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") {
		return nil, change.Errorf(change.InvalidArgument, "url names no database: write postgres://USER:PASSWORD@HOST/DATABASE or sqlite:PATH")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, change.Errorf(change.InvalidArgument, "url is not one that PostgreSQL reads: check its port and parameters, and percent-encode the password")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 15 * time.Second
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "feedd"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	// Nothing is kept on the server between statements, so a pooler may stand in between.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return config, nil
}

func openPostgres(ctx context.Context, url string) (database, error) {
	config, err := postgresConfig(url)
	if err != nil {
		return nil, err
	}
	p := &postgres{secrets: redact.Secrets{}.With(config.Password)}
	if p.conn, err = pgx.ConnectConfig(ctx, config); err != nil {
		return nil, p.explain(err)
	}
	return p, nil
}

// explain gives an error its reason, by the class of its SQLSTATE.
func (p *postgres) explain(err error) error {
	if err == nil {
		return nil
	}
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	if !answered {
		return change.Errorf(change.Unavailable, "PostgreSQL is out of reach: %s", p.secrets.Quote(err.Error()))
	}
	code, message := refusal.Code, p.secrets.Quote(refusal.Message)
	is := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
	}
	switch {
	// Two sinks that create feedd_sinks at once collide in the system's catalog. A table that is gone is built again.
	case is("08", "25006", "25P03", "40", "53", "55P03", "57", "58", "42P01", "42P07", "42710"), is("23505") && refusal.SchemaName == "pg_catalog":
		return change.Errorf(change.Unavailable, "PostgreSQL says: %s", message)
	case is("23503", "23001"):
		return brokenForeignKey(fmt.Sprintf("%q of table %q (%s)", refusal.ConstraintName, refusal.TableName, p.secrets.Quote(refusal.Detail)))
	case is("23505") && strings.HasPrefix(refusal.ConstraintName, indexPrefix) && strings.Contains(refusal.Detail, ")=("):
		detail := refusal.Detail[strings.IndexByte(refusal.Detail, '(')+1 : max(strings.LastIndexByte(refusal.Detail, ')'), strings.Index(refusal.Detail, ")=(")+3)]
		columns, key, _ := strings.Cut(detail, ")=(")
		return repeated(columns, key)
	case is("23505"):
		return change.Errorf(change.Unsupported, "PostgreSQL says: %s (%s): correct the rows at the source, or if they only trade values, make the constraint DEFERRABLE",
			message, p.secrets.Quote(refusal.Detail))
	case is("28", "42501"):
		return change.Errorf(change.Denied, "PostgreSQL says: %s: correct the user and password, grant what is missing, or have the table's owner change its columns", message)
	case is("3D", "3F"):
		return change.Errorf(change.NotFound, "PostgreSQL says: %s: create it, or correct url", message)
	case is("22", "23", "54"):
		return cannotHold("PostgreSQL refuses a value (%s)", message)
	default:
		return change.Errorf(change.Conflict, "PostgreSQL says: %s (SQLSTATE %s): change what stands in the way, and the sink goes on by itself", message, code)
	}
}

func cannotHold(format string, args ...any) error {
	return change.Errorf(change.Unsupported, format+": correct it at the source, loosen the copy's column, or leave it out with columns or filter", args...)
}

func (p *postgres) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	if err := p.awaitCopy(); err != nil {
		return 0, err
	}
	tag, err := p.conn.Exec(ctx, statement, args...)
	return tag.RowsAffected(), p.explain(err)
}

func (p *postgres) query(ctx context.Context, statement string, args, into []any, each func()) error {
	if err := p.awaitCopy(); err != nil {
		return err
	}
	rows, _ := p.conn.Query(ctx, statement, args...)
	_, err := pgx.ForEachRow(rows, into, func() error {
		each()
		return nil
	})
	return p.explain(err)
}

// begin has the server give up on a writer that is frozen while it holds the copy.
func (p *postgres) begin(ctx context.Context, purpose purpose) error {
	level := "READ COMMITTED"
	if purpose == comparing {
		level = "REPEATABLE READ"
	}
	return execf(ctx, p, `BEGIN ISOLATION LEVEL %s; SET CONSTRAINTS ALL DEFERRED; SET LOCAL jit = off; SET LOCAL timezone = 'UTC';
		SET LOCAL idle_in_transaction_session_timeout = '10min'`, level)
}

// lockTable takes the lock that the first statement would. Under a publication, a table without a key needs another identity to be updated.
func (p *postgres) lockTable(ctx context.Context, l *layout, purpose purpose) error {
	if purpose == comparing {
		return execf(ctx, p, "LOCK TABLE %s IN ACCESS SHARE MODE", quote(l.table))
	}
	if err := execf(ctx, p, "LOCK TABLE %s IN ROW EXCLUSIVE MODE", quote(l.table)); err != nil || !l.keyless {
		return err
	}
	lacksIdentity, err := queryRow(ctx, p, `SELECT 1 FROM pg_class WHERE oid = to_regclass($1) AND relreplident = 'd'
		AND NOT EXISTS (SELECT 1 FROM pg_index WHERE indrelid = pg_class.oid AND indisprimary)
		AND EXISTS (SELECT 1 FROM pg_publication_tables WHERE tablename = relname AND quote_ident(schemaname) = relnamespace::regnamespace::text)`, []any{quote(l.table)}, new(int))
	if !lacksIdentity {
		return err
	}
	return p.alter(ctx, l.table, []string{"REPLICA IDENTITY FULL"})
}

func (p *postgres) create(ctx context.Context, l *layout, _ string) error {
	return execf(ctx, p, "CREATE TABLE %s (%s)", quote(l.table), l.definitions(p, true))
}

// finish builds the index, which is faster after the first rows than with them.
func (p *postgres) finish(ctx context.Context, l *layout, index string) error {
	if l.keyless {
		return execf(ctx, p, "%s", l.fingerprintIndex(index))
	}
	return execf(ctx, p, "ALTER TABLE %s ADD CONSTRAINT %s PRIMARY KEY (%s)", quote(l.table), index, list(l.keyNames(), ", ", quote))
}

// alter does not wait long for its lock, since every new reader would wait behind it.
func (p *postgres) alter(ctx context.Context, table string, actions []string) error {
	if len(actions) == 0 {
		return nil
	}
	return execf(ctx, p, "SET LOCAL lock_timeout = '500ms'; %s; SET LOCAL lock_timeout TO DEFAULT",
		list(actions, "; ", func(action string) string { return "ALTER TABLE " + quote(table) + " " + action }))
}

// apply makes one statement of the three, so that a foreign key sees them all, even one to the table itself.
// Each part counts the rows of the one before, and so runs after it: a unique value is free before it is taken again.
func (p *postgres) apply(ctx context.Context, all statements) (updated int64, err error) {
	var parts []string
	after, result := "", "0"
	for i, statement := range []string{all.remove, all.update, all.insert} {
		if statement == "" {
			continue
		}
		rows := fmt.Sprintf("(SELECT count(*) FROM %spart%d)", ownPrefix, i)
		parts, after = append(parts, fmt.Sprintf("%spart%d AS (%s%s RETURNING 1)", ownPrefix, i, statement, after)), " AND "+rows+" >= 0"
		if statement == all.update {
			result = rows
		}
	}
	if len(parts) > 0 {
		_, err = queryRow(ctx, p, "WITH "+strings.Join(parts, ", ")+" SELECT "+result, nil, &updated)
	}
	return updated, err
}

func (p *postgres) commit(ctx context.Context) error {
	p.buffers = [2][]byte{}
	return execf(ctx, p, "COMMIT")
}

func (p *postgres) isStale() bool { return p.conn.IsClosed() }

func (p *postgres) close() {
	if p.copying != nil {
		_ = p.conn.PgConn().Conn().Close()
		_ = p.awaitCopy()
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = p.conn.Close(ctx)
}
