package literal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/feedd/feedd/change"
)

var (
	errRange = errors.New("it is out of range")
	errForm  = errors.New("it has the wrong form")
)

// FromJSON reads Iceberg's JSON single-value form. No text is null.
// A field that a struct's object leaves out takes its own initial default.
func FromJSON(t change.Type, text json.RawMessage) (Value, error) {
	text = bytes.TrimSpace(text)
	if len(text) == 0 || string(text) == "null" || t.Kind == change.Unknown {
		return Value{}, nil
	}
	if t.IsNested() {
		return nestedFromJSON(t, text)
	}
	word := string(text)
	if text[0] == '"' {
		if err := json.Unmarshal(text, &word); err != nil {
			return Value{}, err
		}
	}
	value, err := parse(t, word)
	if err != nil {
		return Value{}, fmt.Errorf("%.100s is not a value of type %s: %w", text, t, err)
	}
	return value, nil
}

func nestedFromJSON(t change.Type, text json.RawMessage) (Value, error) {
	var parts []json.RawMessage
	var err error
	//exhaustive:ignore
	switch t.Kind {
	case change.List:
		err = json.Unmarshal(text, &parts)
	case change.Map:
		parts, err = mapParts(text)
	default:
		parts, err = structParts(t, text)
	}
	if err != nil {
		return Value{}, fmt.Errorf("%.100s is not a value of type %s", text, t)
	}
	value := Value{valid: true, children: make([]Value, len(parts))}
	for i, part := range parts {
		if value.children[i], err = FromJSON(t.Fields[i%len(t.Fields)].Type, part); err != nil {
			return Value{}, err
		}
		if t.Kind == change.Map && i%2 == 0 && value.children[i].IsNull() {
			return Value{}, fmt.Errorf("%.100s is a map with a null key", text)
		}
	}
	return value, nil
}

func mapParts(text json.RawMessage) ([]json.RawMessage, error) {
	var entries struct{ Keys, Values []json.RawMessage }
	if err := json.Unmarshal(text, &entries); err != nil || len(entries.Keys) != len(entries.Values) {
		return nil, errForm
	}
	var parts []json.RawMessage
	for i, key := range entries.Keys {
		parts = append(parts, key, entries.Values[i])
	}
	return parts, nil
}

func structParts(t change.Type, text json.RawMessage) ([]json.RawMessage, error) {
	var byID map[string]json.RawMessage
	if err := json.Unmarshal(text, &byID); err != nil {
		return nil, err
	}
	parts := make([]json.RawMessage, len(t.Fields))
	for i, field := range t.Fields {
		if parts[i] = byID[strconv.Itoa(field.ID)]; parts[i] == nil {
			parts[i] = field.InitialDefault
		}
	}
	return parts, nil
}

func parse(t change.Type, word string) (Value, error) {
	switch t.Kind {
	case change.Boolean:
		yes, err := strconv.ParseBool(word)
		if yes {
			return primitive([]byte{1}), nil
		}
		return primitive([]byte{0}), err
	case change.Int:
		n, err := strconv.ParseInt(word, 10, 32)
		return of32(uint32(n)), err
	case change.Long:
		n, err := strconv.ParseInt(word, 10, 64)
		return of64(uint64(n)), err
	case change.Float:
		f, err := strconv.ParseFloat(word, 32)
		return of32(math.Float32bits(float32(f))), err
	case change.Double:
		f, err := strconv.ParseFloat(word, 64)
		return of64(math.Float64bits(f)), err
	case change.Decimal:
		return parseDecimal(t, word)
	case change.Date, change.Time, change.Timestamp, change.TimestampTZ, change.TimestampNano, change.TimestampTZNano:
		return parseTime(t.Kind, word)
	case change.String:
		return primitive([]byte(word)), nil
	case change.UUID, change.Fixed, change.Binary:
		data, err := hex.DecodeString(strings.ReplaceAll(word, "-", ""))
		if err == nil && t.Kind != change.Binary && len(data) != Width(t) {
			err = errors.New("it has the wrong length")
		}
		return primitive(data), err
	case change.Unknown, change.Geometry, change.Geography, change.Variant, change.Struct, change.List, change.Map:
		fallthrough
	default:
		return Value{}, errors.New("the only default of that type is null")
	}
}

func parseDecimal(t change.Type, word string) (Value, error) {
	if _, exponent, _ := strings.Cut(strings.ToLower(word), "e"); len(exponent) > 4 || len(word) > 200 {
		return Value{}, errRange
	}
	number, ok := new(big.Rat).SetString(word)
	if !ok || strings.Trim(word, "+-.0123456789eE") != "" {
		return Value{}, errForm
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
	number.Mul(number, new(big.Rat).SetInt(power(t.Scale)))
	if !number.IsInt() || number.Num().CmpAbs(power(t.Precision)) >= 0 {
		return Value{}, errRange
	}
	modulus := new(big.Int).Lsh(big.NewInt(1), 128)
	return fromBigEndian(new(big.Int).Mod(number.Num(), modulus).FillBytes(make([]byte, 16))), nil
}

func parseTime(kind change.Kind, word string) (Value, error) {
	if kind == change.Time {
		word = "1970-01-01T" + word
	}
	at, err := parseISO(word)
	if err != nil {
		return Value{}, err
	}
	//exhaustive:ignore
	switch kind {
	case change.Date:
		days := at.Unix() / 86400
		if days*86400 != at.Unix() || days != int64(int32(days)) {
			return Value{}, errRange
		}
		return of32(uint32(days)), nil
	case change.TimestampNano, change.TimestampTZNano:
		if !time.Unix(0, at.UnixNano()).Equal(at) {
			return Value{}, errRange
		}
		return of64(uint64(at.UnixNano())), nil
	default:
		if !time.UnixMicro(at.UnixMicro()).Equal(at.Truncate(time.Microsecond)) {
			return Value{}, errRange
		}
		return of64(uint64(at.UnixMicro())), nil
	}
}

// parseISO reads a date with or without a time and a zone. A date alone is the
// default of a column that has since been widened to a timestamp.
func parseISO(word string) (time.Time, error) {
	// Package time reads only years of four digits. The calendar repeats every 400 years.
	end := strings.IndexByte(word[min(1, len(word)):], '-') + 1
	year, err := strconv.ParseInt(word[:end], 10, 32)
	if err != nil {
		return time.Time{}, errForm
	}
	shifted := strconv.Itoa(2400+int(year%400)) + word[end:]
	for _, clock := range []string{"", "T15:04:05Z07:00", "T15:04:05", "T15:04Z07:00", "T15:04"} {
		if at, err := time.Parse(time.DateOnly+clock, shifted); err == nil {
			return at.UTC().AddDate(int(year-year%400)-2400, 0, 0), nil
		}
	}
	return time.Time{}, errForm
}
