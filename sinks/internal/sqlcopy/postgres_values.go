package sqlcopy

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
	"github.com/feedd/feedd/internal/encoding/values"
)

const (
	// The days since 1970 that PostgreSQL's date holds: 24 November 4714 BC to the end of 5874897.
	// Its timestamp starts on the same day, and ends later than Iceberg's.
	firstDay, lastDay = -2_440_588, 2_145_042_905
	// epochDay is 1 January 2000, from which PostgreSQL counts.
	epochDay     = 10_957
	microsPerDay = int64(24 * time.Hour / time.Microsecond)

	// copyHeader is the signature of binary COPY, then no flags and no extension.
	copyHeader = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
)

var be = binary.BigEndian

func (*postgres) typeOf(t change.Type) string {
	switch t.Kind {
	case change.Boolean, change.Date, change.UUID:
		return string(t.Kind)
	case change.Time, change.Timestamp:
		return string(t.Kind) + " without time zone"
	case change.TimestampTZ:
		return "timestamp with time zone"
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
	case change.Unknown, change.TimestampNano, change.TimestampTZNano, change.String:
		fallthrough
	default:
		return "text" // which also keeps nanoseconds, where timestamp would round them
	}
}

func (p *postgres) retype(old, now *column, isKey bool) string {
	action := fmt.Sprintf("ALTER COLUMN %s TYPE %s", quote(old.sqlName), p.typeOf(now.Type))
	switch {
	case keepsValues(old.Type, now.Type):
		return action
	case isKey || old.Type.WidensTo(now.Type):
		return fmt.Sprintf("%s USING %s::text::%s", action, quote(old.sqlName), p.typeOf(now.Type))
	default:
		return ""
	}
}

func (*postgres) rowID() string { return "ctid" }

func (*postgres) overriding() string { return "OVERRIDING SYSTEM VALUE" }

func (*postgres) cast(value string, to sqlColumn) string { return value + "::" + to.base }

// differ compares stored bytes, since json has no equality, and 0.0 equals -0.0. A column that rounds is compared with the rounded value.
func (*postgres) differ(columns []sqlColumn) string {
	row := func(name string) string {
		return list(columns, ", ", func(c sqlColumn) string {
			if c.textual {
				return name + quote(c.name) + "::" + c.base + "::text"
			}
			return name + quote(c.name) + "::" + c.sqlType
		})
	}
	return fmt.Sprintf("record_image_ne(ROW(%s), ROW(%s))", row("t."), row("s."))
}

func (*postgres) digest(columns []string) string {
	return fmt.Sprintf(`encode(sha256(convert_to(ROW(%s)::text, 'UTF8')), 'base64') COLLATE "C"`, list(columns, ", ", quote))
}

func (*postgres) show(value string) string { return value + "::text" }

func (p *postgres) literal(ctx context.Context, c *column) (string, error) {
	value, err := appendBinary(make([]byte, 0, 16), c, c.initial, 0)
	if err == nil {
		err = p.awaitCopy()
	}
	if err != nil {
		return "", err
	}
	result := p.conn.PgConn().ExecParams(ctx, "SELECT quote_literal($1::"+p.typeOf(c.Type)+")", [][]byte{value}, nil, []int16{1}, nil).Read()
	if result.Err != nil {
		return "", p.explain(result.Err)
	}
	return string(result.Rows[0][0]), nil
}

// load encodes its rows while the server takes those before them.
func (p *postgres) load(ctx context.Context, l *load) error {
	into, columns := l.into()
	data, err := appendRows(append(p.buffers[0][:0], copyHeader...), l, columns)
	if err == nil {
		err = p.awaitCopy()
	}
	if err != nil {
		return err
	}
	p.buffers, p.copying = [2][]byte{p.buffers[1], data}, make(chan error, 1)
	go func(outcome chan<- error) {
		_, err := p.conn.PgConn().CopyFrom(ctx, bytes.NewReader(data), "COPY "+into+" FROM STDIN (FORMAT binary)")
		outcome <- err
	}(p.copying)
	return nil
}

// awaitCopy waits for the COPY that is under way.
func (p *postgres) awaitCopy() error {
	if p.copying == nil {
		return nil
	}
	err := <-p.copying
	p.copying = nil
	return p.explain(err)
}

func appendRows(dst []byte, l *load, columns int) (_ []byte, err error) {
	const null, fingerprintBytes = math.MaxUint32, 16
	for _, row := range l.rows {
		dst = be.AppendUint16(dst, uint16(columns))
		for i, data := range row.image.Columns() {
			if dst = be.AppendUint32(dst, null); values.IsNull(data, row.at) {
				continue
			}
			start := len(dst)
			if dst, err = appendBinary(dst, l.columns[i], data, row.at); err != nil {
				return nil, err
			}
			be.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
		if l.keyless {
			dst = row.fingerprint.append(be.AppendUint32(dst, fingerprintBytes))
		}
		if l.staged {
			dst = be.AppendUint32(be.AppendUint32(dst, 4), uint32(row.op))
		}
		if l.staged && l.keyless {
			dst = row.old.append(be.AppendUint32(dst, fingerprintBytes))
		}
	}
	return be.AppendUint16(dst, math.MaxUint16), nil
}

// appendBinary writes a value as the receive function of its column's type reads it. All NaNs are written alike.
func appendBinary(dst []byte, c *column, data arrow.Array, row int) ([]byte, error) {
	switch data := data.(type) {
	case *array.Int64:
		return be.AppendUint64(dst, uint64(data.Value(row))), nil
	case *array.Int32:
		return be.AppendUint32(dst, uint32(data.Value(row))), nil
	case *array.String:
		if strings.IndexByte(data.Value(row), 0) >= 0 {
			return dst, cannotHold("column %q holds the character U+0000, which PostgreSQL's text cannot", c.Name)
		}
		return values.AppendValid(dst, data.Value(row)), nil
	case *array.Float64:
		return be.AppendUint64(dst, math.Float64bits(oneNaN(data.Value(row)))), nil
	case *array.Float32:
		return be.AppendUint32(dst, math.Float32bits(float32(oneNaN(float64(data.Value(row)))))), nil
	case *array.Boolean:
		if data.Value(row) {
			return append(dst, 1), nil
		}
		return append(dst, 0), nil
	case *array.Time64:
		return be.AppendUint64(dst, uint64(data.Value(row))), nil
	case *array.Binary, *array.FixedSizeBinary:
		return append(dst, values.Bytes(data, row)...), nil
	case *array.Date32:
		if day := int64(data.Value(row)); firstDay <= day && day <= lastDay {
			return be.AppendUint32(dst, uint32(day-epochDay)), nil
		}
	case *array.Timestamp:
		if c.Type.Kind == change.TimestampNano || c.Type.Kind == change.TimestampTZNano {
			return c.text(dst, data, row)
		}
		if micros := int64(data.Value(row)); micros >= firstDay*microsPerDay {
			return be.AppendUint64(dst, uint64(micros-epochDay*microsPerDay)), nil
		}
	case *array.Decimal128:
		text, _ := c.text(dst, data, row)
		return appendNumeric(text, len(dst), c.Type.Scale), nil
	default:
		dst, err := c.text(dst, data, row)
		if err != nil {
			err = fmt.Errorf("column %q: %w", c.Name, err)
		}
		return dst, err
	}
	text, _ := c.text(nil, data, row)
	return dst, cannotHold("column %q holds %s, which is outside PostgreSQL's range for a %s", c.Name, text, c.Type)
}

// oneNaN gives the NaN that PostgreSQL makes of the text, so that a copy that was dumped and restored has the same bytes.
func oneNaN(f float64) float64 {
	if math.IsNaN(f) {
		return math.Float64frombits(0x7ff8 << 48)
	}
	return f
}

// appendNumeric respells the decimal text at start in base 10,000, with the point between two digits. The server strips the zeros at both ends.
func appendNumeric(text []byte, start, scale int) []byte {
	digits, sign := text[start:], uint16(0)
	if digits[0] == '-' {
		digits, sign = digits[1:], 0x4000
	}
	whole, fraction, _ := bytes.Cut(digits, []byte("."))
	padded := append(append(append(make([]byte, 0, 96), "000"[:-len(whole)&3]...), whole...), fraction...)
	padded = append(padded, "000"[:-len(fraction)&3]...)
	dst := text[:start]
	for _, field := range [...]uint16{uint16(len(padded) / 4), uint16((len(whole)+3)/4 - 1), sign, uint16(scale)} {
		dst = be.AppendUint16(dst, field)
	}
	for ; len(padded) > 0; padded = padded[4:] {
		dst = be.AppendUint16(dst, uint16(padded[0]-'0')*1000+uint16(padded[1]-'0')*100+uint16(padded[2]-'0')*10+uint16(padded[3]-'0'))
	}
	return dst
}
