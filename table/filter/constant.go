package filter

import (
	"encoding/hex"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/feedd/feedd/change"
)

// spanOf returns the keys that equal a constant in a column of the given type. Those below the span are less
// than the constant and those from its end on are greater, so that it is empty for 1.5 among integers.
// An error says how to write a value of the type.
func spanOf(value constant, typ change.Type) (span, error) {
	text := strings.TrimSpace(value.text)
	f, _ := familyOf(typ.Kind)
	switch {
	case f.isBytes():
		key, err := bytesOf(value, typ.Kind)
		return span{key, key + "\x00"}, err
	case value.kind == hexConstant:
		return span{}, errors.New("only a binary column takes X'…'")
	case f == booleans:
		return booleanSpan(text)
	case f == floats:
		return floatSpan(text, typ.Kind)
	case f == instants:
		nanos, err := parseInstant(text, typ.Kind == change.TimestampTZ || typ.Kind == change.TimestampTZNano)
		return numberSpan(nanos), err
	case f == clocks:
		nanos, err := parseClock(text)
		return numberSpan(big.NewInt(nanos)), err
	default:
		return exactSpan(text, typ.Scale)
	}
}

func numberSpan(n *big.Int) span { return span{numberKey(n), numberKey(plus(n, 1))} }

func bytesOf(value constant, kind change.Kind) (string, error) {
	switch {
	case kind == change.String && value.kind != textConstant:
		return "", errors.New("compare it with text in single quotes")
	case kind == change.UUID:
		id, err := uuid.Parse(strings.TrimSpace(value.text))
		if err != nil {
			return "", errors.New("write it as in 'f79c3e09-677c-4bbd-a479-3f349cb785e7'")
		}
		return string(id[:]), nil
	case value.kind == textConstant:
		return value.text, nil
	}
	digits, prefixed := strings.CutPrefix(strings.ToLower(value.text), "0x")
	decoded, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil || value.kind != hexConstant && !prefixed {
		return "", errors.New("write bytes as in X'00FF'")
	}
	return string(decoded), nil
}

func booleanSpan(text string) (span, error) {
	switch strings.ToLower(text) {
	case "false", "0":
		return numberSpan(big.NewInt(0)), nil
	case "true", "1":
		return numberSpan(big.NewInt(1)), nil
	default:
		return span{}, errors.New("compare it with TRUE or FALSE")
	}
}

// floatSpan rounds to the column's precision, so that 0.1 equals the float that prints as 0.1.
func floatSpan(text string, kind change.Kind) (span, error) {
	f, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return span{}, errors.New("compare it with a number such as 1.5 or 2e-3, NaN or Infinity")
	}
	if kind == change.Float && math.Abs(f) <= math.MaxFloat32*(1+0x1p-25) {
		f, _ = strconv.ParseFloat(text, 32)
	}
	return numberSpan(big.NewInt(rank(f))), nil
}

// The limits keep a number from growing to a size that takes long to compute with.
const (
	maxDigits   = 200
	maxExponent = 400
)

func exactSpan(text string, scale int) (span, error) {
	number, ok := parseExact(text)
	if !ok {
		return span{}, errors.New("compare it with a number such as 30 or -1.5")
	}
	unscaled := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	floor, remainder := unscaled.DivMod(unscaled.Mul(unscaled, number.Num()), number.Denom(), new(big.Int))
	s := numberSpan(floor)
	if remainder.Sign() != 0 {
		s.low = s.high
	}
	return s, nil
}

func parseExact(text string) (*big.Rat, bool) {
	text = strings.ToLower(text)
	if len(text) > maxDigits || strings.Trim(text, "0123456789+-.e_") != "" {
		return nil, false
	}
	if _, exponent, found := strings.Cut(text, "e"); found {
		if n, err := strconv.Atoi(exponent); err != nil || n < -maxExponent || n > maxExponent {
			return nil, false
		}
	}
	return new(big.Rat).SetString(text)
}
