package sql

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/text/property"
)

const (
	maxConnections = 4
	connectTimeout = 10 * time.Second
	// connectionLife lets a replaced SQLite file, or a new primary, be noticed.
	connectionLife = time.Minute
)

// database is a pool of connections whose errors have reasons and no secrets.
type database struct {
	*sql.DB
	name    string
	secrets redact.Secrets
}

func openDatabase(properties property.Map) (*database, error) {
	uri := properties.First("uri")
	scheme, rest, _ := strings.Cut(strings.TrimPrefix(uri, "jdbc:"), ":")
	// SQLAlchemy names its driver after a plus sign.
	dialect, _, _ := strings.Cut(strings.ToLower(scheme), "+")
	db := &database{secrets: redact.Of(properties)}
	var err error
	switch dialect {
	case "sqlite":
		path := sqlitePath(rest, strings.HasPrefix(uri, "jdbc:"))
		db.name = "the SQL catalog in " + path
		db.DB, err = openSQLite(path)
	case "postgresql", "postgres":
		db.name = "the SQL catalog at postgresql:" + redact.URI(rest)
		db.DB, err = openPostgres(rest, properties)
	default:
		err = change.Errorf(change.Unsupported, "a SQL catalog must be in SQLite or PostgreSQL: set uri to sqlite:///FILE or postgresql://HOST/DATABASE")
	}
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxLifetime(connectionLife)
	return db, nil
}

// sqlitePath follows SQLAlchemy, whose "sqlite:///x" is relative and "sqlite:////x" absolute, or else JDBC.
func sqlitePath(rest string, jdbc bool) string {
	path, _, _ := strings.Cut(rest, "?")
	if !jdbc {
		if afterSlashes, ok := strings.CutPrefix(path, "//"); ok {
			path = strings.TrimPrefix(afterSlashes, "/")
		}
	}
	return strings.TrimPrefix(path, "file:")
}

func openSQLite(path string) (*sql.DB, error) {
	full, err := filepath.Abs(path)
	if path == "" || path == ":memory:" || err != nil {
		return nil, change.Errorf(change.InvalidArgument, "a SQLite catalog must be a file: set uri to sqlite:///FILE")
	}
	// The mode "rw" does not create a missing file, and reads one that may not be written.
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(full), "/"), RawQuery: "mode=rw&_pragma=busy_timeout(5000)"}
	return sql.Open("sqlite", address.String())
}

func openPostgres(rest string, properties property.Map) (*sql.DB, error) {
	// The parsers' own errors quote the address, password and all.
	invalid := change.Errorf(change.InvalidArgument,
		"the PostgreSQL uri is not valid: write it as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded")
	address, err := url.Parse("postgresql:" + rest)
	if err != nil || address.Opaque != "" || address.Fragment != "" {
		return nil, invalid
	}
	parameters := address.Query()
	for key, value := range properties {
		if name, ok := strings.CutPrefix(key, "jdbc."); ok {
			parameters.Set(name, value)
		}
	}
	address.RawQuery = strings.ReplaceAll(libpqParameters(parameters).Encode(), "+", "%20")
	config, err := pgx.ParseConfig(address.String())
	if err != nil {
		return nil, invalid
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	// No prepared statement outlives its query, so a pooler in between and a change of schema both work.
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	return stdlib.OpenDB(*config), nil
}

// libpqParameters translates the JDBC driver's parameters. It drops those that only tune
// that driver, or Iceberg's use of it, since the server would refuse them.
func libpqParameters(given url.Values) url.Values {
	kept := url.Values{"application_name": {"feedd"}}
	for name := range given {
		switch value := given.Get(name); {
		case name == "currentSchema":
			kept.Set("search_path", value)
		case name == "ssl":
			if !strings.EqualFold(value, "false") && !given.Has("sslmode") {
				kept.Set("sslmode", "verify-full")
			}
		case name == strings.ToLower(name) && !strings.Contains(name, "-") && name != "sslfactory":
			kept.Set(name, value)
		}
	}
	return kept
}

// each visits the rows of a query, with its columns' names in lower case.
func (d *database) each(ctx context.Context, query string, values []any, visit func(columns []string, cells []sql.NullString)) error {
	rows, err := d.QueryContext(ctx, query, values...)
	if err != nil {
		return d.explain(ctx, "SELECT", err)
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	cells, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range columns {
		columns[i], targets[i] = strings.ToLower(columns[i]), &cells[i]
	}
	for err == nil && rows.Next() {
		if err = rows.Scan(targets...); err == nil {
			visit(columns, cells)
		}
	}
	return d.explain(ctx, "SELECT", errors.Join(err, rows.Err()))
}

func (d *database) texts(ctx context.Context, query string, values ...any) (texts []string, err error) {
	err = d.each(ctx, query, values, func(_ []string, cells []sql.NullString) { texts = append(texts, cells[0].String) })
	return texts, err
}

// explain gives an error its reason. Privilege is what the statement needed.
func (d *database) explain(ctx context.Context, privilege string, err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	var state string
	var code int
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		state, err = refusal.Code, refusal
	} else if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		code = refusal.Code() & 0xff
	}
	said := d.secrets.Quote(err.Error())
	switch {
	case strings.HasPrefix(state, "28"):
		return change.Errorf(change.Denied, "%s did not accept feedd's credentials (%s): check the user and the password", d.name, said)
	case state == "42501" || state == "25006" || code == codes.SQLITE_READONLY || code == codes.SQLITE_PERM:
		return change.Errorf(change.Denied, "%s refused feedd (%s): grant it %s on iceberg_tables", d.name, said, privilege)
	case code == codes.SQLITE_CANTOPEN:
		return change.Errorf(change.InvalidArgument, "%s cannot be opened: check that the file exists and may be read; an absolute path takes four slashes, as in sqlite:////var/catalog.db", d.name)
	case state == "42P01" || state == "3D000" || code == codes.SQLITE_ERROR || code == codes.SQLITE_NOTADB:
		return change.Errorf(change.InvalidArgument, "%s is not there (%s): check that the uri names the database that has iceberg_tables", d.name, said)
	default:
		return change.Errorf(change.Unavailable, "%s cannot be queried (%s): check that it runs, and its uri", d.name, said)
	}
}
