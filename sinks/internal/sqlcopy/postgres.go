package sqlcopy

import (
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/access/redact"
	"github.com/feedd/feedd/internal/encoding/values"
)

// The days since 1970 that PostgreSQL's date holds: 24 November 4714 BC to the end of 5874897.
// Its timestamp starts on the same day, and ends later than Iceberg's.
const firstDay, lastDay = -2_440_588, 2_145_042_905

// cannotHold asks for a new copy, since the step with the value stays in the way even once the row is gone.
func cannotHold(format string, args ...any) error {
	return change.Errorf(change.Unsupported,
		format+": correct it at the source or leave it out with columns or filter, then drop the copy to have it built again with from: current", args...)
}

type postgres struct {
	conn    *pgx.Conn
	secrets redact.Secrets
	// lines and value are reused between batches.
	lines, value []byte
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
	case is("28", "42501"):
		return change.Errorf(change.Denied, "PostgreSQL says: %s: correct the user and password, or grant what is missing", message)
	case is("3D", "3F"):
		return change.Errorf(change.NotFound, "PostgreSQL says: %s: create it, or correct url", message)
	case is("22", "54"):
		return cannotHold("PostgreSQL cannot hold the data (%s)", message)
	default:
		return change.Errorf(change.Conflict, "PostgreSQL says: %s (SQLSTATE %s): remove what stands in the way, or drop the copy to have it built again", message, code)
	}
}

func (p *postgres) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	tag, err := p.conn.Exec(ctx, statement, args...)
	return tag.RowsAffected(), p.explain(err)
}

func (p *postgres) queryRow(ctx context.Context, statement string, args []any, into ...any) (bool, error) {
	err := p.conn.QueryRow(ctx, statement, args...).Scan(into...)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	return err == nil, p.explain(err)
}

func (p *postgres) hasTable(ctx context.Context, name string) (exists bool, err error) {
	_, err = p.queryRow(ctx, "SELECT to_regclass($1) IS NOT NULL", []any{quote(name)}, &exists)
	return exists, err
}

const indexes = ` FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_class AS t ON t.oid = indrelid WHERE pg_table_is_visible(t.oid)`

func (p *postgres) indexOf(ctx context.Context, table string) (index string, err error) {
	_, err = p.queryRow(ctx, "SELECT i.relname::text"+indexes+" AND t.relname = $1 AND starts_with(i.relname, $2)", []any{table, indexPrefix}, &index)
	return index, err
}

func (p *postgres) tableOf(ctx context.Context, index string) (table string, err error) {
	_, err = p.queryRow(ctx, "SELECT t.relname::text"+indexes+" AND i.relname = $1", []any{index}, &table)
	return table, err
}

// pin takes the lock that the step's first write would.
func (p *postgres) pin(ctx context.Context, table string) error {
	_, err := p.exec(ctx, "LOCK TABLE "+quote(table)+" IN ROW EXCLUSIVE MODE")
	return err
}

// begin makes deletes use the index even before the table has statistics, and
// has the server give up on a writer that is frozen while it holds the copy.
func (p *postgres) begin(ctx context.Context) error {
	_, err := p.exec(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off;
		SET LOCAL jit = off; SET LOCAL idle_in_transaction_session_timeout = '10min'`)
	return err
}

func (*postgres) typeOf(t change.Type) string {
	switch t.Kind {
	case change.Boolean, change.Date, change.Time, change.Timestamp, change.TimestampTZ, change.UUID:
		return string(t.Kind)
	case change.Int:
		return "integer"
	case change.Long:
		return "bigint"
	case change.Float:
		return "real"
	case change.Double:
		return "double precision"
	case change.Decimal:
		return fmt.Sprintf("numeric(%d,%d)", max(t.Precision, t.Scale), t.Scale)
	case change.Fixed, change.Binary, change.Geometry, change.Geography:
		return "bytea"
	case change.Struct, change.List, change.Map, change.Variant:
		return "json" // jsonb would lose -0.0, and refuse \u0000
	default:
		return "text" // which also keeps nanoseconds, where timestamp would round them
	}
}

// appendInput writes a value as its type's input function reads it.
func appendInput(dst []byte, c *column, data arrow.Array, row int) ([]byte, error) {
	switch c.Type.Kind {
	case change.Fixed, change.Binary, change.Geometry, change.Geography:
		return hex.AppendEncode(append(dst, `\x`...), values.Bytes(data, row)), nil
	}
	start := len(dst)
	dst, err := c.text(dst, data, row)
	if err != nil {
		return dst, fmt.Errorf("column %q: %w", c.Name, err)
	}
	switch c.Type.Kind {
	case change.Date, change.Timestamp, change.TimestampTZ:
		if !inRange(c.Type.Kind, values.Integer(data, row)) {
			return dst, cannotHold("column %q holds %s, which is outside PostgreSQL's range for a %s", c.Name, dst[start:], c.Type)
		}
		return withEra(dst, start), nil
	case change.String:
		if bytes.IndexByte(dst[start:], 0) >= 0 {
			return dst, cannotHold("column %q holds the character U+0000, which PostgreSQL's text cannot", c.Name)
		}
	}
	return dst, nil
}

func inRange(kind change.Kind, value int64) bool {
	if kind == change.Date {
		return firstDay <= value && value <= lastDay
	}
	return value >= firstDay*(24*time.Hour).Microseconds()
}

// withEra respells the ISO 8601 date at start, whose year may have a sign and in which year 0 is 1 BC.
func withEra(text []byte, start int) []byte {
	iso := text[start:]
	if iso[0] != '+' && iso[0] != '-' && !bytes.HasPrefix(iso, []byte("0000")) {
		return text
	}
	end := 1 + bytes.IndexByte(iso[1:], '-')
	year, _ := strconv.Atoi(string(iso[:end]))
	rest := string(iso[end:])
	if year <= 0 {
		year, rest = 1-year, rest+" BC"
	}
	return fmt.Appendf(text[:start], "%04d%s", year, rest)
}

func (p *postgres) fill(ctx context.Context, table string, c column) error {
	value, err := appendInput(nil, &c, c.initial, 0)
	if err == nil {
		_, err = p.exec(ctx, fmt.Sprintf("UPDATE %s SET %s = $1::text::%s", quote(table), quote(c.sqlName), p.typeOf(c.Type)), string(value))
	}
	return err
}

func (p *postgres) insert(ctx context.Context, to *layout, image arrow.RecordBatch, rows []int, prints []fingerprint) (err error) {
	p.lines = p.lines[:0]
	for at, row := range rows {
		for i, data := range image.Columns() {
			if values.IsNull(data, row) {
				p.lines = append(p.lines, "\\N\t"...)
				continue
			}
			if p.value, err = appendInput(p.value[:0], &to.columns[i], data, row); err != nil {
				return err
			}
			p.lines = append(appendCopyText(p.lines, p.value), '\t')
		}
		p.value = prints[at].append(p.value[:0])
		p.lines = append(hex.AppendEncode(append(p.lines, `\\x`...), p.value), '\n')
	}
	_, err = p.conn.PgConn().CopyFrom(ctx, bytes.NewReader(p.lines), fmt.Sprintf("COPY %s (%s) FROM STDIN", quote(to.table), to.columnList()))
	return p.explain(err)
}

// appendCopyText escapes a value for the text format of COPY.
func appendCopyText(dst, value []byte) []byte {
	for {
		at := bytes.IndexAny(value, "\\\t\n\r")
		if at < 0 {
			return append(dst, value...)
		}
		dst = append(append(dst, value[:at]...), '\\', `\tnr`[strings.IndexByte("\\\t\n\r", value[at])])
		value = value[at+1:]
	}
}

func (p *postgres) remove(ctx context.Context, table string, prints []fingerprint) (int64, error) {
	digests := make([][]byte, len(prints))
	for i, f := range prints {
		digests[i] = f.append(make([]byte, 0, 16))
	}
	return p.exec(ctx, fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid = ANY (ARRAY(
		SELECT found.ctid FROM (SELECT digest, count(*) AS copies FROM unnest($1::bytea[]) AS digest GROUP BY digest) AS gone,
		LATERAL (SELECT held.ctid FROM %[1]s AS held WHERE held.%[2]s = gone.digest LIMIT gone.copies) AS found))`, quote(table), printColumn), digests)
}

func (p *postgres) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = p.conn.Close(ctx)
}
