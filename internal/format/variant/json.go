package variant

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/feedd/feedd/change"
)

// maxJSONBytes bounds one value's JSON, in which every use of a name repeats it.
const maxJSONBytes = 1 << 30

// AppendJSON appends a value as plain JSON. Exact numbers are JSON numbers; NaN, infinities, dates,
// times, UUIDs and binary are strings, spelled as columns of those types are. On an error dst is returned unchanged.
func AppendJSON(dst, metadata, value []byte) ([]byte, error) {
	names, err := parseDictionary(metadata)
	if err != nil {
		return dst, err
	}
	w := jsonWriter{source: source{names, len(value)}, out: dst, limit: len(dst) + maxJSONBytes}
	if err := w.value(value, 0); err != nil {
		return dst, err
	}
	return w.out, nil
}

type jsonWriter struct {
	source
	out   []byte
	limit int
}

func (w *jsonWriter) value(value []byte, depth int) error {
	c, kind, content, err := w.open(value, depth)
	switch {
	case err != nil:
		return err
	case len(w.out) > w.limit:
		return change.Errorf(change.Unsupported, "a variant value's JSON is longer than the limit of %d MiB", maxJSONBytes>>20)
	case value[0]&3 == basicObject:
		return w.container(c, "{}", depth)
	case value[0]&3 == basicArray:
		return w.container(c, "[]", depth)
	}
	w.out = appendPrimitiveJSON(w.out, kind, content)
	return nil
}

func (w *jsonWriter) container(c container, brackets string, depth int) error {
	w.out = append(w.out, brackets[0])
	for i := range c.count {
		if i > 0 {
			w.out = append(w.out, ',')
		}
		if c.idWidth > 0 {
			name, err := w.name(unsigned(c.ids, c.idWidth, i))
			if err != nil {
				return err
			}
			w.out = append(appendQuoted(w.out, name), ':')
		}
		if err := w.value(c.child(i), depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, brackets[1])
	return nil
}

func appendPrimitiveJSON(dst []byte, kind Type, content []byte) []byte {
	switch kind {
	case Null:
		return append(dst, "null"...)
	case True, False:
		return strconv.AppendBool(dst, kind == True)
	case Int8, Int16, Int32, Int64:
		return strconv.AppendInt(dst, signed(content), 10)
	case Float:
		return appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(content))), 32)
	case Double:
		return appendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(content)), 64)
	case Decimal4, Decimal8, Decimal16:
		return appendDecimal(dst, unscaled(content[1:]), int(content[0]))
	case String:
		return appendQuoted(dst, content)
	default:
		return append(appendText(append(dst, '"'), kind, content), '"')
	}
}

func appendText(dst []byte, kind Type, content []byte) []byte {
	const micros, nanos = "2006-01-02T15:04:05.000000", "2006-01-02T15:04:05.000000000"
	switch kind {
	case Binary:
		return base64.StdEncoding.AppendEncode(dst, content)
	case UUID:
		for i, b := range content {
			if i == 4 || i == 6 || i == 8 || i == 10 {
				dst = append(dst, '-')
			}
			dst = hex.AppendEncode(dst, []byte{b})
		}
		return dst
	case Date:
		return appendISO(dst, time.Unix(signed(content)*86400, 0), time.DateOnly)
	case Time:
		return time.UnixMicro(signed(content)).UTC().AppendFormat(dst, "15:04:05.000000")
	case Timestamp:
		return appendISO(dst, time.UnixMicro(signed(content)), micros)
	case TimestampTZ:
		return append(appendISO(dst, time.UnixMicro(signed(content)), micros), 'Z')
	case TimestampNano:
		return appendISO(dst, time.Unix(0, signed(content)), nanos)
	default:
		return append(appendISO(dst, time.Unix(0, signed(content)), nanos), 'Z')
	}
}

// appendISO gives a year of more than four digits the sign that ISO 8601 demands.
func appendISO(dst []byte, t time.Time, layout string) []byte {
	if t = t.UTC(); t.Year() > 9999 {
		dst = append(dst, '+')
	}
	return t.AppendFormat(dst, layout)
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, `"NaN"`...)
	case math.IsInf(f, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(f, -1):
		return append(dst, `"-Infinity"`...)
	case size != 0 && (size < 1e-6 || size >= 1e15):
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f): // the point keeps it a float, and -0 negative, when it is parsed again
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

func unscaled(payload []byte) decimal128.Num {
	if len(payload) <= 8 {
		return decimal128.FromI64(signed(payload))
	}
	return decimal128.New(signed(payload[8:]), binary.LittleEndian.Uint64(payload))
}

func appendDecimal(dst []byte, n decimal128.Num, scale int) []byte {
	var space [48]byte
	var digits []byte
	if low := int64(n.LowBits()); n.HighBits() == low>>63 {
		digits = strconv.AppendInt(space[:0], low, 10)
	} else {
		digits = n.BigInt().Append(nil, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[whole:]...)
}

func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch {
		case r == '"' || r == '\\':
			dst = append(dst, '\\', byte(r))
		case r == '\n':
			dst = append(dst, `\n`...)
		case r < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), text[:1])
		default: // a byte that is not UTF-8 becomes U+FFFD
			dst = utf8.AppendRune(dst, r)
		}
		text = text[size:]
	}
	return append(dst, '"')
}
