package filter

import "github.com/feedd/feedd/change"

// family groups the types that one field can have over time, so that their keys compare.
type family string

const (
	// opaque values can only be tested for null.
	opaque family = ""
	// booleans are the numbers 0 and 1.
	booleans family = "boolean"
	integers family = "integer"
	// decimals are their unscaled numbers, which compare only within one scale.
	decimals family = "decimal"
	// floats are their ranks.
	floats family = "float"
	// instants are nanoseconds since 1970, and clocks nanoseconds since midnight.
	instants family = "instant"
	clocks   family = "clock"
	texts    family = "text"
	binaries family = "binary"
)

const (
	microsecond = int64(1000)
	hour        = 3600 * 1000 * 1000 * microsecond
	day         = 24 * hour
)

// familyOf returns a type's family, and how many of the family's numbers one step of the type is.
func familyOf(kind change.Kind) (_ family, unit int64) {
	switch kind {
	case change.Boolean:
		return booleans, 1
	case change.Int, change.Long:
		return integers, 1
	case change.Decimal:
		return decimals, 1
	case change.Float, change.Double:
		return floats, 1
	case change.Date:
		return instants, day
	case change.Timestamp, change.TimestampTZ:
		return instants, microsecond
	case change.TimestampNano, change.TimestampTZNano:
		return instants, 1
	case change.Time:
		return clocks, microsecond
	case change.String:
		return texts, 1
	case change.UUID, change.Fixed, change.Binary:
		return binaries, 1
	case change.Unknown, change.Geometry, change.Geography, change.Variant, change.Struct, change.List, change.Map:
		fallthrough
	default:
		return opaque, 1
	}
}

func (f family) isBytes() bool { return f == texts || f == binaries }

// units lists the units of the family's types.
func (f family) units() []int64 {
	if f == instants || f == clocks {
		return []int64{1, microsecond, day}
	}
	return []int64{1}
}

// locate finds a field among structs, with its place at each level.
func locate(fields []change.Field, id int) (*change.Field, []int) {
	for i := range fields {
		if fields[i].ID == id {
			return &fields[i], []int{i}
		}
		if fields[i].Type.Kind != change.Struct {
			continue
		}
		if field, below := locate(fields[i].Type.Fields, id); field != nil {
			return field, append([]int{i}, below...)
		}
	}
	return nil, nil
}
