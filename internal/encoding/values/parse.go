package values

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet/variant"

	"github.com/feedd/feedd/change"
)

// Build is the inverse of [JSON]. It adds to a builder of the type's arrays a value that
// package json decoded with UseNumber. After an error the builder is good only to be released.
func Build(b array.Builder, t change.Type, value any) error {
	switch {
	case value == nil:
		b.AppendNull()
		return nil
	case t.Kind == change.Variant:
		return buildVariant(b.(*array.StructBuilder), value)
	}
	switch value := value.(type) {
	case map[string]any:
		return buildObject(b, t, value)
	case []any:
		return buildArray(b, t, value)
	case string:
		return buildScalar(b, t, value)
	case json.Number:
		return buildScalar(b, t, string(value))
	default:
		return buildScalar(b, t, fmt.Sprint(value))
	}
}

func buildObject(b array.Builder, t change.Type, object map[string]any) (err error) {
	//exhaustive:ignore
	switch t.Kind {
	case change.Struct:
		parent := b.(*array.StructBuilder)
		parent.Append(true)
		for i, field := range t.Fields {
			if err := Build(parent.FieldBuilder(i), field.Type, object[field.Name]); err != nil {
				return fmt.Errorf("column %q: %w", field.Name, err)
			}
		}
		return nil
	case change.Map:
		entries := b.(*array.MapBuilder)
		entries.Append(true)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			err = errors.Join(err, buildEntry(entries, t, key, object[key]))
		}
		return err
	default:
		return fmt.Errorf("an object is no %s", t.Kind)
	}
}

func buildArray(b array.Builder, t change.Type, elements []any) (err error) {
	//exhaustive:ignore
	switch t.Kind {
	case change.List:
		list := b.(*array.ListBuilder)
		list.Append(true)
		for i := 0; i < len(elements) && err == nil; i++ {
			err = Build(list.ValueBuilder(), t.Fields[0].Type, elements[i])
		}
	case change.Map:
		entries := b.(*array.MapBuilder)
		entries.Append(true)
		for i := 0; i < len(elements) && err == nil; i++ {
			entry, _ := elements[i].(map[string]any)
			err = buildEntry(entries, t, entry["key"], entry["value"])
		}
	default:
		err = fmt.Errorf("an array is no %s", t.Kind)
	}
	return err
}

func buildEntry(b *array.MapBuilder, t change.Type, key, value any) error {
	if key == nil {
		return errors.New("an entry of a map has no key")
	}
	return errors.Join(Build(b.KeyBuilder(), t.Fields[0].Type, key), Build(b.ItemBuilder(), t.Fields[1].Type, value))
}

func buildVariant(b *array.StructBuilder, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	parsed, err := variant.ParseJSONBytes(text, false)
	if err != nil {
		return err
	}
	b.Append(true)
	b.FieldBuilder(0).(*array.BinaryBuilder).Append(parsed.Metadata().Bytes())
	b.FieldBuilder(1).(*array.BinaryBuilder).Append(parsed.Bytes())
	return nil
}

func buildScalar(b array.Builder, t change.Type, text string) (err error) {
	switch b := b.(type) {
	case *array.StringBuilder:
		b.Append(text)
	case *array.BooleanBuilder, *array.Int32Builder, *array.Int64Builder, *array.Float32Builder, *array.Float64Builder:
		err = b.AppendValueFromString(text)
	case *array.Decimal128Builder:
		err = buildDecimal(b, t, text)
	case *array.BinaryBuilder:
		var data []byte
		data, err = base64.StdEncoding.DecodeString(text)
		b.Append(data)
	case *array.FixedSizeBinaryBuilder:
		err = buildFixed(b, t, text)
	case *array.Date32Builder:
		var at time.Time
		at, err = parseMoment(text + "T00:00:00")
		b.Append(arrow.Date32(at.Unix() / secondsPerDay))
	case *array.Time64Builder:
		var at time.Time
		at, err = parseMoment("1970-01-01T" + text)
		b.Append(arrow.Time64(at.UnixMicro()))
	case *array.TimestampBuilder:
		var at time.Time
		if at, err = parseMoment(text); t.Kind == change.Timestamp || t.Kind == change.TimestampTZ {
			b.Append(arrow.Timestamp(at.UnixMicro()))
		} else {
			b.Append(arrow.Timestamp(at.UnixNano()))
		}
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return fmt.Errorf("%.40q is no %s", text, t)
	}
	return nil
}

func buildDecimal(b *array.Decimal128Builder, t change.Type, text string) error {
	const longest = len("-0.") + 100
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) != t.Scale || len(text) > longest {
		return strconv.ErrSyntax
	}
	unscaled, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok || unscaled.BitLen() > 127 {
		return strconv.ErrRange
	}
	b.Append(decimal128.FromBigInt(unscaled))
	return nil
}

func buildFixed(b *array.FixedSizeBinaryBuilder, t change.Type, text string) error {
	decode, length := base64.StdEncoding.DecodeString, t.Length
	if t.Kind == change.UUID {
		decode, length, text = hex.DecodeString, 16, strings.ReplaceAll(text, "-", "")
	}
	data, err := decode(text)
	if err != nil || len(data) != length {
		return strconv.ErrSyntax
	}
	b.Append(data)
	return nil
}

// parseMoment takes the year apart, since package time reads only four digits without a sign.
func parseMoment(text string) (time.Time, error) {
	text = strings.TrimSuffix(text, "Z")
	end := strings.IndexByte(text, 'T') - len("-01-01")
	if end < 1 {
		return time.Time{}, strconv.ErrSyntax
	}
	year, yearErr := strconv.Atoi(text[:end])
	at, err := time.Parse("2006-01-02T15:04:05", "2000"+text[end:])
	return at.AddDate(year-2000, 0, 0), errors.Join(yearErr, err)
}
