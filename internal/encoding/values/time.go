package values

import (
	"encoding/binary"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/feedd/feedd/change"
)

const secondsPerDay = 24 * 60 * 60

func times(kind change.Kind) Appender {
	//exhaustive:ignore
	switch kind {
	case change.Date:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			return appendDate(dst, int64(column.(*array.Date32).Value(row))), nil
		}
	case change.Time:
		return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
			seconds, micros := floorDivide(int64(column.(*array.Time64).Value(row)), 1e6)
			return appendClock(dst, seconds, micros, 6), nil
		}
	}
	zoned := kind == change.TimestampTZ || kind == change.TimestampTZNano
	inNanos := kind == change.TimestampNano || kind == change.TimestampTZNano
	return func(dst []byte, column arrow.Array, row int) ([]byte, error) {
		// Dividing by a constant is several times faster.
		if ticks := int64(column.(*array.Timestamp).Value(row)); inNanos {
			seconds, nanos := floorDivide(ticks, 1e9)
			dst = appendMoment(dst, seconds, nanos, 9)
		} else {
			seconds, micros := floorDivide(ticks, 1e6)
			dst = appendMoment(dst, seconds, micros, 6)
		}
		if zoned {
			dst = append(dst, 'Z')
		}
		return dst, nil
	}
}

// AppendInstant writes the time of a commit: in UTC, to the millisecond.
func AppendInstant(dst []byte, t time.Time) []byte {
	return append(appendMoment(dst, t.Unix(), int64(t.Nanosecond()/1e6), 3), 'Z')
}

func appendMoment(dst []byte, seconds, fraction int64, digits int) []byte {
	days, seconds := floorDivide(seconds, secondsPerDay)
	return appendClock(append(appendDate(dst, days), 'T'), seconds, fraction, digits)
}

// appendDate gives a year outside 0 to 9999 a sign, as ISO 8601's expanded form does.
func appendDate(dst []byte, days int64) []byte {
	year, month, day := time.Unix(days*secondsPerDay, 0).UTC().Date()
	switch {
	case year < 0:
		dst, year = append(dst, '-'), -year
	case year > 9999:
		dst = append(dst, '+')
	}
	if year > 9999 {
		dst = AppendInt(dst, int64(year/1e4))
	}
	d := eightDigits(uint64(year%1e4*1e4+int(month)*100+day)) + '0'*eachByte
	return append(binary.LittleEndian.AppendUint64(dst, d&0xffffffff|'-'<<32|d>>32&0xffff<<40|'-'<<56), byte(d>>48), byte(d>>56))
}

func appendClock(dst []byte, seconds, fraction int64, digits int) []byte {
	s := uint64(seconds)
	d := eightDigits(s/3600%100*1e6+s/60%60*1e3+s%60) + '0'*eachByte + (':'-'0')*(1<<16|1<<40)
	return appendDigits(append(binary.LittleEndian.AppendUint64(dst, d), '.'), uint64(fraction), digits)
}

func floorDivide(n, by int64) (quotient, remainder int64) {
	quotient, remainder = n/by, n%by
	if remainder < 0 {
		return quotient - 1, remainder + by
	}
	return quotient, remainder
}
